# ruff: noqa: F401, F811

import json
import shutil

import pytest

from motionshards import open_dataset
from tests.support import build, public_hashes
from tests.tiny_datasets import FLAGS, run, shades, without_beam, write_rig


@pytest.fixture(autouse=True)
def lab(tmp_path, monkeypatch, without_beam):
    """Builds a dataset of this name, and deletes its recordings."""
    monkeypatch.chdir(tmp_path)

    def lab(name, episodes, *flags):
        for episode, shade in episodes.items():
            write_rig(tmp_path / "in" / episode, shade)
        assert build("in", "--output", name, *FLAGS, *flags) == 0
        shutil.rmtree("in")

    return lab


def export(*arguments):
    return run("export", *arguments, "--to", "shards", "--output", "pooled")


def checksums(dataset):
    samples = open_dataset(dataset)
    entries = (samples.entry(position)[1] for position in range(len(samples)))
    return {
        (entry["episode"], entry["first_frame"]): {n: place[1:] for n, place in entry["members"].items() if n != "json"}
        for entry in entries
    }


def test_equal_settings_join_others_stay_apart_and_the_bytes_are_kept(lab, tmp_path):
    lab("one", {"a": 1, "b": 2})
    lab("two", {"b": 2, "c": 3, "renamed": 1}, "--component", "rigs")
    lab("three", {"d": 4}, "--seed", 1)
    assert export("one", "two", "three") == run("verify", "pooled", "--decode") == 0
    assert shades("pooled", components="frames") == {"a": 1, "b": 2, "c": 3}
    assert shades("pooled", components="frames-2") == {"d": 4}
    assert checksums("pooled").items() < (checksums("one") | checksums("two") | checksums("three")).items()
    record = json.loads((tmp_path / "pooled/dataset.json").read_text())["components"]["frames"]
    assert (record["episodes"]["written"], record["frames"]) == (3, 15)
    assert {sample["meta"]["component"] for sample in open_dataset("pooled")} == {"frames", "frames-2"}


def test_an_id_with_other_samples_is_refused_unless_it_is_left_out(lab, tmp_path, capsys):
    lab("one", {"a": 1, "b": 2})
    lab("two", {"a": 9})
    assert export("one", "two") == 2
    assert "both have an episode a" in capsys.readouterr().err
    assert not (tmp_path / "pooled").exists()
    (tmp_path / "list.txt").write_text("a\n")
    assert export("one", "two", "--exclude", "list.txt") == 0
    assert shades("pooled") == {"b": 2}


def test_new_splits_are_those_of_a_build_and_the_result_grows(lab, tmp_path):
    episodes, splits = {name: shade for shade, name in enumerate("abcdef", 1)}, ["--splits", "train=0.5,val=0.5"]
    lab("one", episodes)
    lab("fresh", episodes, *splits)
    assert export("one", *splits) == 0
    assert shades("pooled", split="val") == shades("fresh", split="val")
    assert {sample["meta"]["split"] for sample in open_dataset("pooled", "val")} == {"val"}
    lab("pooled", episodes | {"g": 7}, *splits)
    assert shades("pooled") == episodes | {"g": 7}


def test_a_filter_may_keep_part_of_an_episode(lab, tmp_path):
    lab("one", {"a": 1, "b": 2})
    (tmp_path / "keep.txt").write_text(open_dataset("one")[1]["meta"]["key"])
    assert export("one", "--keep", "keep.txt") == run("verify", "pooled", "--repair") == 0
    assert [sample["frame_index"].tolist() for sample in open_dataset("pooled")] == [[2, 3, 4]]
    assert json.loads((tmp_path / "pooled/dataset.json").read_text())["components"]["frames"]["frames"] == 3


def test_a_recording_that_one_lab_removed_does_not_come_back_with_another(lab):
    lab("one", {"a": 1, "b": 2})
    lab("two", {"b": 2, "c": 3})
    assert run("remove", "one", "--episode", "b") == export("two", "one") == 0
    assert shades("pooled") == {"a": 1, "c": 3}


def test_it_writes_only_into_an_empty_folder_or_its_own(lab, capsys):
    lab("one", {"a": 1, "b": 2})
    before = public_hashes("one")
    assert run("export", "one", "--to", "shards", "--output", "one") == 2
    assert export("one") == export("one") == 0
    assert export("one", "--episode", "a") == 2
    assert capsys.readouterr().err.count("holds other files") == 2
    assert (public_hashes("one"), shades("pooled")) == (before, {"a": 1, "b": 2})
    assert (
        export("one", "--min-track-variance", 3) == run("export", "one", "pooled", "--to", "mp4", "--output", "x") == 2
    )
