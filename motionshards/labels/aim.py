"""Puts queries on the things that move."""

import cv2
import numpy as np

from motionshards.geometry.camera import resize_points
from motionshards.models.tracking.movers import Movers
from motionshards.schema.arrays import Array, Size

_SURE = 0.6
"""The likelihood from which a place is aimed at."""
_ENOUGH = 3e-4
"""A moving thing that fills less of the picture than this, on average, gets fewer queries in proportion."""


def aimed_queries(movers: Movers, count: int, size: Size, rng: np.random.Generator) -> Array:
    """Up to `count` rows of frame, x and y at `size`, well inside moving things; none if nothing moves."""
    weights = np.stack([_weights(likelihood) for likelihood in movers.likelihood])
    filled = np.minimum(weights.mean(axis=(1, 2), dtype=float) / _ENOUGH, 1)
    count = round(count * min(1, 3 * filled.mean()))
    if not count:
        return np.empty((0, 3))
    rows, map_size = [], (weights.shape[2], weights.shape[1])
    for t, times in enumerate(rng.multinomial(count, filled / filled.sum())):
        if times:
            # A large thing gets more queries than a small one, but not in proportion to its area.
            crowding = cv2.blur(weights[t], (max(min(map_size) // 4, 1),) * 2)
            sums = np.cumsum(weights[t] / np.sqrt(np.maximum(crowding, 0) + 0.05), dtype=float)
            y, x = np.divmod(np.searchsorted(sums, rng.random(times) * sums[-1]), map_size[0])
            xy = resize_points(np.column_stack([x, y]) + rng.uniform(-0.5, 0.5, (times, 2)), map_size, size)
            rows.append(np.column_stack([np.full(times, t), np.clip(xy, 0, np.subtract(size, 1))]))
    return rng.permutation(np.concatenate(rows))


def _weights(likelihood: Array) -> Array:
    inner = cv2.erode(likelihood, np.ones((3, 3), np.uint8))
    return np.square(np.maximum(inner - _SURE, 0) / (1 - _SURE))
