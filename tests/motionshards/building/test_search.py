import os
import shutil

import pytest

from motionshards import storage
from motionshards.building.planning.ids import assign_ids
from motionshards.building.planning.inputs import expand_lists, resolve_inputs
from motionshards.building.planning.recordings import Recordings
from motionshards.building.planning.search import Finder
from motionshards.clip import EpisodeTag
from motionshards.errors import UsageError
from motionshards.schema.episode import EpisodeRef
from motionshards.settings import Settings
from tests.recordings import found, tags_of


@pytest.fixture
def ids(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *inputs, **more: [ref.id for ref in found(inputs, tmp_path / "in/out", **more)[1]]


def touch(*paths):
    for path in paths:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "w") as file:
            file.write(ascii(path))


def test_the_root_follows_the_kind_of_input(ids):
    touch("in/day/a.mp4", "in/day/deep/b.MOV")
    assert ids("in") == ids("in/") == ids("in/**/*") == ["day/a", "day/deep/b"]
    assert ids("in/day/a.mp4") == ids("in/day/*.mp4") == ["a"]
    assert ids("in/*/a.mp4") == ids("in/day/a.mp4", root="in") == ["day/a"]


def test_clashing_names_become_distinct_episodes(ids):
    touch("x/in/a.mp4", "x/in/a.mov", "x/in/a.1.mp4", "x/in/a_1.mp4", "x/in/b.mp4", "y/in/b.mp4", "z/b.mp4")
    assert ids("x/in", "y/in", "z") == ["a.1", "a.mov", "a.mp4", "a_1", "x/in/b", "y/in/b", "z/b"]


def test_an_input_given_twice_counts_once(ids):
    touch("in/day/a.mp4")
    os.symlink("in", "link")
    assert ids("in", "./in", "in/day/a.mp4", "link") == ["day/a"]


@pytest.mark.parametrize("name", ["a b", "[1]", "a#1?", "a+b", "12:30:01", "a::b", "видео 動画", "a*", "50%", "\udcff"])
def test_odd_names_are_plain_text(ids, name):
    touch(f"in/{name}/{name}.MP4", "in/1/1.mp4")
    assert ids(f"in/{name}") == ids(f"in/{name}/{name}.MP4") == ids(f"in/{name}/*.MP4") == [name]


def test_stray_files_loops_and_the_output_are_ignored(ids):
    touch("in/a/a.mp4", "in/._a.mp4", "in/.DS_Store", "in/notes.txt", "in/__MACOSX/a.mp4", "in/out/b.mp4", "far/c.mp4")
    os.symlink("..", "in/a/loop")
    os.symlink("self", "in/self")
    os.symlink("../far", "in/linked")
    os.symlink("../in", "far/back")
    assert ids("in") == ["a/a", "linked/c"]


@pytest.mark.parametrize(
    "text", ["in/a.mp4\nin/b c.mp4", "\ufeffin/a.mp4\r\n\r\n in/b c.mp4 \r\n", '# mine\n"in/a.mp4"\rb c.mp4\n']
)
def test_a_list_file_as_people_save_it(ids, tmp_path, text):
    touch("in/a.mp4", "in/b c.mp4", "in/d.mp4")
    (tmp_path / "in/list.txt").write_bytes(text.encode())
    assert ids("@in/list.txt") == ["a", "b c"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("in".encode("utf-16"), "save it as UTF-8"),
        (b"\n", "lists no inputs"),
        (b"gone.mp4", "gone.mp4 matches nothing"),
    ],
)
def test_a_bad_list_file_is_explained(ids, tmp_path, content, cause):
    (tmp_path / "list.txt").write_bytes(content)
    with pytest.raises(UsageError, match=cause):
        ids("@list.txt")


def test_two_kinds_of_dataset_in_one_input_need_a_choice(ids):
    touch("in/rig/episode.json", "in/task/0.hdf5")
    with pytest.raises(UsageError, match="egodex and frames recordings; choose with --source"):
        ids("in")


def test_a_written_id_never_changes(ids, tmp_path):
    touch("x/a.mp4", "x/b.mp4")
    first = found(["x"], tmp_path / "out")[1]
    written = tags_of(first)

    def again(*inputs):
        refs = Finder(Settings()).expand("video", [search for [search] in resolve_inputs(inputs, "out")])
        return {
            os.path.relpath(ref.location): ref.id for ref in assign_ids(refs, written, Recordings("video", Settings()))
        }

    touch("y/a.mp4", "x/b.mov")
    assert again("x", "y") == {"x/a.mp4": "a", "x/b.mp4": "b", "x/b.mov": "b.mov", "y/a.mp4": "y/a"}
    assert again("y") == {"y/a.mp4": "y/a"}
    os.rename("x", "moved")
    assert again("moved") == {"moved/a.mp4": "a", "moved/b.mp4": "b", "moved/b.mov": "b.mov"}
    assert again(".") == {"moved/a.mp4": "a", "moved/b.mp4": "b", "moved/b.mov": "moved/b.mov", "y/a.mp4": "y/a"}


def test_a_renamed_episode_is_known_again_but_a_copy_is_new(ids):
    touch("in/a.mp4")
    [ref] = found(["in"], "out")[1]
    written = tags_of([ref])
    shutil.copy("in/a.mp4", "in/b.mp4")
    assert [
        each.id for each in assign_ids(found(["in/b.mp4"], "out")[1], written, Recordings("video", Settings()))
    ] == ["b"]
    os.remove("in/a.mp4")
    assert [
        each.id for each in assign_ids(found(["in/b.mp4"], "out")[1], written, Recordings("video", Settings()))
    ] == ["a"]


def test_a_global_id_is_the_same_episode_with_other_files():
    written, ref = [EpisodeTag("uuid", "/old/folder", 5, digest="other")], EpisodeRef("/new/folder", (), id="uuid")
    assert assign_ids([ref], written, Recordings("droid", Settings()))[0].id == "uuid"
    assert assign_ids([ref], written, Recordings("video", Settings()))[0].id == "new/uuid"


def test_a_list_may_have_backslashes_and_names_like_comments(ids, tmp_path):
    touch("in/a.mp4", "in/#1.mp4")
    (tmp_path / "in/list.txt").write_text("# mine\n#1.mp4\nin\\a.mp4\n")
    assert ids("@in/list.txt") == ["#1", "a"]


def test_a_limit_ends_the_search(tmp_path, monkeypatch):
    for number in range(30):
        (tmp_path / f"day{number}").mkdir()
        (tmp_path / f"day{number}/a.mp4").touch()
    listed, list_folder = [], storage.list_folder
    monkeypatch.setattr(storage, "list_folder", lambda uri: listed.append(uri) or list_folder(uri))
    [searches] = resolve_inputs([str(tmp_path)], str(tmp_path / "out"))
    assert [ref.id for ref in Finder(Settings()).first("video", searches, 3)] == ["day0/a", "day1/a", "day2/a"]
    assert len(listed) == 4


@pytest.mark.parametrize("spelling", ["'{}'", "{}"])
def test_a_listed_path_may_have_single_quotes_or_backslashes(tmp_path, spelling):
    (tmp_path / "a b.mp4").touch()
    (tmp_path / "list.txt").write_text(spelling.format(str(tmp_path / "a b.mp4").replace("/", "\\")))
    assert expand_lists([f"@{tmp_path}/list.txt"]) == [str(tmp_path / "a b.mp4")]
