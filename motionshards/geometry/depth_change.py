"""Cleans a surface's change of depth between two frames, the noisy part of scene flow.

The change is taken relative to a still surface's, so that it is constant over an object that shifts, however
the camera moves. It is only ever averaged between neighbours, never pulled towards zero.
"""

import cv2
import numpy as np

from motionshards.geometry.depth import EDGE_STEP, fill_holes
from motionshards.geometry.scene_flow import Points
from motionshards.schema.arrays import Array

_CELL_PX = 3
"""Stereo resolves nothing finer, so the filter runs on one pixel of each such square."""
_CENTRES = np.s_[_CELL_PX // 2 :: _CELL_PX, _CELL_PX // 2 :: _CELL_PX]
_GAPS = (1, 2, 4, 8)
"""Each pass averages cells this far apart."""
_NOISE_MULTIPLE = 5
"""Cells that differ by this many times the frame's median difference belong to different motions."""
_NOISE_FLOOR_PX = 0.005
_STRONG_TEXTURE = 50
"""The mean squared gradient, in grey levels a pixel, at which a match has half its full weight."""
_GUIDE_LIMITS_PX = np.array([[0.7], [1.5], [1.5]], np.float32)
"""Differences in disparity, and in motion along x and y, that part two objects. They grow with the gap."""
_OUTLIER_PX = 0.7


def drop_jumps(end: Points, still: Points) -> Points:
    """Drops the thin bands along edges in which the flow carries a pixel onto another surface."""
    change_m = end.depth_m - still.depth_m
    usual_m = cv2.medianBlur(fill_holes(change_m, np.isfinite(change_m)), 5)
    return end.only(np.abs(change_m - usual_m) < EDGE_STEP * end.depth_m)


def smooth_stereo(end: Points, still: Points, rgb: Array, focal_baseline: float, pixel: float = 1) -> Points:
    """Averages stereo's noise over neighbours that lie on one surface and move alike, and drops outliers.

    `rgb` is the first frame on the points' grid, whose spacing is `pixel` in their coordinates.
    `focal_baseline` is disparity times depth.
    """
    change_m = end.depth_m - still.depth_m
    cells_m, depth_m = change_m[_CENTRES].copy(), still.depth_m[_CENTRES].copy()
    known = np.isfinite(cells_m) & (depth_m > 0)
    if not known.any():
        return end.only(np.zeros(change_m.shape, bool))
    slope = cv2.Sobel(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.CV_32F, 1, 0, scale=1 / 8)
    texture = cv2.blur(np.square(slope), (7, 7))[_CENTRES]
    cells_m[~known], depth_m[~known] = 0, 1
    # Disparity and the surface's own motion in the image tell one object from another.
    guides = np.stack(
        [focal_baseline / depth_m, end.x[_CENTRES] - still.x[_CENTRES], end.y[_CENTRES] - still.y[_CENTRES]]
    )
    guides = np.where(known, guides / pixel, np.nan)
    trust = (texture + 0.1) / (texture + _STRONG_TEXTURE)
    cells_m = _a_trous(cells_m, noise=depth_m * depth_m / focal_baseline, trust=trust, guides=guides)
    cells_m = cv2.copyMakeBorder(cv2.medianBlur(fill_holes(cells_m, known), 3), 0, 1, 0, 1, cv2.BORDER_REPLICATE)
    smooth_m = cv2.resize(cells_m, None, fx=_CELL_PX, fy=_CELL_PX)[: len(change_m), : change_m.shape[1]]
    limit_m = np.abs(still.depth_m) * still.depth_m * (_OUTLIER_PX / focal_baseline)
    return Points(end.x, end.y, still.depth_m + smooth_m).only(np.abs(change_m - smooth_m) < limit_m)


def _a_trous(values: Array, noise: Array, trust: Array, guides: Array) -> Array:
    """An edge-stopping filter with growing gaps (Dammertz et al., 2010), on (H,W) values.

    `noise` is each value's error for a pixel of disparity. Cells with NaN `guides` (3,H,W) take no part.
    """
    height, width = values.shape
    stride = width + max(_GAPS)

    def flat(image: Array, outside: float) -> Array:
        """Rows end to end, too far apart to mix: NumPy is several times as fast on unbroken runs."""
        rows = np.full((*image.shape[:-1], stride), outside, np.float32)
        rows[..., :width] = image
        return rows.reshape(*image.shape[:-2], -1)

    values, guides = flat(values, 0), flat(guides, np.nan)
    weight, variance = flat(trust / noise**2, 1), flat(noise**2 / np.sqrt(trust), 1)
    zero = np.zeros_like(values)  # Against an array, fmax is four times as fast as against a number.
    for gap in _GAPS:
        scaled = guides / (_GUIDE_LIMITS_PX + 0.45 * gap)
        for offset in gap, gap * stride:
            a, b = np.s_[offset:], np.s_[:-offset]
            disparity, u, v = np.square(scaled[:, a] - scaled[:, b])
            unlike, difference = disparity + u + v, values[b] - values[a]
            surprise = difference * difference / (variance[a] + variance[b])
            sample = np.sort(surprise[::11][np.isfinite(unlike[::11])])
            limit = _NOISE_MULTIPLE**2 * (sample[len(sample) // 2] if len(sample) else 0) + _NOISE_FLOOR_PX**2
            share = 0.75 * np.fmax(1 - unlike - surprise / limit, zero[a])
            from_a, from_b = share * weight[a], share * weight[b]
            weight[a] += from_b
            weight[b] += from_a
            values[a] += from_b * difference / weight[a]
            values[b] -= from_a * difference / weight[b]
    return values.reshape(height, stride)[:, :width]
