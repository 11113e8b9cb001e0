"""Exports of samples whose poses were estimated, clip by clip."""

import io
import json

import numpy as np
import pytest

from motionshards.loaders import EvalStream
from tests.labelled_clips import robot_clips
from tests.made_datasets import write_dataset
from tests.motionshards.exports.test_camera_tars import read_tar
from tests.motionshards.exports.test_lerobot import columns
from tests.motionshards.exports.test_pointzero import read_windows
from tests.motionshards.exports.test_rerun_recordings import read_recording


def estimated(episode, units_m=None):
    """Three clips of ten frames, each with its world at its own first camera, and with `units_m` in its own unit."""
    samples = list(robot_clips(episode, 28, clip_frames=10, pose_source="estimated", metric_scale=units_m is None))
    for sample, unit_m in zip(samples, units_m or [1] * 3, strict=True):
        origin = sample["cam_to_world"][0, :3, 3].copy()
        sample["cam_to_world"][:, :3, 3] = (sample["cam_to_world"][:, :3, 3] - origin) / unit_m
        sample["tracks_3d"] = ((sample["tracks_3d"] - origin) / unit_m).astype(np.float32)
        if units_m:
            points = [[x, 0, 2 / unit_m] for x in (0, 4, 8)]
            sample["meta"]["pose_landmarks"] = {"first": points, "last": points}
    return samples


@pytest.fixture
def exported(export, tmp_path):
    def run(samples, layout, *flags):
        assert export(write_dataset(tmp_path / "in", samples, per_shard=2), layout, tmp_path / "out", *flags) == 0
        return tmp_path / "out"

    return run


def test_pointzero_chains_across_shards_and_leaves_out_other_scales(exported, capsys):
    windows = read_windows(exported([*estimated("a"), *estimated("b", [1, 2, 4])], "pointzero")).values()
    assert [each["json"]["cam_to_world"][0][3] for each in windows] == [0, 9, 18]
    for start, window in zip((0, 9, 18), windows, strict=True):
        np.testing.assert_allclose(window["points.npy"][0, :, 0].max(), start / 5, atol=1e-5)
    assert "left out 3 samples that are not in metres" in capsys.readouterr().out


@pytest.mark.parametrize("layout", ["pointzero", "camera-tars"])
def test_a_dataset_without_metres_is_refused_with_the_reason(export, tmp_path, capsys, layout):
    assert export(write_dataset(tmp_path / "in", estimated("a", [1, 2, 4])), layout, tmp_path / "out") == 2
    assert "3 samples that are not in metres" in capsys.readouterr().err


def test_camera_tars_have_no_pose_after_a_break(exported, capsys):
    samples = estimated("a")
    samples[2]["cam_to_world"][0] = np.nan
    out = exported(samples, "camera-tars")
    lowdim = np.load(io.BytesIO(read_tar(out / "a/front/0009_0019.tar")["lowdim.(2,0).11.npz"]))
    assert (lowdim["extrinsics"][0, 3], lowdim["pose_source"]) == (11, "estimated")
    assert np.isnan(list(EvalStream(out))[2]["cam_to_world"]).all()
    assert "left out 1 sample's poses" in capsys.readouterr().out


def test_lerobot_numbers_its_worlds_and_keeps_2d_labels_without_metres(exported):
    samples = estimated("a")
    samples[1]["cam_to_world"][-1] = np.nan
    out = exported([*samples, *estimated("b", [1, 2, 4])], "lerobot")
    rows, unscaled = columns(out), columns(out, 1)
    assert rows["labels.front.cam_to_world"][:, 0, 3].tolist() == [*range(18), *range(10)]
    assert rows["labels.front.world"].tolist() == [0] * 18 + [1] * 10
    np.testing.assert_allclose(rows["labels.front.tracks_3d"][8, :3, 0, 0], [0.8, 0.9, 1], atol=1e-5)
    assert rows["labels.front.tracks_3d_valid"][17, :3, 0].tolist() == [True, True, False]
    assert unscaled["labels.front.tracks_visible"][:, 0, :3].all()
    assert not unscaled["labels.front.tracks_3d_valid"].any()
    assert not unscaled["labels.front.depth"].any()
    assert np.isnan(unscaled["labels.front.cam_to_world"]).all()
    assert json.loads((out / "meta/stats.json").read_text())["labels.front.tracks_3d"]["max"][2] == 1


def test_rerun_chains_the_scale_too(exported):
    recording = read_recording(exported(estimated("a", [1, 2, 4]), "rerun") / "a.rrd")
    places = [value[0][0] for _, value in recording["/estimated/front/camera", "Transform3D:translation"]]
    np.testing.assert_allclose(places, range(28), atol=1e-5)
    _, points = recording["/estimated/front/tracks", "Points3D:positions"][20]
    np.testing.assert_allclose(points, [[0, 0.1, 1], [2, 0.1, 1], [4, 0.1, 1]], atol=1e-5)
