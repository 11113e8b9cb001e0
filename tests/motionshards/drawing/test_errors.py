import numpy as np
import pytest

from motionshards.drawing import errors
from motionshards.drawing.painting import trails
from motionshards.geometry.camera import lift, pixel_grid

SIZE = (64, 48)
INTRINSICS = np.array([[50.0, 0, 31.5], [0, 50, 23.5], [0, 0, 1]])


def wall(*fields, moves_m=0.02, claims_m=0.02, offset_m=0.0):
    """A camera that slides along a wall 1 m away, three frames a second. Its poses claim `claims_m` a frame."""
    xy, steps = pixel_grid(SIZE)[4::8, 12::8].reshape(-1, 2), np.arange(3)
    tracks = xy - np.outer(steps, [50 * moves_m, 0])[:, None]
    poses = np.tile(np.eye(4), (3, 1, 1))
    poses[:, 0, 3], poses[:, 2, 3] = claims_m * steps, offset_m
    stored = {
        "tracks": tracks,
        "tracks_3d": lift(tracks, np.ones(tracks.shape[:2]), INTRINSICS) + poses[:, None, :3, 3],
        "depth": np.ones((3, *SIZE[::-1]), np.float32),
        "flow": np.full((2, *SIZE[::-1], 2), (-50 * moves_m, 0), np.float32),
    }
    always = {"meta": {"size": SIZE}, "time": steps / 3, "intrinsics": INTRINSICS, "cam_to_world": poses}
    seen = {"tracks_visible": np.ones(tracks.shape[:2], bool), "flow_valid": np.ones((2, *SIZE[::-1]), bool)}
    return always | seen | {name: stored[name] for name in fields}


@pytest.mark.parametrize("fields", [("tracks", "tracks_3d"), ("flow", "depth")])
@pytest.mark.parametrize(("t", "direction"), [(0, 1), (2, -1)])
def test_the_pose_error_points_from_where_a_point_went_to_where_the_poses_put_it(fields, t, direction):
    assert errors.pose_error(wall(*fields), t).value == pytest.approx(0, abs=1e-4)
    error = errors.pose_error(wall(*fields, claims_m=0.08), t)
    assert error.value == pytest.approx(3, abs=1e-3)
    np.testing.assert_allclose(error.expected - error.found - (3 * direction, 0), 0, atol=1e-3)


def test_without_depth_only_a_wrong_direction_is_an_error():
    assert errors.pose_error(wall("tracks", claims_m=0.08), 1).value == pytest.approx(0, abs=1e-4)
    assert errors.pose_error(wall("tracks", claims_m=-0.02), 1).value == pytest.approx(1)


def test_a_frame_without_a_pose_has_no_error_and_no_surface():
    clip = wall("tracks", "tracks_3d")
    clip["cam_to_world"][1] = np.nan
    assert (errors.pose_error(clip, 1), errors.surface_of(clip, 1)) == (None, None)


@pytest.mark.parametrize("fields", [("tracks", "tracks_3d"), ("depth",)])
def test_only_the_misplaced_camera_of_three_is_blamed(fields):
    offsets_m = {"a": 0, "b": 0, "wrong": 0.03}
    surfaces = {name: errors.surface_of(wall(*fields, offset_m=offset), 1) for name, offset in offsets_m.items()}
    for name, expected_mm in {"a": 0, "b": 0, "wrong": 30}.items():
        error = errors.surface_error(surfaces[name], {other: surfaces[other] for other in surfaces if other != name})
        assert error.value == pytest.approx(expected_mm, abs=0.01)
        assert set(error.levels(7)) == {2 if expected_mm else 0}


def test_estimated_poses_are_never_set_beside_another_cameras():
    assert errors.surface_of(wall("depth") | {"meta": {"size": SIZE, "pose_source": "estimated"}}, 0) is None


def test_a_lost_keypoint_counts_as_the_limit_and_one_out_of_view_not_at_all():
    clip = wall("tracks")
    clip["meta"]["query_counts"] = {"keypoints": 3}
    clip |= {"keypoints": clip["tracks"][:, :3] + (3, 4), "keypoints_visible": np.tile([True, True, False], (3, 1))}
    clip["tracks_visible"][1, 1] = False
    assert errors.keypoint_error(clip, 1).sizes.tolist() == [5, 10]


def test_a_trail_ends_where_its_track_was_last_hidden():
    positions, known = np.arange(4.0).reshape(4, 1, 1), np.array([[True], [False], [True], [True]])
    assert trails(positions, known, 3).ravel().tolist() == [3, 2, 2, 2]
