"""A quality score's distribution over any number of samples."""

import collections
from typing import Any

import numpy as np

from motionshards.schema.scores import SCORES
from motionshards.statistics.quantiles import quantiles

QUANTILES = {"min": 0, "p5": 0.05, "median": 0.5, "p95": 0.95, "max": 1}
_BINS = 20


class Distribution:
    """Values are counted to three significant figures, so memory does not grow with their number."""

    def __init__(self, score: str) -> None:
        self.score, self.unknown = SCORES[score], 0
        self.known: collections.Counter[float] = collections.Counter()
        self.flagged: collections.Counter[float] = collections.Counter()

    def add(self, value: float | None, flagged: bool = False) -> None:
        if value is None:
            self.unknown += 1
            return
        rounded = float(f"{value:.3g}")
        self.known[rounded] += 1
        if flagged:
            self.flagged[rounded] += 1

    def quantile(self, share: float) -> float | None:
        if not self.known:
            return None
        values, counts = zip(*sorted(self.known.items()), strict=True)
        return float(f"{quantiles(values, counts, share):.4g}")

    def histogram(self) -> dict[str, list[Any]]:
        """Equal bins from zero. The last also holds the outliers, which would squeeze the rest into the first."""
        bulk = min(self.quantile(1) or 1, 2 * (self.quantile(0.95) or np.inf))
        top = 1 if self.score.unit == "share" else max(bulk, self.score.limit or 0)
        edges = np.linspace(0, top, _BINS + 1)

        def binned(counts: collections.Counter[float]) -> list[int]:
            return np.histogram(np.clip([*counts], 0, top), edges, weights=[*counts.values()])[0].astype(int).tolist()

        return {"edges": edges.round(8).tolist(), "counts": binned(self.known), "flagged": binned(self.flagged)}

    def described(self) -> dict[str, Any]:
        return {
            "known": self.known.total(),
            "unknown": self.unknown,
            "flagged": self.flagged.total(),
            **{name: self.quantile(share) for name, share in QUANTILES.items()},
            "histogram": self.histogram(),
        }
