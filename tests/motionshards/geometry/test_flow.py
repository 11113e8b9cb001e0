import numpy as np
import pytest

from motionshards.geometry.camera import pixel_grid, resize_points
from motionshards.geometry.flow import flow_valid, resize_flow, sample, warp


def uniform(dx, dy, size=(40, 30)):
    return np.full((size[1], size[0], 2), (dx, dy), np.float32)


@pytest.mark.parametrize("shape", [(0,), (1,), (7, 3), (2, 3, 4), (100_001,)])
def test_sampling_the_pixel_grid_gives_the_points_back(shape):
    xy = np.random.default_rng(0).uniform(0, (39, 29), (*shape, 2))
    np.testing.assert_allclose(sample(pixel_grid((40, 30)), xy), xy, atol=0.02)
    np.testing.assert_allclose(sample(pixel_grid((40, 30))[..., 1], xy), xy[..., 1], atol=0.02)


def test_sampling_and_warping_repeat_the_border():
    grid = pixel_grid((40, 30))
    assert sample(grid, np.array([[-5.0, 500.0]])).tolist() == [[0, 29]]
    np.testing.assert_array_equal(warp(grid, uniform(3, -2)), np.clip(grid + uniform(3, -2), 0, (39, 29)))


@pytest.mark.parametrize("size", [(20, 10), (80, 45), (40, 30)])
def test_resized_flow_joins_the_resized_points(size):
    start, end = resize_points(np.array([[5.0, 9.0], [9.0, 6.0]]), (40, 30), size)
    np.testing.assert_allclose(resize_flow(uniform(4, -3), size), uniform(*(end - start), size), atol=1e-5)


def test_flow_that_leaves_the_view_is_not_valid():
    expected = np.zeros((30, 40), bool)
    expected[2:, :37] = True
    np.testing.assert_array_equal(flow_valid(uniform(3, -2), uniform(-3, 2)), expected)


def test_the_round_trip_is_checked_where_the_flow_lands():
    backward = uniform(-5, 0)
    backward[:, 20:25] = 0
    assert np.flatnonzero(~flow_valid(uniform(5, 0), backward)[0, :35]).tolist() == [15, 16, 17, 18, 19]
