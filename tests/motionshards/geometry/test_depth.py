import numpy as np
import pytest

from motionshards.geometry.camera import pixel_grid, resize_points
from motionshards.geometry.depth import DepthImage, resize_depth


def plane(xy):
    """So steep that neighbours differ by up to a tenth of their depth."""
    return 1 / (0.2 + 0.004 * xy[..., 0] + 0.02 * xy[..., 1])


def at(depth_m, *points):
    return DepthImage(depth_m).at(*np.float32(points).T[:, None].copy())[0]


def test_a_steep_plane_is_read_exactly_between_its_pixels():
    xy = np.random.default_rng(0).uniform(1, (39, 29), (500, 2))
    np.testing.assert_allclose(at(plane(pixel_grid((40, 30))), *xy), plane(xy), rtol=2e-3)


@pytest.mark.parametrize("beyond_m", [1.03, 5.0, np.nan])
@pytest.mark.parametrize("turned", [False, True])
def test_nothing_is_interpolated_across_an_edge_or_a_hole(beyond_m, turned):
    depth_m = np.ones((8, 8))
    depth_m[:, 4:] = beyond_m
    points = np.array([(2.5, 3.5), (3, 3.5), (3.2, 3.5), (3.8, 3), (4, 3), (-0.3, 3), (30, 3)])
    found = at(depth_m.T, *points[:, ::-1]) if turned else at(depth_m, *points)
    np.testing.assert_allclose(found, [1, 1, np.nan, np.nan, beyond_m, np.nan, np.nan], rtol=1e-6)


def test_a_wire_one_pixel_wide_is_not_taken_for_a_slope():
    depth_m = np.full((8, 8), 2.0)
    depth_m[:, 4] = 1
    assert np.isnan(at(depth_m, (3.5, 3), (4.5, 3))).all()


@pytest.mark.parametrize("size", [(37, 23), (32, 24), (21, 16)])
def test_resizing_keeps_pixel_centres(size):
    resized = resize_depth(plane(pixel_grid((64, 48)))[None], size)
    assert resized.dtype == np.float32
    np.testing.assert_allclose(resized[0], plane(resize_points(pixel_grid(size), size, (64, 48))), rtol=2e-3)


@pytest.mark.parametrize("size", [(37, 23), (100, 70), (1, 1)])
def test_resizing_invents_no_depth(size):
    blocks = np.random.default_rng(0).choice([1, 2, np.nan], (8, 8))
    resized = resize_depth(np.kron(blocks, np.ones((6, 8))), size)
    known = np.isfinite(resized)
    np.testing.assert_allclose(resized[known], np.where(resized[known] < 1.5, 1, 2), rtol=1e-5)
    assert size == (1, 1) or known.mean() == pytest.approx(np.isfinite(blocks).mean(), abs=0.03)
