"""Moments, extremes and quantiles of a stream of values, in memory that does not grow with the stream."""

import math
from typing import Any

import numpy as np

from motionshards.schema.arrays import Array
from motionshards.statistics.quantiles import quantiles

QUANTILES = {"q01": 0.01, "q99": 0.99}
_GROUPS = 8192
_EDGES = (1 - np.cos(np.linspace(0, np.pi, _GROUPS, endpoint=False))) / 2
"""The share of all values that lies below each group. Groups are smallest at both ends, where the quantiles are."""
_PENDING_VALUES = 2**18


class _Element:
    """One element's values, as the means and sizes of groups of neighbours in sorted order (a t-digest)."""

    def __init__(self) -> None:
        self.count, self.mean, self.squares = 0, 0.0, 0.0
        self.low, self.high = math.inf, -math.inf
        self.means, self.sizes = np.empty(0), np.empty(0)

    def add(self, values: Array, exact: bool) -> None:
        values = np.sort(values[np.isfinite(values)]).astype(float)
        if not len(values):
            return
        mean, total = float(values.mean()), self.count + len(values)
        step = mean - self.mean
        self.squares += float(values.var()) * len(values) + step**2 * self.count * len(values) / total
        self.count, self.mean = total, self.mean + step * len(values) / total
        self.low, self.high = min(self.low, float(values[0])), max(self.high, float(values[-1]))
        means, sizes = (values, np.ones(len(values))) if exact else _grouped(values, np.ones(len(values)))
        means, sizes = np.concatenate([self.means, means]), np.concatenate([self.sizes, sizes])
        order = means.argsort(kind="stable")
        self.means, self.sizes = (means[order], sizes[order]) if exact else _grouped(means[order], sizes[order])

    def described(self) -> dict[str, float | None]:
        if not self.count:
            return dict.fromkeys(("mean", "std", "min", "max", *QUANTILES))
        found = quantiles(self.means, self.sizes, list(QUANTILES.values()))
        return {
            "mean": self.mean if self.low < self.high else self.low,
            # Rounding must not give a constant a tiny spread, which normalising would blow up.
            "std": math.sqrt(self.squares / self.count) if self.low < self.high else 0.0,
            "min": self.low,
            "max": self.high,
            **dict(zip(QUANTILES, found.clip(self.low, self.high).tolist(), strict=True)),
        }


def _grouped(means: Array, sizes: Array) -> tuple[Array, Array]:
    ends = np.cumsum(sizes)
    starts = np.unique(ends.searchsorted(_EDGES * ends[-1], "right"))
    merged = np.add.reduceat(sizes, starts)
    return np.add.reduceat(means * sizes, starts) / merged, merged


class RunningStatistics:
    """Statistics of each element of rows that all have one `shape`. NaN and infinite values are passed over.

    The quantiles are exact while the rows hold fewer than 262,144 numbers, and close estimates after that.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape, self.count = shape or (1,), 0
        self._elements = [_Element() for _ in range(math.prod(self.shape))]
        self._pending: list[Array] = []
        self._pending_values = 0

    def add(self, rows: Array) -> None:
        """`rows` is (n, *shape)."""
        rows = rows.reshape(len(rows), len(self._elements))
        self.count += len(rows)
        self._pending.append(rows)
        self._pending_values += rows.size
        if self._pending_values >= max(_PENDING_VALUES, 256 * len(self._elements)):
            self._absorb(exact=False)

    def _absorb(self, exact: bool) -> None:
        if self._pending:
            for element, values in zip(self._elements, np.concatenate(self._pending).T, strict=True):
                element.add(values, exact)
        self._pending, self._pending_values = [], 0

    def described(self) -> dict[str, Any]:
        """`count` of rows; and nested lists in the rows' shape, with None for an element that was never finite."""
        self._absorb(exact=True)
        each = [element.described() for element in self._elements]
        lists = {name: np.array([one[name] for one in each], object).reshape(self.shape).tolist() for name in each[0]}
        return lists | {"count": self.count}
