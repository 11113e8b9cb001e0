import numpy as np
import pytest

from motionshards.exports.moving_pixels import moving_pixels
from motionshards.geometry.camera import lift, pixel_grid

INTRINSICS = np.array([[100, 0, 63.5], [0, 100, 47.5], [0, 0, 1]])
GRID = pixel_grid((128, 96))
DEPTH_M = 3 - GRID[..., 1] / 48
POINTS = lift(GRID, DEPTH_M, INTRINSICS)
RAYS = POINTS / np.linalg.norm(POINTS, axis=-1, keepdims=True)


def marked(scene_flow):
    return moving_pixels(scene_flow, INTRINSICS, GRID[4::8, 4::8].reshape(-1, 2), DEPTH_M[4::8, 4::8].ravel(), 0.001)


@pytest.mark.parametrize("columns", [0, 20, 75])
def test_a_mover_is_told_from_wrong_poses_and_noisy_depth(columns):
    rng, mover = np.random.default_rng(0), GRID[..., 0] < columns
    scene_flow = np.cross([0.002, -0.001, 0.001], POINTS) + np.array([0.002, 0, 0.001])
    scene_flow += (
        rng.normal(0, 0.0003, POINTS.shape) + RAYS * (rng.normal(0, 0.001, DEPTH_M.shape) * DEPTH_M**2)[..., None]
    )
    scene_flow[mover] += [0, 0.03, 0]
    assert (marked(scene_flow) != mover).mean() < 0.02


def test_a_still_cameras_flickering_depth_is_not_motion():
    steps = np.random.default_rng(0).choice([-0.01, 0, 0, 0.01], (24, 32)).repeat(4, axis=0).repeat(4, axis=1)
    assert not marked(RAYS * (steps * DEPTH_M**2)[..., None]).any()


def test_without_noise_the_least_speed_decides():
    scene_flow = np.zeros(POINTS.shape)
    scene_flow[:20], scene_flow[20:40], scene_flow[90:] = [0.0011, 0, 0], [0.0009, 0, 0], np.nan
    np.testing.assert_array_equal(marked(scene_flow), GRID[..., 1] < 20)
    assert not marked(scene_flow * np.nan).any()
