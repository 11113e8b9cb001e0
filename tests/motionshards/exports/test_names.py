import random
import unicodedata
from pathlib import PurePosixPath

from motionshards.exports.names import distinct_paths


def test_plain_names_are_kept():
    wanted = dict(enumerate(["pour/3", "pour/10", "LAB+2023-05-15+Mon_22:22:44", "倒水 (2)", "a.1"]))
    assert distinct_paths(wanted, nested=True) == wanted


def test_no_path_leaves_the_folder_or_meets_another():
    pieces = ["a", "A", "b", "/", "/", "..", ".", "\\", "~", "\0", " ", "é", "e\u0301", "x" * 300, "export.json"]
    rng = random.Random(0)
    for nested in (False, True) * 100:
        wanted = {n: "".join(rng.choices(pieces, k=rng.randrange(4))) for n in range(40)}
        paths = [unicodedata.normalize("NFC", path).casefold() for path in distinct_paths(wanted, nested).values()]
        assert len(set(paths)) == len(wanted)
        for path in paths:
            assert all(part and part[0] != "." and len(part.encode()) < 255 for part in path.split("/"))
            assert not {"\\", "\0", *"/" * (not nested)}.intersection(path)
            assert not {*paths, "export.json"}.intersection(map(str, PurePosixPath(path).parents))
            assert path != "export.json"
