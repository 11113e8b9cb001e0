import numpy as np
import pytest

from motionshards.geometry.camera import lift, pixel_grid
from motionshards.labels.quality.keypoints import keypoint_error
from motionshards.labels.quality.poses import pose_error, pose_errors_px, pose_jumps_mm
from motionshards.labels.quality.surfaces import surface_error, surface_of

SIZE = (64, 48)
INTRINSICS = np.array([[50.0, 0, 31.5], [0, 50, 23.5], [0, 0, 1]])


def wall(*fields, moves_m=0.002, claims_m=0.002, offset_m=0.0):
    """A camera that slides along a wall 1 m away, in 30 frames at 15 a second. Its poses claim `claims_m` a frame."""
    xy, steps = pixel_grid(SIZE)[4::8, 12::8].reshape(-1, 2), np.arange(30)
    tracks = xy - np.outer(steps, [50 * moves_m, 0])[:, None]
    poses = np.tile(np.eye(4), (30, 1, 1))
    poses[:, 0, 3], poses[:, 2, 3] = claims_m * steps, offset_m
    stored = {
        "tracks": tracks,
        "tracks_3d": lift(tracks, np.ones(tracks.shape[:2]), INTRINSICS) + poses[:, None, :3, 3],
        "depth": np.ones((30, *SIZE[::-1]), np.float32),
        "flow": np.full((29, *SIZE[::-1], 2), (-50 * moves_m, 0), np.float32),
    }
    always = {"meta": {"size": SIZE}, "time": steps / 15, "intrinsics": INTRINSICS, "cam_to_world": poses}
    seen = {"tracks_visible": np.ones(tracks.shape[:2], bool), "flow_valid": np.ones((29, *SIZE[::-1]), bool)}
    return always | seen | {name: stored[name] for name in fields}


@pytest.mark.parametrize("fields", [("tracks", "tracks_3d"), ("flow", "depth")])
def test_the_pose_error_points_from_where_a_point_went_to_where_the_poses_put_it(fields):
    assert pose_error(wall(*fields), 10).value == pytest.approx(0, abs=1e-3)
    error = pose_error(wall(*fields, claims_m=0.014), 27)
    assert error.value == pytest.approx(3, abs=1e-3)
    np.testing.assert_allclose(error.expected - error.found + (3, 0), 0, atol=1e-3)


@pytest.mark.parametrize("fields", [("tracks", "tracks_3d"), ("flow", "depth")])
@pytest.mark.parametrize(
    ("wrong", "blamed"),
    [([0], [0]), ([1], [1]), ([15], [15]), ([28], [28]), ([29], [29]), ([15, 16], [15]), (range(12, 30), [12])],
)
def test_only_a_wrong_pose_or_the_first_after_a_jump_is_blamed(fields, wrong, blamed):
    clip = wall(*fields)
    clip["cam_to_world"][list(wrong), 1, 3] += 0.3
    assert np.flatnonzero(np.array(pose_errors_px(clip)) > 0.01).tolist() == blamed
    assert max(pose_errors_px(clip)) == pytest.approx(15, abs=0.01)


def test_poses_are_tested_though_the_rate_is_unknown():
    assert max(pose_errors_px(wall("flow", "depth", claims_m=0.012) | {"time": np.full(30, np.nan)})) > 1.9


def test_without_depth_only_a_wrong_direction_is_an_error():
    assert pose_error(wall("tracks", claims_m=0.008), 10).value == pytest.approx(0, abs=1e-4)
    assert pose_error(wall("tracks", claims_m=-0.002), 10).value == pytest.approx(0.5)


def test_a_frame_without_a_pose_has_no_error_and_no_surface():
    clip = wall("tracks", "tracks_3d")
    clip["cam_to_world"][1] = np.nan
    assert (pose_error(clip, 1), surface_of(clip, 1)) == (None, None)


@pytest.mark.parametrize("fields", [("tracks", "tracks_3d"), ("depth",)])
def test_only_the_misplaced_camera_of_three_is_blamed(fields):
    offsets_m = {"a": 0, "b": 0, "wrong": 0.03}
    surfaces = {name: surface_of(wall(*fields, offset_m=offset), 1) for name, offset in offsets_m.items()}
    for name, expected_mm in {"a": 0, "b": 0, "wrong": 30}.items():
        error = surface_error(surfaces[name], [surfaces[other] for other in surfaces if other != name], SIZE)
        assert error.value == pytest.approx(expected_mm, abs=0.01)
        assert error.sizes == pytest.approx(expected_mm, abs=0.01)


def test_estimated_poses_are_never_set_beside_another_cameras():
    assert surface_of(wall("depth") | {"meta": {"size": SIZE, "pose_source": "estimated"}}, 0) is None


def test_a_lost_keypoint_counts_as_the_limit_and_one_out_of_view_not_at_all():
    clip = wall("tracks")
    clip["meta"]["query_counts"] = {"keypoints": 3}
    clip |= {"keypoints": clip["tracks"][:, :3] + (3, 4), "keypoints_visible": np.tile([True, True, False], (3, 1))}
    clip["tracks_visible"][1, 1] = False
    assert keypoint_error(clip, 1).sizes.tolist() == [5, 10]


@pytest.mark.parametrize(("wrong", "blamed"), [([], []), ([0], [0]), ([15], [15]), ([29], [29]), (range(12, 30), [12])])
def test_a_pose_that_is_30_cm_off_is_found_without_depth(wrong, blamed):
    clip = wall(claims_m=0.02)
    clip["cam_to_world"][list(wrong), 1, 3] += 0.3
    assert np.flatnonzero(np.array(pose_jumps_mm(clip)) > 100).tolist() == blamed


def test_dropped_frames_and_unknown_poses_are_no_jump():
    clip, kept = wall(claims_m=0.1), np.r_[:12, 22:30]
    dropped = clip | {"time": clip["time"][kept], "cam_to_world": clip["cam_to_world"][kept]}
    assert max(pose_jumps_mm(dropped)) == 0
    clip["cam_to_world"][np.r_[:10, 13:30]] = np.nan
    assert set(pose_jumps_mm(clip)) == {None}
