"""3D tracks from the robot's joints, with tracks that are exact."""

import dataclasses

import numpy as np
import pytest

from motionshards.clip import Clip, EpisodeTag
from motionshards.geometry.camera import project, transform
from motionshards.labels.calibration import add_skeleton
from motionshards.labels.relative_depth import add_relative_depth
from motionshards.labels.robot_tracks import add_robot_tracks
from motionshards.schema.fields import AGENT, BACKGROUND, OBJECT, UNKNOWN
from motionshards.schema.findings import Findings
from motionshards.settings import Settings
from tests.robot_scenes import FIXED, FRANKA, INTRINSICS, RATE_HZ, SIZE, franka_state, speckles

FRAMES, RELEASE = 32, 18
TIME_S = np.arange(FRAMES) / RATE_HZ
POSITIONS = np.column_stack([franka_state(TIME_S)["joint_position"], np.zeros(FRAMES)])
POSES = FRANKA.link_poses(POSITIONS)


def on_robot():
    """(T,N,3) points that face the camera in the first frame, on the links that move most."""
    link, point, normal = speckles()
    points = transform(POSES[:, link], point[:, None])[:, :, 0]
    sight = FIXED[:3, 3] - points[0]
    facing = np.einsum("nij,nj,ni->n", POSES[0, link, :3, :3], normal, sight) > 0.8 * np.linalg.norm(sight, axis=1)
    return points[:, facing & (link >= 4)]


def clip_of(points, role, **fields):
    xy = project(transform(np.linalg.inv(FIXED), points), INTRINSICS).astype(np.float32)
    fields = {
        "frame_index": np.arange(FRAMES),
        "time": TIME_S,
        "intrinsics": INTRINSICS,
        "cam_to_world": np.tile(FIXED, (FRAMES, 1, 1)),
        "queries": np.column_stack([np.zeros(xy.shape[1]), xy[0]]),
        "tracks": xy,
        "tracks_visible": np.ones(xy.shape[:2], bool),
        "tracks_confidence": np.ones(xy.shape[:2], np.float32),
        "tracks_role": np.full(xy.shape[1], role, np.uint8),
        "tracks_object": np.full(xy.shape[1], role, np.uint8),
        **fields,
    }
    rgb = np.zeros((FRAMES, SIZE[1], SIZE[0], 3), np.uint8)
    found = Findings({"positions": POSITIONS, "cam_to_world": FIXED}, {"robot": FRANKA.to_json()})
    clip = Clip(EpisodeTag("e"), "k", "c", {"source_size": SIZE}, fields, rgb, rgb, INTRINSICS)
    return dataclasses.replace(clip, findings={"calibration": found})


def labelled(clip):
    return add_robot_tracks(clip, None, Settings()).fields


def test_tracks_on_the_robot_are_placed_while_hidden_and_become_the_agent():
    truth = on_robot()
    visible = np.ones(truth.shape[:2], bool)
    visible[10:20] = False
    fields = labelled(clip_of(truth, UNKNOWN, tracks_visible=visible))
    placed = np.isfinite(fields["tracks_3d"]).all(axis=(0, 2))
    assert placed.mean() > 0.6
    assert np.quantile(np.linalg.norm(fields["tracks_3d"] - truth, axis=-1)[:, placed], 0.9) < 0.005
    np.testing.assert_array_equal(fields["tracks_role"] == AGENT, placed)


@pytest.mark.parametrize("role", [BACKGROUND, AGENT])
def test_still_points_that_the_arm_only_passes_are_not_placed(role):
    behind = FIXED[:3, 3] + 1.5 * (on_robot()[0] - FIXED[:3, 3])
    assert np.isnan(labelled(clip_of(np.tile(behind, (FRAMES, 1, 1)), role))["tracks_3d"]).all()


def test_a_track_that_slides_off_keeps_its_point_and_loses_its_confidence():
    clip = clip_of(on_robot(), AGENT)
    exact = labelled(clip)
    clip.fields["tracks"][20:] += 8
    fields = labelled(clip)
    placed = np.isfinite(exact["tracks_3d"][0, :, 0])
    np.testing.assert_array_equal(fields["tracks_3d"], exact["tracks_3d"])
    assert fields["tracks_confidence"][20:, placed].mean() < 0.02
    assert fields["tracks_confidence"][:5].all()


def test_measured_points_are_kept_and_their_gaps_are_filled():
    truth = on_robot()
    measured = truth.astype(np.float32)
    measured[10:20] = np.nan
    filled = labelled(clip_of(truth, AGENT, tracks_3d=measured))["tracks_3d"]
    np.testing.assert_array_equal(filled[:10], measured[:10])
    assert np.isfinite(filled[10:20]).mean() > 0.7
    assert np.nanquantile(np.abs(filled - truth)[10:20], 0.9) < 0.001


def test_an_object_is_placed_while_it_is_held_and_not_after():
    in_hand = np.random.default_rng(0).uniform((-0.03, -0.03, 0.28), (0.03, 0.03, 0.34), (12, 3))
    truth = transform(POSES[np.minimum(np.arange(FRAMES), RELEASE), 7], in_hand)
    fields = labelled(clip_of(truth, OBJECT))
    errors_m = np.linalg.norm(fields["tracks_3d"] - truth, axis=-1)
    assert np.isfinite(errors_m[: RELEASE - 3]).all()
    assert np.nanmax(errors_m) < 0.015
    assert np.isnan(errors_m[RELEASE + 3 :]).all()
    assert (fields["tracks_role"] == OBJECT).all()


class NoCorners:
    """Stands in for the pose solver, since these pictures are blank."""

    @staticmethod
    def corners_under(rgb, intrinsics, cam_to_world):
        return np.empty((0, 5))


def test_the_robot_gives_relative_depth_its_scale():
    seen = transform(np.linalg.inv(FIXED), on_robot())
    clip = clip_of(on_robot(), AGENT)
    truth = np.full(clip.rgb.shape[:3], 1.3, np.float32)
    x, y = np.rint(clip.fields["tracks"]).astype(int).clip(0, np.subtract(SIZE, 1)).transpose(2, 0, 1)
    truth[np.arange(FRAMES)[:, None], y, x] = seen[..., 2]
    settings = Settings(depth="tests.rooms:StillRelativeInverse", store=("depth",))
    fitted = add_relative_depth(dataclasses.replace(clip, relative_depth=7 / truth + 2), NoCorners, settings)
    assert list(fitted.meta["depth_anchors"]) == ["robot"]
    assert np.isfinite(fitted.depth_m).mean() > 0.8
    assert np.nanmedian(np.abs(fitted.depth_m / truth - 1)) < 0.03


def test_the_skeleton_runs_from_the_base_to_the_fingertips():
    skeleton = add_skeleton(clip_of(on_robot(), AGENT), None, Settings()).fields["skeleton"]
    np.testing.assert_allclose(skeleton[:, 0], np.tile([[0, 0, 0], [0, 0, 0.333]], (FRAMES, 1, 1)), atol=1e-6)
    np.testing.assert_allclose(np.linalg.norm(skeleton[:, -1, 1] - skeleton[:, -2, 1], axis=-1), 0.085, atol=1e-5)
