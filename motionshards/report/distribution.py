"""A quality score's distribution over any number of samples."""

from typing import Any

import numpy as np

from motionshards.schema.scores import SCORES
from motionshards.statistics.sketch import Sketch

QUANTILES = {"min": 0, "p5": 0.05, "median": 0.5, "p95": 0.95, "max": 1}
_BINS = 20
_PENDING_VALUES = 1024


class Distribution:
    def __init__(self, score: str) -> None:
        self._score, self._unknown = SCORES[score], 0
        self._known, self._flagged = Sketch(), Sketch()
        self._pending: list[tuple[float, bool]] = []

    def add(self, value: float | None, flagged: bool = False) -> None:
        if value is None:
            self._unknown += 1
            return
        # To three significant figures there are few distinct values, so the histogram's counts stay exact.
        self._pending.append((float(f"{value:.3g}"), flagged))
        if len(self._pending) == _PENDING_VALUES:
            self._absorb()

    def _absorb(self) -> None:
        values, flagged = np.reshape(self._pending, (-1, 2)).T
        self._known.add(values)
        self._flagged.add(values[flagged > 0])
        self._pending = []

    def _quantile(self, share: float) -> float | None:
        return float(f"{self._known.quantiles(share):.4g}") if self._known.count else None

    def _histogram(self) -> dict[str, list[Any]]:
        """Equal bins from zero. The last also holds the outliers, which would squeeze the rest into the first."""
        bulk = min(self._quantile(1) or 1, 2 * (self._quantile(0.95) or np.inf))
        top = 1 if self._score.unit == "share" else max(bulk, self._score.limit or 0)
        edges = np.linspace(0, top, _BINS + 1)

        def binned(sketch: Sketch) -> list[int]:
            return np.histogram(sketch.means.clip(0, top), edges, weights=sketch.sizes)[0].astype(int).tolist()

        return {"edges": edges.round(8).tolist(), "counts": binned(self._known), "flagged": binned(self._flagged)}

    def described(self) -> dict[str, Any]:
        self._absorb()
        return {
            "known": self._known.count,
            "unknown": self._unknown,
            "flagged": self._flagged.count,
            **{name: self._quantile(share) for name, share in QUANTILES.items()},
            "histogram": self._histogram(),
        }
