"""Finds how far the right eye's rows lie from the left eye's.

Rectification is rarely exact, and half a pixel upwards or downwards moves the match on a nearly level edge by
several pixels sideways.
"""

import cv2
import numpy as np

from motionshards.geometry.camera import pixel_planes
from motionshards.models.stereo_filters import Filters
from motionshards.schema.arrays import Array

_CELL_PX, _STEPS = 8, 2
_PRIOR = 200.0
"""Pulls the fit towards zero as strongly as a few well-textured cells would, for images with little texture."""


def _terms(width: int, height: int) -> Array:
    """(H·W,6): a quadratic in the position, which covers a slightly wrong rotation or focal length."""
    x, y = (each.ravel() for each in np.meshgrid(*((2 * np.arange(n) + 1) / n - 1 for n in (width, height))))
    return np.column_stack([np.ones_like(x), x, y, x * y, x * x, y * y])


def row_offsets(left: Array, right: Array, disparity: Array, known: Array) -> Array:
    """(H,W) float32, smooth: the right eye shows at row y + offset what the left one shows at row y.

    The images are RGB. `disparity` must be finite, and need only be rough.
    """
    height, width = known.shape
    cells = max(1, width // _CELL_PX), max(1, height // _CELL_PX)
    terms, fit = _terms(*cells), np.zeros(6)
    x, y = pixel_planes((width, height))
    left, right = Filters().detail(left), Filters().detail(right)
    along, down = (cv2.Sobel(left, -1, dx, 1 - dx, ksize=1, scale=0.5) * known for dx in (1, 0))

    def mean(product: Array) -> Array:
        return cv2.resize(product, cells, interpolation=cv2.INTER_AREA).ravel()

    xx, xy, yy = mean(along * along) + 0.5, mean(along * down), mean(down * down)
    # Each cell may also slide along its row, so only texture that such a slide cannot explain counts.
    evidence = np.maximum(yy - xy * xy / xx, 1e-6)
    x, offsets = x - disparity, np.zeros_like(y)
    for _ in range(_STEPS):
        error = left - cv2.remap(right, x, y + offsets, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        wanted = terms @ fit + (mean(down * error) - xy / xx * mean(along * error)) / evidence
        trust = _CELL_PX**2 * evidence / (mean(error * error) + 0.25 * evidence + 1)
        for _ in range(2):
            weighted = terms.T * trust / (1 + 4 * (wanted - terms @ fit) ** 2)
            fit = np.linalg.solve(weighted @ terms + _PRIOR * np.eye(6), weighted @ wanted)
        offsets = cv2.resize((terms @ fit).reshape(cells[::-1]).astype(np.float32), (width, height))
    return offsets
