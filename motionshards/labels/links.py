"""Queries on a frame that two clips share. They depend on that frame alone, so each clip finds the same ones."""

import cv2
import numpy as np

from motionshards.schema.arrays import Array

_IDS_A_FRAME = 65_536
_CANDIDATES = 8


def link_points(rgb: Array, count: int, rng: np.random.Generator) -> Array:
    """(count,2), spread over the picture. Each is the most textured of a few random places, so that it lasts."""
    height, width = rgb.shape[:2]
    texture = cv2.cornerMinEigenVal(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), 7)
    # Steps of these lengths, from Roberts' R2 sequence, cover a square more evenly than random points do.
    even = (rng.random(2) + np.arange(count)[:, None, None] * (0.7548776662, 0.5698402910)) % 1
    # An arm sweeps the middle of the picture most, so the rim gets more than its share.
    around = 0.5 - 0.45 * np.cos(np.pi * even) + rng.uniform(-0.03, 0.03, (count, _CANDIDATES, 2))
    candidates = around * (width - 1, height - 1)
    x, y = np.rint(candidates).astype(int).transpose(2, 0, 1)
    return candidates[np.arange(count), texture[y, x].argmax(axis=1)]


def link_ids(frame_index: int, count: int) -> Array:
    """(count,) int64, for the links on that frame of the source."""
    return frame_index * _IDS_A_FRAME + np.arange(count, dtype=np.int64)
