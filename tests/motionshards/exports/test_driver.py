import json
import os
import shutil
import subprocess
import sys

import pytest

from motionshards.dataset.index import read_index
from motionshards.dataset.keys import sample_key
from motionshards.dataset.manifest import manifest_bytes
from tests.labelled_clips import robot_clips
from tests.made_datasets import clips, write_dataset
from tests.stores import bucket  # noqa: F401

MANIFEST = "manifests/shards/frames/train/shard-000000.json"


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def edited(dataset, folder, change, manifest_path=MANIFEST):
    """A copy of the dataset in which `change` has been applied to each of the manifest's samples."""
    manifest = json.loads((shutil.copytree(dataset, folder) / manifest_path).read_text())
    for sample in manifest["samples"]:
        change(sample)
    (shard,) = (shard for shard in read_index(str(folder)).shards if shard.manifest == manifest_path)
    (folder / manifest_path).write_bytes(manifest_bytes(shard, manifest["samples"]))
    return folder


def test_only_what_is_not_complete_is_written_again(droid, export, tmp_path, capsys):
    assert export(droid[0], "camera-tars", tmp_path, "--workers", 3) == 0
    whole = contents(tmp_path)
    assert export(droid[0], "camera-tars", tmp_path, "--workers", 1) == 0
    assert "0 files written, 10 already complete" in capsys.readouterr().out

    cut = tmp_path / droid[2].uuid / "wrist/0002_0012.tar"
    cut.write_bytes(cut.read_bytes()[:512])
    (cut.parent / ".motionshards-unfinished-0").write_bytes(b"left by a killed run")
    (tmp_path / "manifest.json").unlink()
    assert export(droid[0], "camera-tars", tmp_path) == 0
    assert "2 files written, 8 already complete" in capsys.readouterr().out
    assert contents(tmp_path) == whole


def test_a_folder_that_holds_anything_else_is_refused(rig, droid, export, tmp_path, capsys):
    assert export(rig, "pointzero", tmp_path) == 0
    before = contents(tmp_path), contents(rig)
    for call, cause in {
        (droid[0], "pointzero", tmp_path): "another dataset",
        (rig, "camera-tars", tmp_path): "another layout",
        (rig, "pointzero", tmp_path, "--min-track-variance", 1): "another --min-track-variance",
        (rig, "pointzero", tmp_path, "--quality", "motion_px>=0 or unknown"): "another --quality",
        (rig, "pointzero", rig): "not an export's",
        (rig, "pointzero", rig / "dataset.json"): "not a folder",
    }.items():
        assert export(*call) == 2
        assert cause in capsys.readouterr().err
    assert (contents(tmp_path), contents(rig)) == before


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["egodex-npz"], "--clip-frames episode"),
        (["droid-folders"], "--store rgb,scene_flow"),
        (["torchdrive"], "nuScenes"),
        (["pointzero", "--split", "val"], "choose from: train"),
        (["pointzero", "--components", "droid"], "choose from: frames"),
        (["pointzero", "--episode", "pour/4"], "no episode 'pour/4'"),
        (["pointzero", "--quality", "motion_px<0"], "loosen --quality"),
        (["pointzero", "--quality", "motion<1"], "no score motion"),
    ],
)
def test_a_wrong_call_says_what_to_do_and_writes_nothing(rig, export, tmp_path, capsys, arguments, advice):
    assert export(rig, arguments[0], tmp_path / "out", *arguments[1:]) == 2
    assert advice in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_an_export_that_yields_nothing_leaves_the_folder_as_it_was(export, tmp_path, capsys):
    dataset = write_dataset(tmp_path / "in", [*clips("e", 5), *clips("e", 5, "late", delay_s=1)])
    (tmp_path / "empty").mkdir()
    for name in ("new", "empty"):
        assert export(dataset, "camera-tars", tmp_path / name) == 2
        assert "1 episode: the cameras' frames are not simultaneous" in capsys.readouterr().err
    assert not (tmp_path / "new").exists()
    assert not list((tmp_path / "empty").iterdir())


def test_an_episode_without_the_fields_is_counted_or_refused(droid, export, tmp_path, capsys):
    assert export(droid[0], "pointzero", tmp_path / "all") == 0
    assert "left out 2 samples without tracks_3d" in capsys.readouterr().out
    mono = "DEMO+00000000+2024-01-15-12h-02m-00s"
    assert export(droid[0], "pointzero", tmp_path / "mono", "--episode", mono) == 2
    assert "--store rgb,tracks,masks" in capsys.readouterr().err


