import numpy as np
import pytest

from motionshards.geometry.depth import source_pixels
from motionshards.geometry.depth_change import drop_jumps, smooth_stereo
from motionshards.geometry.scene_flow import Points

FOCAL_BASELINE = 15.0


def flat(size, depth_m=0.5):
    x, y = source_pixels(size, size)
    return Points(x, y, (np.zeros_like(x) + depth_m).astype(np.float32))


def smoothed(change_m):
    size = change_m.shape[::-1]
    rgb = np.random.default_rng(0).integers(0, 256, (*change_m.shape, 3), np.uint8)
    return smooth_stereo(flat(size, 0.5 + change_m), flat(size), rgb, FOCAL_BASELINE).depth_m - 0.5


def test_noise_is_averaged_but_a_motion_below_it_survives():
    found = smoothed(np.random.default_rng(1).normal(0.0003, 0.001, (90, 120)))
    assert np.mean(found) == pytest.approx(0.0003, abs=0.0001)
    assert np.std(found) < 0.0002


def test_a_small_object_keeps_its_own_motion():
    change_m = np.random.default_rng(1).normal(0, 0.0005, (90, 120))
    change_m[30:45, 40:55] += 0.005
    assert np.median(smoothed(change_m)[30:45, 40:55]) == pytest.approx(0.005, abs=0.0005)


@pytest.mark.parametrize("shape", [(1, 1), (5, 7), (16, 17), (40, 5)])
def test_holes_stay_holes_at_any_size(shape):
    change_m = np.where(np.random.default_rng(2).random(shape) < 0.3, np.nan, 0.001)
    np.testing.assert_allclose(smoothed(change_m), change_m, atol=1e-6)
    assert np.isnan(smoothed(np.full(shape, np.nan))).all()


def test_a_thin_band_that_jumps_to_another_surface_is_dropped():
    change_m = np.zeros((30, 40))
    change_m[:, 20:22] = 0.1
    for found in smoothed(change_m), drop_jumps(flat((40, 30), 0.5 + change_m), flat((40, 30))).depth_m - 0.5:
        np.testing.assert_allclose(found, np.where(change_m > 0, np.nan, 0), atol=1e-6)
