"""Semi-global matching (Hirschmüller, 2008) with census costs.

OpenCV's matcher compares brightness, fattens near objects and cannot see the image's left band. Here a volume
is (H,D,W) uint8, so that each NumPy call works on whole rows of bytes.
"""

import cv2
import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from motionshards.arrays import Array

_NEIGHBOURS = [(y, x) for y in range(5) for x in range(5) if (y, x) != (2, 2)]
_OUT_OF_VIEW = 9
"""The cost of a match left of the right image, between a good match's and a chance one's 12."""
_SMALL_STEP, _LARGE_STEP = 20, 160
"""Penalties for a change of one pixel and of more. With a cost, at most 54, their sum fits a byte."""
_EDGE_LEVELS = 8
"""A change of colour this large halves the penalty for a large step."""
_MIN_LEAD = 30
"""By how much the best disparity's total must beat that of any but its two neighbours."""
_MAX_VOLUME, _OVERLAP = 2**25, 16
"""Larger volumes are matched in strips that share some rows, to bound the memory."""


def match(left: Array, right: Array, count: int) -> tuple[Array, Array]:
    """The (H,W) float32 disparity of two RGB images, below `count`, and where it is clear.

    A clear match has no close rival, and is also the best one as seen from the right eye.
    """
    height, width = left.shape[:2]
    rows = max(_MAX_VOLUME // (count * width), 4 * _OVERLAP)
    disparity, clear = np.empty((height, width), np.float32), np.empty((height, width), bool)
    for top in range(0, height, rows):
        skip = min(top, _OVERLAP)
        strip = slice(top - skip, top + rows + _OVERLAP)
        found = _choose(_aggregate(_costs(left[strip], right[strip], count), left[strip]))
        disparity[top : top + rows], clear[top : top + rows] = (part[skip : skip + rows] for part in found)
    return disparity, clear


def _census(rgb: Array) -> Array:
    """(3,H,W) uint8: a bit for each neighbour that is brighter than the pixel."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    around = sliding_window_view(cv2.copyMakeBorder(grey, 2, 2, 2, 2, cv2.BORDER_REPLICATE), grey.shape)
    codes = np.zeros((3, *grey.shape), np.uint8)
    for bit, offset in enumerate(_NEIGHBOURS):
        code = codes[bit // 8]
        code += code
        code += (around[offset] > grey).view(np.uint8)
    return codes


def _costs(left: Array, right: Array, count: int) -> Array:
    """The number of census bits that differ, summed over 3×3 pixels and divided by four."""
    height, width = left.shape[:2]
    ours, theirs = _census(left), _census(right)
    costs = np.empty((height, count, width), np.uint8)
    shifted = sliding_window_view(np.pad(theirs, ((0, 0), (0, 0), (count - 1, 0))), width, axis=2)
    for d in range(count):
        first, second, third = np.bitwise_count(ours ^ shifted[:, :, count - 1 - d])
        bits = first + second + third
        bits[:, :d] = _OUT_OF_VIEW
        costs[:, d] = cv2.boxFilter(bits, -1, (3, 3), normalize=False) >> 2
    return costs


def _aggregate(costs: Array, rgb: Array) -> Array:
    """The cost of the best path to each cell from each of four sides, summed up to a limit of 255."""
    vertical = _sweep(costs, rgb)
    horizontal = _swap(_sweep(_swap(costs), cv2.transpose(rgb)))
    return _add(vertical, horizontal)


def _swap(volume: Array) -> Array:
    """(H,D,W) to (W,D,H), several times as fast as NumPy's copy."""
    swapped = np.empty(volume.shape[::-1], np.uint8)
    for d in range(volume.shape[1]):
        swapped[:, d] = cv2.transpose(volume[:, d])
    return swapped


def _add(a: Array, b: Array) -> Array:
    return np.minimum(a, ~b) + b


def _sweep(costs: Array, rgb: Array) -> Array:
    """Paths down and up the volume, side by side in one loop."""
    width = costs.shape[2]
    change = np.abs(np.diff(rgb.astype(np.int16), axis=0))
    change = np.maximum(np.maximum(change[..., 0], change[..., 1]), change[..., 2])
    large = np.maximum(_LARGE_STEP * _EDGE_LEVELS // (_EDGE_LEVELS + change), _SMALL_STEP).astype(np.uint8)
    paths = np.concatenate([costs, costs[::-1]], axis=2)
    small = np.uint8(_SMALL_STEP)
    for before, here, limit in zip(paths[:-1], paths[1:], np.hstack([large, large[::-1]]), strict=True):
        extra = before - np.minimum.reduce(before)
        best = np.minimum(extra, limit)
        extra += small
        np.minimum(best[1:], extra[:-1], out=best[1:])
        np.minimum(best[:-1], extra[1:], out=best[:-1])
        here += best
    return _add(paths[..., :width], paths[::-1, :, width:])


def _cheapest(volume: Array) -> Array:
    """`volume.argmin(axis=1)`, which NumPy does not vectorise. The last of equal cells wins."""
    index = np.arange(volume.shape[1], dtype=np.min_scalar_type(volume.shape[1]))[:, None]
    return ((volume == volume.min(axis=1, keepdims=True)).view(np.uint8) * index).max(axis=1).astype(np.int32)


def _choose(totals: Array) -> tuple[Array, Array]:
    height, count, width = totals.shape
    whole = _cheapest(totals)
    rows, x = np.ogrid[:height, :width]
    padded = np.full((height, count, width + count), 255, np.uint8)
    padded[..., :width] = totals
    # Moving each disparity's row left by that disparity gives the right eye's volume.
    from_right = _cheapest(as_strided(padded, totals.shape, np.add(padded.strides, (0, 1, 0)).tolist()))
    clear = np.abs(from_right.take(rows * width + np.maximum(x - whole, 0)) - whole) <= 1
    # A best match at the end of the range is only the nearest thing to one beyond it.
    clear &= (whole <= x) & (whole < count - 1)

    neighbours = np.stack([np.abs(whole - 1), whole, np.minimum(whole + 1, count - 1)])
    cells, flat = (rows * count + neighbours) * width + x, totals.reshape(-1)
    below, best, above = flat[cells].astype(np.float32)
    flat[cells] = 255
    clear &= cv2.blur(flat.reshape(totals.shape).min(axis=1) - best, (3, 3)) >= _MIN_LEAD
    # Census costs rise in a V. Fitting a parabola would pull results towards whole pixels.
    fraction = (below - above) / (2 * np.maximum(np.maximum(below, above) - best, 1))
    return whole.astype(np.float32) + fraction, clear
