import numpy as np
import pytest

from motionshards.geometry.camera import lift, pixel_grid, resize_intrinsics, rigid
from motionshards.geometry.registration import register_depth

K, SIZE = np.array([[50.0, 0, 31.5], [0, 50, 23.5], [0, 0, 1]]), (64, 48)
RAYS = lift(pixel_grid(SIZE), np.ones((48, 64)), K)[..., :2].astype(np.float32)


def moved(x=0.0, z=0.0):
    return rigid(np.eye(3), np.array([x, 0, z]))


@pytest.mark.parametrize("size", [(24, 18), SIZE, (160, 120)])
def test_a_slanted_plane_is_exact_and_whole_at_any_size(size):
    matrix = resize_intrinsics(K, SIZE, size)
    depth_m = register_depth(2 / (1 + 0.5 * RAYS[..., 0]), RAYS, moved(z=-0.2), matrix, size)
    x = lift(pixel_grid(size), np.ones(size[::-1]), matrix)[..., 0]
    np.testing.assert_allclose(depth_m, 1.8 / (1 + 0.5 * x), rtol=1e-5)


@pytest.mark.parametrize("step_m", [0.2, -0.2])
def test_a_near_surface_hides_the_far_one_and_what_it_hid_is_unknown(step_m):
    depth_m = np.full((48, 64), 2, np.float32)
    depth_m[:, 24:40] = 1
    row = register_depth(depth_m, RAYS, moved(step_m), K, SIZE)[20, :: 1 if step_m > 0 else -1]
    np.testing.assert_allclose(row, [np.nan] * 5 + [2] * 24 + [np.nan] * 5 + [1] * 16 + [2] * 14, rtol=1e-6)


def test_holes_stay_holes_and_nothing_behind_the_camera_is_drawn():
    depth_m = np.ones((48, 64), np.float32)
    depth_m[10:14, 20:30] = np.nan
    np.testing.assert_allclose(register_depth(depth_m, RAYS, moved(), K, SIZE), depth_m, rtol=1e-6)
    assert np.isnan(register_depth(depth_m, RAYS, moved(z=-3), K, SIZE)).all()
