# ruff: noqa: F401, F811

import os
import re

import pytest

from motionshards import open_dataset
from motionshards.dataset import members
from tests.support import build, failures, public_hashes
from tests.tiny_datasets import FLAGS, run, shades, without_beam, write_rig

ALL = {"a": 1, "b": 2, "c": 3, "d": 4, "e": 5}


@pytest.fixture(autouse=True)
def dataset(tmp_path, monkeypatch, without_beam):
    monkeypatch.chdir(tmp_path)
    for name, shade in ALL.items():
        write_rig(tmp_path / "in" / name, shade)
    assert build("in", "--output", "out", *FLAGS) == 0


def test_no_byte_stays_other_shards_are_untouched_and_nothing_is_decoded(tmp_path, monkeypatch):
    frame = members.encode_image(open_dataset("out")[2]["rgb"][1], "png")
    write_rig(tmp_path / "in/b", 2, frames=7)
    with monkeypatch.context() as patch:  # A build that is killed leaves its staged samples and unlisted shards.
        patch.setattr("tests.tiny_datasets.commit_round", lambda *arguments: 1 / 0)
        for component in "frames", "unfinished":
            with pytest.raises(ZeroDivisionError):
                build("in", "--output", "out", *FLAGS, "--component", component)

    def holding():
        return {path.parts[-4] for path in tmp_path.glob("out/**/*") if path.is_file() and frame in path.read_bytes()}

    assert holding() == {"data", "staging"}
    later = {path: digest for path, digest in public_hashes("out").items() if re.search("frames/.*[23][.]", path)}
    with monkeypatch.context() as patch:
        patch.setattr(members, "decode_image", None)
        assert run("remove", "out", "--episode", "b") == 0
    assert not holding()
    assert later.items() < public_hashes("out").items()
    assert shades("out") == {"a": 1, "c": 3, "d": 4, "e": 5}
    assert [(line["episode"], line["kind"]) for line in failures("out")] == [("b", "removed")]


def test_an_episode_stays_out_until_the_user_says_otherwise(tmp_path):
    (tmp_path / "list.txt").write_text("\ufeff# withdrawn\r\nb\r\nof another lab\r\n")
    assert run("remove", "out", "--exclude", "list.txt", "--episode", "e") == 0
    os.rename("in", "moved")
    for more in [], ["--overwrite", "--seed", 1], ["--component", "again"]:
        assert build("moved", "--output", "out", *FLAGS, *more) == 0
    assert shades("out", components="frames") == shades("out", components="again") == {"a": 1, "c": 3, "d": 4}
    assert run("remove", "out", "--episode", "b", "--undo") == 0
    assert build("moved", "--output", "out", *FLAGS, "--seed", 1) == 0
    assert shades("out", components="frames") == {"a": 1, "b": 2, "c": 3, "d": 4}


def test_an_id_goes_from_every_component_only_if_it_is_one_recording(tmp_path, capsys):
    write_rig(tmp_path / "lab/a", 9)
    assert build("lab", "--output", "out", *FLAGS, "--component", "lab") == 0
    assert build("in", "--output", "out", *FLAGS, "--component", "again") == 0
    assert run("remove", "out", "--episode", "a") == 2
    assert "choose with --component" in capsys.readouterr().err
    assert run("remove", "out", "--episode", "a", "--component", "lab") == run("remove", "out", "--episode", "b") == 0
    assert [sample["meta"]["episode"] for sample in open_dataset("out")].count("a") == 4
    assert "b" not in {sample["meta"]["episode"] for sample in open_dataset("out")}


def test_a_wrong_name_changes_nothing(tmp_path, capsys):
    before = public_hashes("out")
    (tmp_path / "keys.txt").write_text("a\n" + open_dataset("out")[2]["meta"]["key"])
    assert run("remove", "out", "--episode", "a", "--episode", "bb") == 2
    assert run("remove", "out", "--exclude", "keys.txt") == run("remove", "out") == 2
    assert run("remove", "in", "--episode", "a") == 1
    unknown, key, nothing, no_dataset = capsys.readouterr().err.splitlines()[-4:]
    assert "has no episode bb" in unknown
    assert "only whole episodes" in key
    assert "--episode" in nothing
    assert "has no dataset.json" in no_dataset
    assert (public_hashes("out"), (tmp_path / "in/state").exists()) == (before, False)
