"""Cleans a surface's change of depth between two frames, the noisy part of scene flow.

The change is taken relative to a still surface's, so that it is constant over an object that shifts, however
the camera moves. It is only ever averaged between neighbours, never pulled towards zero.
"""

import dataclasses

import cv2
import numpy as np

from motionshards.arrays import Array
from motionshards.geometry.depth import EDGE_STEP, fill_holes
from motionshards.geometry.scene_flow import Points

_GAPS = (1, 2, 4, 8, 16)
"""Each pass averages cells this far apart. A cell is 2×2 pixels."""
_NOISE_MULTIPLE = 5
"""Cells that differ by this many times the frame's median difference belong to different motions."""
_NOISE_FLOOR_PX = 0.005
_STRONG_TEXTURE = 50
"""The mean squared gradient, in grey levels a pixel, at which a match has half its full weight."""
_OUTLIER_PX = 0.7


def drop_jumps(end: Points, still: Points) -> Points:
    """Drops the thin bands along edges in which the flow carries a pixel onto another surface."""
    change_m = end.depth_m - still.depth_m
    usual_m = cv2.medianBlur(fill_holes(change_m, np.isfinite(change_m)), 5)
    agrees = np.abs(change_m - usual_m) < EDGE_STEP * end.depth_m
    return dataclasses.replace(end, depth_m=np.where(agrees, end.depth_m, np.nan))


def smooth_stereo(end: Points, still: Points, rgb: Array, focal_baseline: float, pixel: float = 1) -> Points:
    """Averages stereo's noise over neighbours that lie on one surface and move alike, and drops outliers.

    `rgb` is the first frame on the points' grid, whose spacing is `pixel` in their coordinates. `focal_baseline`
    is disparity times depth. The filter is an edge-stopping à-trous one (Dammertz et al., 2010).
    """
    change_m = end.depth_m - still.depth_m
    known = np.isfinite(change_m) & (still.depth_m > 0)
    slope = cv2.Sobel(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.CV_32F, 1, 0, scale=1 / 8)
    texture = cv2.blur(slope * slope, (7, 7))[::2, ::2]
    trust, counted = (texture + 0.1) / (texture + _STRONG_TEXTURE), known[::2, ::2].copy()

    def cells(values: Array, unknown: float) -> Array:
        return np.where(counted, values[::2, ::2], unknown)

    change, depth_m = cells(change_m, 0), cells(still.depth_m, 1)
    variance = np.square(depth_m * depth_m / focal_baseline)
    weight = counted * trust / variance
    # Disparity and the surface's own motion in the image tell one object from another.
    guides = (
        np.stack([focal_baseline / depth_m, cells(end.x - still.x, 0), cells(end.y - still.y, 0)]) / pixel
    )
    variance /= np.sqrt(trust)
    for gap in _GAPS:
        for a, b in (np.s_[..., gap:, :], np.s_[..., :-gap, :]), (np.s_[..., gap:], np.s_[..., :-gap]):
            both = counted[a] & counted[b]
            surprise = np.square(change[a] - change[b]) / (variance[a] + variance[b])
            if not (sampled := surprise[::4, ::4][both[::4, ::4]]).size:
                continue
            surprise /= _NOISE_MULTIPLE**2 * np.median(sampled) + _NOISE_FLOOR_PX**2
            disparity, u, v = np.square(guides[a] - guides[b])
            surprise += disparity / (0.7 + 0.3 * gap) ** 2 + (u + v) / (1.5 + 0.3 * gap) ** 2
            share = np.maximum(1 - surprise, 0) * 0.75 * both
            from_b, from_a, difference = share * weight[b], share * weight[a], change[b] - change[a]
            pull, weight = np.zeros_like(change), weight.copy()
            pull[a] += from_b * difference
            pull[b] -= from_a * difference
            weight[a] += from_b
            weight[b] += from_a
            change += pull / (weight + 1e-30)
    height, width = known.shape
    smooth_m = cv2.resize(cv2.medianBlur(fill_holes(change, counted), 5), None, fx=2, fy=2)[:height, :width]
    agrees = np.abs(smooth_m - change_m) * focal_baseline < _OUTLIER_PX * np.square(still.depth_m)
    agrees &= known & counted.any()
    return dataclasses.replace(end, depth_m=np.where(agrees, still.depth_m + smooth_m, np.nan))
