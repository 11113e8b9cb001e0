"""Turns each pixel's odds of being on a thing into a mask whose outline follows the picture's edges."""

import cv2
import numpy as np

from motionshards.models.manipulation.pixels import relax
from motionshards.schema.arrays import Array

Box = tuple[slice, slice]
_EDGE = 11
"""An edge of this strength halves the cost of an outline."""
_COSTS = (0.06 + 1 / (1 + (np.arange(256) / _EDGE) ** 2)).astype(np.float32)


def edge_strength(lab: Array, gain: float = 1) -> Array:
    """(H,W) uint8: how sharply the colour changes around each pixel. In the dark, less is needed.

    A shadow's edge is a ramp, which rises twice as far over twice the distance, so most of that is taken off.
    """
    near, far = (cv2.morphologyEx(lab, cv2.MORPH_GRADIENT, np.ones((side, side), np.uint8)) for side in (3, 5))
    steps = cv2.transform(cv2.addWeighted(near, 1.5, far, -0.55, 0), np.array([[0.7, 1.2, 1.2]]))
    return cv2.divide(steps, cv2.extractChannel(lab, 0) // 2 + 75, scale=140 * gain)


def softly_outlined(odds: Array, edges: Array, stiffness: float) -> Array:
    """(H,W) from 0 to 1. `stiffness` is the log odds that a pixel of outline costs where there is no edge."""
    return relax(odds.astype(np.float32), (stiffness * _COSTS).take(edges), 50)


def outlined(odds: Array, edges: Array, stiffness: float) -> Array:
    return softly_outlined(odds, edges, stiffness) > 0.5


def outlined_roughly(odds: Array, edges: Array, stiffness: float) -> Array:
    """The same at half the size, for large things."""
    height, width = odds.shape
    small_odds, small_edges = (cv2.resize(each, (width // 2, height // 2)) for each in (odds, edges))
    mask = softly_outlined(small_odds, small_edges, stiffness / 2)
    return cv2.resize(mask, (width, height)) > 0.5


def box_around(mask: Array, margin_px: float) -> Box:
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    margin = round(margin_px)
    return slice(max(top - margin, 0), top + height + margin), slice(max(left - margin, 0), left + width + margin)


def signed_distance(mask: Array) -> Array:
    """(H,W) float32: pixels from the outline, positive inside."""
    inner, outer = (cv2.distanceTransform(each.astype(np.uint8), cv2.DIST_L2, 3) for each in (mask, ~mask))
    return np.clip(inner - outer, -999, 999)
