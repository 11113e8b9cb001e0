"""Turns each pixel's odds of being on a thing into a mask whose outline follows the picture's edges."""

import cv2
import numpy as np

from motionshards.models.manipulation import regions
from motionshards.models.manipulation.colours import colour_bins, log_ratio, palette, shares, to_lab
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
    cover, likely = np.zeros(odds.shape, np.float32), cv2.blur(odds.astype(np.float32), (3, 3)) > 0.1
    if likely.any():
        box = box_around(likely, 4)
        cover[box] = relax(odds[box].astype(np.float32), (stiffness * _COSTS).take(edges[box]), 32)
    return cover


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


def pointed_out(rgb: Array, points: Array, box: Array | None) -> Array:
    """(H,W) bool: the thing in a box (x0, y0, x1, y1), or else around some points (P,2), by its colours."""
    lab = to_lab(rgb)
    bins = colour_bins(lab, palette(lab[None]))
    core, limit = np.zeros((2, *bins.shape), np.uint8)
    for point in np.rint(points).astype(int).tolist():
        cv2.circle(core, point, 2, 1, cv2.FILLED)
        cv2.circle(limit, point, min(bins.shape) // 4, 1, cv2.FILLED)
    if box is not None:
        corners = box.reshape(2, 2)
        middle = (corners + corners.mean(axis=0)) / 2
        limit[:] = 0
        for image, (first, second) in (core, middle), (limit, corners):
            cv2.rectangle(image, np.rint(first).astype(int), np.rint(second).astype(int), 1, cv2.FILLED)
    inside, mask = limit > 0, core > 0
    around = shares(bins[regions.grown(inside, 8) & ~inside])
    for _ in range(2):
        by_colour = np.clip(log_ratio(shares(bins[mask]), around), -2, 2).take(bins)
        odds = np.where(inside, 0.5 * by_colour + core, -4)
        mask = regions.touching(outlined(odds, edge_strength(lab), 2) | (core > 0), core > 0)
    return regions.filled(mask)
