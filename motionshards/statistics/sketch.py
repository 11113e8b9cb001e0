"""The distribution of a stream of numbers, in memory that does not grow with the stream."""

import math

import numpy as np
from numpy.typing import ArrayLike

from motionshards.schema.arrays import Array

_GROUPS = 8192
_EDGES = (1 - np.cos(np.linspace(0, np.pi, _GROUPS, endpoint=False))) / 2
"""The share of all values that lies below each group. Groups are smallest at both ends, where the quantiles are."""


class Sketch:
    """The `means` and `sizes` of groups of neighbours in sorted order (a t-digest).

    While there are few distinct values, each is a group of its own.
    """

    def __init__(self) -> None:
        self.count, self.mean, self.squares = 0, 0.0, 0.0
        self.low, self.high = math.inf, -math.inf
        self.means: Array = np.empty(0)
        self.sizes: Array = np.empty(0)

    def add(self, values: Array, exact: bool = False) -> None:
        """Passes over NaN and infinite values. With `exact`, no different values are grouped, however many come."""
        values = values[np.isfinite(values)]
        if not len(values):
            return
        means, sizes = np.unique(values, return_counts=True)
        means, values = means.astype(float), values.astype(float)
        mean, total = float(values.mean()), self.count + len(values)
        step = mean - self.mean
        self.squares += float(values.var()) * len(values) + step**2 * self.count * len(values) / total
        self.count, self.mean = total, self.mean + step * len(values) / total
        self.low, self.high = min(self.low, float(means[0])), max(self.high, float(means[-1]))
        if not exact:
            means, sizes = _grouped(means, sizes)
        self.means, places = np.unique(np.concatenate([self.means, means]), return_inverse=True)
        self.sizes = np.bincount(places, np.concatenate([self.sizes, sizes]))
        if not exact:
            self.means, self.sizes = _grouped(self.means, self.sizes)

    def quantiles(self, shares: ArrayLike) -> Array:
        """As `np.quantile` of all that was added, which must not be nothing."""
        ends = np.cumsum(self.sizes)
        ranks = np.column_stack([ends - self.sizes, ends - 1]).ravel()
        values = np.repeat(self.means, 2).clip(self.low, self.high)
        values[[0, -1]] = self.low, self.high
        return np.interp(np.multiply(shares, self.count - 1), ranks, values)


def _grouped(means: Array, sizes: Array) -> tuple[Array, Array]:
    if len(means) <= _GROUPS:
        return means, sizes
    ends = np.cumsum(sizes)
    starts = np.unique(ends.searchsorted(_EDGES * ends[-1], "right"))
    merged = np.add.reduceat(sizes, starts)
    return np.add.reduceat(means * sizes, starts) / merged, merged
