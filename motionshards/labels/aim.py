"""Puts queries on the things that move."""

import cv2
import numpy as np

from motionshards.geometry.camera import resize_points
from motionshards.models.tracking.movers import Movers
from motionshards.schema.arrays import Array, Size

_SURE = 0.75
"""The likelihood from which a place is aimed at."""
_ENOUGH = 5e-4
"""A moving thing that fills less of the picture than this, on average, gets fewer queries in proportion."""


def aimed_queries(movers: Movers, count: int, size: Size, rng: np.random.Generator) -> Array:
    """Up to `count` rows of frame, x and y at `size`, well inside moving things; none if nothing moves."""
    inner = np.stack([cv2.erode(likelihood, np.ones((3, 3), np.uint8)) for likelihood in movers.likelihood])
    filled = np.minimum((inner > _SURE).mean(axis=(1, 2)) / _ENOUGH, 1)
    count = round(count * min(1, 3 * filled.mean()))
    if not count:
        return np.empty((0, 3))
    rows, map_size = [], (inner.shape[2], inner.shape[1])
    for t, times in enumerate(rng.multinomial(count, filled / filled.sum())):
        if times:
            sums = np.cumsum(_weights(inner[t], movers.evidence[t]), dtype=float)
            y, x = np.divmod(np.searchsorted(sums, rng.random(times) * sums[-1]), map_size[0])
            xy = resize_points(np.column_stack([x, y]) + rng.uniform(-0.5, 0.5, (times, 2)), map_size, size)
            rows.append(np.column_stack([np.full(times, t), np.clip(xy, 0, np.subtract(size, 1))]))
    return rng.permutation(np.concatenate(rows))


def _weights(likelihood: Array, evidence: Array) -> Array:
    """Highest where a place is surest to move and its motion shows, since a track lasts longest there."""
    sure, side = likelihood > _SURE, max(min(likelihood.shape) // 4, 1)
    odds = np.log((likelihood + 1e-3) / (1.001 - likelihood))
    weights = sure * np.square((odds - 1) * np.square(cv2.blur(likelihood, (5, 5))))
    weights *= cv2.resize(evidence, likelihood.shape[::-1]) + 0.02
    # A large thing gets more queries than a small one, but not in proportion to its area.
    return weights / np.sqrt(cv2.blur(sure.astype(np.float32), (side, side)) + 0.1)
