"""Moments, extremes and quantiles of a stream of values, in memory that does not grow with the stream."""

import math
from typing import Any

import numpy as np

from motionshards.schema.arrays import Array
from motionshards.statistics.sketch import Sketch

QUANTILES = {"q01": 0.01, "q99": 0.99}
_PENDING_VALUES = 2**18


def _described(sketch: Sketch) -> dict[str, float | None]:
    if not sketch.count:
        return dict.fromkeys(("mean", "std", "min", "max", *QUANTILES))
    # Rounding must not give a constant a tiny spread, which normalising would blow up.
    varies = sketch.low < sketch.high
    return {
        "mean": sketch.mean if varies else sketch.low,
        "std": math.sqrt(sketch.squares / sketch.count) if varies else 0.0,
        "min": sketch.low,
        "max": sketch.high,
        **{name: float(sketch.quantiles(share)) for name, share in QUANTILES.items()},
    }


class RunningStatistics:
    """Statistics of each element of rows that all have one `shape`. NaN and infinite values are passed over.

    The quantiles are exact while the rows hold fewer than 262,144 numbers, and close estimates after that.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape, self.count = shape or (1,), 0
        self._elements = [Sketch() for _ in range(math.prod(self.shape))]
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
        each = [_described(element) for element in self._elements]
        lists = {name: np.array([one[name] for one in each], object).reshape(self.shape).tolist() for name in each[0]}
        return lists | {"count": self.count}
