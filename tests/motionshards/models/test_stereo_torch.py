"""The GPU's stereo, run here by torch on the CPU, against the CPU's own."""

import numpy as np
import pytest

from motionshards.models.interfaces import Views
from motionshards.models.stereo import Steps, StereoDepth
from motionshards.models.stereo_torch import TorchSteps
from motionshards.rendering.tabletop import painted_texture
from motionshards.settings import Settings


def eyes(height, width):
    """Two frames of a wall at a disparity of 4 px, and of a nearer patch before it."""
    wall, patch = painted_texture(0, 256, (150, 125, 100)), painted_texture(1, 64, (60, 110, 190))
    left = np.stack([wall[top : top + height, :width] for top in (0, 30)])
    right = np.stack([wall[top : top + height, 4 : width + 4] for top in (0, 30)])
    side, x = height // 2, width // 2
    left[:, 4 : 4 + side, x : x + side] = right[:, 4 : 4 + side, x - 7 : x - 7 + side] = patch[:side, :side]
    return left, right


def test_matching_gives_the_same_numbers():
    left, right = eyes(40, 64)
    found, clear = TorchSteps(Settings()).match(left, right, 12)
    expected, expected_clear = Steps().match(left[1:], right[1:], 12)
    np.testing.assert_array_equal(clear[1:], expected_clear)
    np.testing.assert_array_equal(found[1:], expected)
    assert clear.mean() > 0.7


@pytest.mark.parametrize(("height", "width", "quality"), [(18, 48, "fast"), (100, 140, "fast"), (100, 140, "best")])
def test_the_depth_is_the_same_in_batches(monkeypatch, height, width, quality):
    left, right = eyes(height, width)
    model, views = StereoDepth(Settings(quality=quality)), Views(left, np.eye(3), right, 1.0)
    expected = 1 / model.depth(views)
    model.steps = TorchSteps(Settings())
    monkeypatch.setattr(model.steps, "frames_at_once", lambda cells: 2)
    found = 1 / model.depth(views)
    assert np.isfinite(found).mean() > 0.7
    assert np.mean(np.isfinite(found) != np.isfinite(expected)) < 0.002
    assert np.nanquantile(np.abs(found - expected), 0.99) < 0.02
