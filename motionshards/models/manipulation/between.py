"""Masks for any frame, from those of the key frames around it and from the frame's own colours."""

import cv2
import numpy as np

from motionshards.geometry.masks import centre, ids_in
from motionshards.models.manipulation import colours, regions
from motionshards.schema.arrays import Array

_RING_PX = 7
_ODDS_STEP = 0.1
"""To which the odds are rounded, so that they fit a byte."""


class ColourTally:
    """Counts the colours on each id and just around it, over the key frames."""

    def __init__(self, rgb: Array) -> None:
        self.palette = colours.palette(np.stack([colours.to_lab(frame) for frame in rgb[:: len(rgb) // 8 + 1]]))
        self._counts: dict[int, Array] = {}

    def add(self, rgb: Array, ids: Array) -> None:
        bins = colours.colour_bins(colours.to_lab(rgb), self.palette)
        for id in ids_in(ids):
            mask = ids == id
            counts = self._counts.setdefault(id, np.zeros((2, colours.BINS), np.float32))
            counts[0] += colours.counts_of(bins[mask])
            counts[1] += colours.counts_of(bins[regions.grown(mask, _RING_PX) & ~mask])

    def odds(self, count: int) -> Array:
        """(count,BINS) int8: for each id from 1, how much commoner each colour is on it than around it."""
        odds = np.zeros((count, colours.BINS), np.int8)
        for id, (on, around) in self._counts.items():
            ratio = colours.log_ratio(colours.shares_of(on), colours.shares_of(around))
            odds[id - 1] = np.rint(np.clip(ratio, -3, 3) / _ODDS_STEP)
        return odds


class Between:
    """Two id images, and the frames between them. `travelling` are the ids that move as a whole."""

    def __init__(self, first: Array, second: Array, palette: Array, odds: Array, travelling: set[int]) -> None:
        self._palette, self._odds = palette, odds
        self._parts = []
        for id in ids_in(np.stack([first, second])):
            masks = first == id, second == id
            travel = np.zeros(2)
            if id in travelling and all(mask.any() for mask in masks):
                travel = centre(masks[1]) - centre(masks[0])
            self._parts.append((id, [cv2.blur(mask.astype(np.float32), (3, 3)) for mask in masks], travel))

    def ids(self, rgb: Array, share: float) -> Array:
        """(H,W) uint8 for the picture `rgb`, which is taken this share of the way from the first to the second."""
        ids = np.zeros(rgb.shape[:2], np.uint8)
        for id, (first, second), travel in self._parts:
            cover = _blended(first, second, travel, share)
            x, y, width, height = cv2.boundingRect((cover > 0.05).view(np.uint8))
            if not width:
                continue
            down, across = np.divide(ids.shape, cover.shape)
            box = np.s_[int(y * down) : int((y + height) * down) + 1, int(x * across) : int((x + width) * across) + 1]
            bins = colours.colour_bins(colours.to_lab(rgb[box]), self._palette)
            by_colour = cv2.blur(self._odds[id - 1].take(bins).astype(np.float32), (3, 3))
            by_place = cv2.resize(cover, ids.shape[::-1])[box]
            ids[box][by_colour * _ODDS_STEP + 6.4 * by_place > 3.2] = id
        return ids


def _blended(first: Array, second: Array, travel: Array, share: float) -> Array:
    if share == 0:
        return first
    if travel.any():
        first, second = regions.shifted(first, share * travel), regions.shifted(second, (share - 1) * travel)
        return cv2.addWeighted(first, 1 - share, second, share, 0)
    # Where only one of the two has the thing, its colours decide.
    weight = 0.25 + 0.5 * share
    return cv2.blur(cv2.addWeighted(first, 1 - weight, second, weight, 0), (5, 5))
