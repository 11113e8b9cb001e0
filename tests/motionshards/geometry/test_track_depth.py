import numpy as np
import pytest

from motionshards.geometry.camera import rigid
from motionshards.geometry.track_depth import held_still, on_one_surface

INTRINSICS = np.array([[100.0, 0, 20], [0, 100, 20], [0, 0, 1]])
STILL = np.tile(np.eye(4), (8, 1, 1))


def follow(images, x, poses=None, query=0):
    """The depth of one track along the middle row."""
    x = np.broadcast_to(x, len(images))
    xy = np.stack([x, np.full(len(x), 20)], axis=-1)[:, None].astype(float)
    read = images[np.arange(len(x)), 20, x][:, None]
    return on_one_surface(read, xy, np.array([query]), images, INTRINSICS, poses)[:, 0]


def walls(depths_m):
    return np.tile(np.array(depths_m, float)[:, None, None], (1, 40, 40))


@pytest.mark.parametrize("query", [0, 3, 7])
def test_a_track_that_wavers_over_an_edge_keeps_its_surface(query):
    images = walls([1] * 8)
    images[:, :, 21:] = 2
    assert follow(images, [20, 20, 20, 21, 20, 20, 21, 20], STILL, query).tolist() == [1] * 8


def test_a_jump_with_no_surface_beside_it_is_unknown_until_the_track_returns():
    found = follow(walls([1, 1, 1, 2, 2, 2, 1, 1]), 20)
    np.testing.assert_array_equal(found, [1, 1, 1, np.nan, np.nan, np.nan, 1, 1])


@pytest.mark.parametrize(
    "depths_m", [np.linspace(20, 9, 8), [1, 1, 1, 0.9, 0.8, 0.7, 0.7, 0.7], [1, 0.9], [1, 0.9, 0.8, np.nan, 0.6]]
)
def test_a_mover_that_comes_straight_at_the_camera_is_kept(depths_m):
    np.testing.assert_array_equal(follow(walls(depths_m), 20), depths_m)


def test_the_camera_s_own_jolt_is_no_leap():
    forward_m = np.array([0, 0, 0, 0.5, 0.5, 0, 0, 0])
    poses = rigid(STILL[:, :3, :3], np.outer(forward_m, (0, 0, 1)))
    np.testing.assert_array_equal(follow(walls(2 - forward_m), 20, poses), 2 - forward_m)


def test_only_background_tracks_that_stay_within_the_noise_are_held_still():
    noisy = 2 + 0.01 * np.array([0, 1, -1, 0, 0, 1, -1, 0])
    depth_m = np.column_stack([noisy, noisy, np.linspace(1, 2, 8)])
    held = held_still(depth_m, np.full((8, 3, 2), 20.0), np.array([True, False, True]), INTRINSICS, STILL)
    np.testing.assert_allclose(held, np.column_stack([np.full(8, 2), depth_m[:, 1:]]))
