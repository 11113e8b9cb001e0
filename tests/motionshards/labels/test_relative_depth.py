import dataclasses

import numpy as np
import pytest

from motionshards import label
from motionshards.clip import Clip, EpisodeTag
from motionshards.errors import UsageError
from motionshards.geometry.camera import lift, rigid
from motionshards.labels.depth import add_depth
from motionshards.labels.poses import load_solver
from motionshards.labels.relative_depth import UNANCHORED, add_relative_depth
from motionshards.settings import Settings
from tests.rooms import FRAMES, INTRINSICS, StillRelativeInverse, room

STILL = Settings(depth="tests.rooms:StillRelativeInverse", store=("depth",))


def error(depth, truth):
    assert np.isfinite(depth).mean() > 0.9
    return np.nanmedian(np.abs(depth / truth - 1))


def fitted(depth_m=None, **fields):
    scene = room("still")
    fields |= {"cam_to_world": scene.poses, "time": np.arange(FRAMES) / 30, "frame_index": np.arange(FRAMES)}
    clip = Clip(EpisodeTag("e"), "k", "c", {}, fields, scene.rgb, scene.rgb, INTRINSICS)
    clip = add_depth(dataclasses.replace(clip, depth_m=depth_m), StillRelativeInverse(STILL), STILL)
    return add_relative_depth(clip, load_solver(STILL), STILL)


@pytest.mark.parametrize("model", ["Relative", "RelativeInverse"])
def test_poses_bring_relative_depth_to_metres(model):
    scene = room("travelling")
    given = {"intrinsics": INTRINSICS, "cam_to_world": scene.poses}
    sample = label(scene.rgb, depth=f"tests.rooms:{model}", store="depth,scene_flow", **given)
    assert error(sample["depth"], scene.depth_m) < 0.02
    assert np.nanmedian(np.linalg.norm(sample["scene_flow"], axis=-1)) < 0.01
    assert list(sample["meta"]["depth_anchors"]) == ["triangulated"]


def test_with_poses_from_colour_the_depth_is_in_their_unit_and_says_so():
    scene = room("travelling")
    sample = label(
        scene.rgb, depth="tests.rooms:RelativeInverse", store="depth", poses="estimate", intrinsics=INTRINSICS
    )
    scale = np.linalg.norm(scene.poses[-1, :3, 3]) / np.linalg.norm(sample["cam_to_world"][-1, :3, 3])
    assert error(scale * sample["depth"], scene.depth_m) < 0.04
    assert sample["meta"]["metric_scale"] is False


def test_a_metric_model_gives_estimated_poses_their_scale():
    scene = room("travelling")
    sample = label(scene.rgb, depth="tests.rooms:TrueDepth", store="rgb", poses="estimate", intrinsics=INTRINSICS)
    np.testing.assert_allclose(sample["cam_to_world"], scene.poses, atol=0.012)


def test_sparse_depth_in_one_frame_anchors_its_neighbours_steadily():
    truth = room("still").depth_m
    sparse = np.full_like(truth, np.nan)
    sparse[3, ::20, ::20] = truth[3, ::20, ::20] * np.random.default_rng(0).normal(1, 0.03, (8, 10))
    depth = fitted(sparse).fields["depth"]
    assert error(depth, truth) < 0.02
    assert np.nanmax(np.abs(np.diff(depth, axis=0))) < 1e-3


def test_joints_anchor_the_depth_and_those_left_out_score_it():
    truth, xy = room("still").depth_m, np.random.default_rng(0).integers((0, 0), (192, 144), (14, 2))
    depth_m = truth[0, xy[:, 1], xy[:, 0]]
    depth_m[2::3] /= 1.25
    joints = rigid(np.tile(np.eye(3), (14, 1, 1)), lift(xy, depth_m, INTRINSICS))
    clip = fitted(
        keypoints=np.tile(xy, (FRAMES, 1, 1)),
        keypoints_visible=np.ones((FRAMES, 14), bool),
        keypoint_poses=np.tile(joints, (FRAMES, 1, 1, 1)),
    )
    assert error(clip.fields["depth"], truth) < 1e-3
    assert clip.meta["depth_joint_error"] == pytest.approx(0.25, abs=1e-3)


@pytest.mark.parametrize("calibrated", [False, True])
def test_depth_that_nothing_anchors_is_not_stored(calibrated):
    scene = room("still")
    given = {"intrinsics": INTRINSICS, "cam_to_world": scene.poses} if calibrated else {}
    sample = label(scene.rgb, depth=STILL.depth, store="all", random_points=0, **given)
    assert not {"depth", "scene_flow", "tracks_3d"} & sample.keys()
    assert sample["meta"]["depth_failure"] == UNANCHORED


def test_an_unknown_output_is_refused():
    with pytest.raises(UsageError, match=r"'inverse'.*relative_inverse"):
        label(room("still").rgb, depth="tests.rooms:Misspelt", store="depth")
