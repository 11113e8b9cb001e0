"""What a second build makes of recordings that were changed, moved or deleted."""
# ruff: noqa: F401, F811

import json
import os
import shutil
import signal

import cv2
import pytest

from beam_pipeline import launch
from motionshards import open_dataset
from motionshards.building.planning import recordings
from tests.lerobot_datasets import lerobot_dataset
from tests.nuscenes_release import synthetic_release
from tests.object_scenes import write_annotation
from tests.support import build, failures, public_hashes
from tests.tiny_datasets import FLAGS, shades, without_beam, write_rig


@pytest.fixture
def built(tmp_path, monkeypatch, without_beam):
    """Builds some inputs into `out`, and gives the shade of each episode there."""
    monkeypatch.chdir(tmp_path)

    def built(*arguments, status=0):
        assert build(*arguments, "--output", "out", *FLAGS) == status
        return shades("out")

    return built


def test_a_changed_episode_replaces_the_old_one_and_its_neighbours_keep_their_samples(built, tmp_path, capsys):
    for name, shade in {"a": 1, "b": 2, "c": 3, "d": 4, "e": 5}.items():
        write_rig(tmp_path / "in" / name, shade)
    built("in")
    last = (tmp_path / "out/data/frames/train/shard-000003.tar").read_bytes()
    write_rig(tmp_path / "in/b", 9)
    assert built("in") == {"a": 1, "b": 9, "c": 3, "d": 4, "e": 5}
    assert "changed   b:" in capsys.readouterr().out
    assert (tmp_path / "out/data/frames/train/shard-000003.tar").read_bytes() == last


def test_files_that_were_only_touched_or_moved_are_read_once_and_not_labelled(built, tmp_path, monkeypatch):
    write_rig(tmp_path / "in/a", 1)
    built("in")
    before = public_hashes("out")
    for folder, change in ("in", lambda: os.utime("in/a/2.bmp", (1, 1))), ("moved", lambda: os.rename("in", "moved")):
        change()
        built(folder)
        with monkeypatch.context() as patch:
            patch.setattr(recordings, "content_of", None)
            built(folder)
        assert public_hashes("out") == before


def test_a_changed_episode_that_fails_keeps_its_samples_until_it_is_mended(built, tmp_path):
    write_rig(tmp_path / "in/a", 1)
    built("in")
    for shade in 1, 2:
        (tmp_path / "in/a/2.bmp").write_bytes(b"BM")
        assert built("in", status=3) == built("in", status=3) == {"a": 1}
        assert "keeps the samples" in failures("out")[0]["reason"]
        write_rig(tmp_path / "in/a", shade)
        assert (built("in"), failures("out")) == ({"a": shade}, [])


def test_forgetting_the_annotations_does_not_relabel_without_them(built, tmp_path, capsys):
    write_rig(tmp_path / "in/a", 1)
    write_annotation(tmp_path / "notes/a", "c", queries=[[0, 3, 3]])
    built("in", "--annotations", "notes")
    built("in", status=2)
    assert "a was built with --annotations" in capsys.readouterr().err


@pytest.mark.parametrize("first_is_deleted", [False, True])
def test_episodes_of_equal_name_size_and_ends_are_both_built(built, tmp_path, capsys, first_is_deleted):
    write_rig(tmp_path / "day1/ep0", 1)
    built("day1")
    write_rig(tmp_path / "day2/ep0", 2)
    if first_is_deleted:
        shutil.rmtree("day1")
    assert built("day2") == {"ep0": 1, "day2/ep0": 2}
    assert ("the source of ep0 has gone" in capsys.readouterr().err) == first_is_deleted


def test_an_episode_that_moved_and_changed_in_part_is_stored_once(built, tmp_path):
    write_rig(tmp_path / "day1/ep0", 1)
    built("day1")
    os.rename("day1", "moved")
    shutil.copy(write_rig(tmp_path / "other", 2) / "1.bmp", "moved/ep0")
    assert built("moved") == {"ep0": 1}
    assert open_dataset("out")[0]["rgb"][1, 8, 8, 0] == 2


def test_an_episode_that_moved_with_its_neighbours_and_changed_wholly_is_stored_once(built, tmp_path, monkeypatch):
    write_rig(tmp_path / "in/a", 1)
    write_rig(tmp_path / "in/b", 2)
    built("in")
    os.rename("in", "moved")
    write_rig(tmp_path / "moved/b", 3)
    with monkeypatch.context() as patch:  # The first try stops once it has recorded the move.
        patch.setattr(launch, "_run_graph", lambda *arguments: signal.default_int_handler(0, None))
        built("moved", status=1)
    assert built("moved") == {"a": 1, "b": 3}


def test_episodes_that_share_their_files_are_told_apart_and_have_gone_only_with_them(tmp_path, without_beam, capsys):
    first, second = tmp_path / "first", tmp_path / "second"
    lerobot_dataset(first, "v2.1", lengths=(5, 5))
    lerobot_dataset(second, lengths=(6, 6))
    arguments = ["--output", tmp_path / "out", "--store", "rgb", "--min-frames", 2]
    assert build(first, *arguments) == build(second, *arguments) == 0
    assert "has gone" not in capsys.readouterr().err
    table = first / "meta/episodes.jsonl"
    one, other = map(json.loads, table.read_text().splitlines())
    table.write_text(f"{json.dumps(one)}\n{json.dumps(other | {'tasks': ['Reworded']})}\n")
    shutil.rmtree(second)
    assert build(first, *arguments) == 0
    printed = capsys.readouterr()
    assert "changed   episode_000001:" in printed.out
    assert "the source of second/episode_000000 and 1 more has gone" in printed.err


def test_a_nuscenes_scene_changes_with_its_images_and_not_with_their_dates(tmp_path, without_beam, capsys):
    root = synthetic_release(tmp_path / "nuscenes", keyframes=2, cameras=("CAM_FRONT",))
    arguments = [root, "--store", "rgb", "--min-frames", 2, "--cameras", "CAM_FRONT", "--output"]
    image = max(root.glob("samples/CAM_FRONT/*"))
    assert build(*arguments, tmp_path / "out") == 0
    os.utime(image, (1, 1))
    assert build(*arguments, tmp_path / "out") == 0
    assert "changed" not in capsys.readouterr().out.split()
    before = open_dataset(tmp_path / "out")[0]["rgb"]

    cv2.imwrite(str(image), 255 - cv2.imread(str(image)))
    assert build(*arguments, tmp_path / "out") == build(*arguments, tmp_path / "fresh") == 0
    (after,), (fresh,) = open_dataset(tmp_path / "out"), open_dataset(tmp_path / "fresh")
    assert (after["rgb"] == fresh["rgb"]).all()
    assert (after["rgb"] != before).any()