@pytest.mark.parametrize(("layout", "module"), [("rerun", "rerun"), ("torchdrive", "torch")])
def test_a_missing_extra_is_named(rig, export, tmp_path, capsys, monkeypatch, layout, module):
    monkeypatch.setitem(sys.modules, module, None)
    assert export(rig, layout, tmp_path) == 2
    assert f"pip install 'motionshards[{module}]'" in capsys.readouterr().err


def test_a_poor_sample_takes_with_it_what_the_layout_cannot_hold_alone(droid, export, tmp_path):
    def score(sample):
        sample["quality"] = {"pose_error_px": 5 if (sample["camera"], sample["first_frame"]) == ("left", 2) else 1}

    dataset = edited(droid[0], tmp_path / "in", score, MANIFEST.replace("frames", "droid"))
    for layout in ("pointzero", "camera-tars", "droid-folders"):
        assert export(dataset, layout, tmp_path / layout, "--quality", "pose_error_px<2") == 0
    (manifest,) = (tmp_path / "pointzero/manifests").rglob("*.json")
    assert json.loads(manifest.read_text())["trajectories"] == 3
    sequences = json.loads((tmp_path / "camera-tars/manifest.json").read_text())["sequences"]
    assert sequences[droid[1].uuid] == ["0011_0014.tar"]
    assert ["+failure" in path.name for path in (tmp_path / "droid-folders/DEMO").iterdir()] == [True]


def test_odd_names_stay_inside_the_output_and_apart(rig, export, tmp_path):
    def rename(sample):
        sample["episode"], sample["camera"] = {"left": "../up", "wrist": "../../up"}[sample["camera"]], ".."

    assert export(edited(rig, tmp_path / "in", rename), "camera-tars", tmp_path / "a/b/out") == 0
    tars = list((tmp_path / "a").rglob("*.tar"))
    assert len(tars) == 4
    assert {tar.parents[2] for tar in tars} == {tmp_path / "a/b/out"}


def test_a_damaged_shard_is_named_and_leaves_no_part_of_a_file(rig, export, tmp_path, capsys):
    def damage(sample):
        sample["members"]["tracks_3d.npy"][2] += sample["camera"] == "wrist"

    assert export(edited(rig, tmp_path / "in", damage), "pointzero", tmp_path / "out") == 1
    assert "shard-000000.tar is damaged" in capsys.readouterr().err
    assert list(contents(tmp_path / "out")) == ["export.json"]


def test_a_bucket_gets_the_same_files(rig, export, tmp_path, capsys, bucket):  # noqa: F811
    remote = bucket.upload(rig, "in")
    for dataset, output in [(rig, tmp_path / "local"), *[(remote, f"{bucket.uri}/out")] * 2]:
        assert export(dataset, "pointzero", output) == 0
    assert "0 files written, 2 already complete" in capsys.readouterr().out
    assert contents(bucket.download("out", tmp_path / "remote")) == contents(tmp_path / "local")


def test_no_layout_imports_beam_torch_or_rerun_until_it_writes():
    program = (
        "import importlib, sys, motionshards.exports.driver as driver\n"
        "for module in driver.LAYOUTS.values(): importlib.import_module(module)\n"
        "print(sorted({'apache_beam', 'torch', 'rerun'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


@pytest.mark.parametrize("layout", ["lerobot", "pointzero", "camera-tars", "rerun"])
def test_latin_1_names_stop_no_export(export, tmp_path, capsys, layout):
    name = os.fsdecode("café".encode("latin-1"))
    dataset = write_dataset(tmp_path / name, robot_clips(f"{name}/1", 10, name, clip_frames=10, language=name))
    assert export(dataset, layout, tmp_path / f"{name} out") == 0
    assert r"caf\xe9 out: " in capsys.readouterr().out


def test_lists_choose_samples_and_belong_to_the_export(export, tmp_path, capsys):
    dataset = write_dataset(tmp_path / "in", [sample for name in "abc" for sample in clips(name, 9)])
    keep, exclude, out = tmp_path / "keep.txt", tmp_path / "exclude.txt", tmp_path / "out"
    keep.write_text("episode\na\nb\nmistyped\n")
    exclude.write_text(sample_key("rig", "b", "front", 0))
    assert export(dataset, "camera-tars", out, "--keep", keep, "--exclude", exclude) == 0
    sequences = json.loads((out / "manifest.json").read_text())["sequences"]
    assert sequences == {"a": ["0000_0005.tar", "0004_0009.tar"], "b": ["0004_0009.tar"]}
    said = capsys.readouterr().out
    assert "left out 3 samples that keep or exclude leave out" in said
    assert "'mistyped'" in said
    keep.write_text("a\n")
    for flags, cause in {("--keep", keep, "--exclude", exclude): "--keep", (): "--exclude and --keep"}.items():
        assert export(dataset, "camera-tars", out, *flags) == 2
        assert f"another {cause}" in capsys.readouterr().err
