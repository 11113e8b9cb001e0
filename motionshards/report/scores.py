"""What each quality score means, and its distribution over any number of samples."""

import bisect
import collections
import dataclasses
import itertools
from typing import Any

import numpy as np

MEANINGS = {
    "valid_flow": ("Valid flow", "share", "Pixels whose flow is consistent both ways and stays in view."),
    "valid_depth": ("Valid depth", "share", "Pixels that have a depth."),
    "visible_tracks": ("Visible tracks", "share", "Track points that are visible."),
    "motion_px": ("Motion", "px", "How far a pixel moves from one frame to the next, on average."),
    "pose_error_px": ("Pose error", "px", "How far the image's motion is from what the poses predict."),
    "keypoint_error_px": ("Keypoint error", "px", "How far a keypoint's track strays from its projected joint."),
    "still_scene_flow_mm": ("Still scene flow", "mm", "Scene flow on the stillest surfaces, which should read zero."),
    "camera_disagreement_mm": ("Camera disagreement", "mm", "The gap between two cameras' views of one surface."),
}
"""Each score's title, unit and meaning."""
QUANTILES = {"min": 0, "p5": 0.05, "median": 0.5, "p95": 0.95, "max": 1}
_BINS = 20


@dataclasses.dataclass
class Distribution:
    """Values are counted to three significant figures, so memory does not grow with their number."""

    counts: collections.Counter[float] = dataclasses.field(default_factory=collections.Counter)
    unknown: int = 0
    flagged: int = 0

    def add(self, value: float | None, flagged: bool = False) -> None:
        self.flagged += flagged
        if value is None:
            self.unknown += 1
        else:
            self.counts[float(f"{value:.3g}")] += 1

    def quantile(self, share: float) -> float | None:
        values = sorted(self.counts)
        ranks = list(itertools.accumulate(self.counts[value] for value in values))
        return values[bisect.bisect_left(ranks, share * ranks[-1])] if values else None

    def histogram(self, is_share: bool) -> dict[str, list[Any]]:
        """Equal bins from zero. The last also holds the outliers, which would squeeze the rest into the first."""
        top = 1 if is_share else min(self.quantile(1) or 1, 2 * (self.quantile(0.95) or np.inf))
        values, weights = np.clip(list(self.counts), 0, top), list(self.counts.values())
        counts, edges = np.histogram(values, _BINS, (0, top), weights=weights)
        return {"edges": edges.round(8).tolist(), "counts": counts.astype(int).tolist()}

    def described(self, score: str) -> dict[str, Any]:
        return {
            "known": self.counts.total(),
            "unknown": self.unknown,
            "flagged": self.flagged,
            **{name: self.quantile(share) for name, share in QUANTILES.items()},
            "histogram": self.histogram(MEANINGS[score][1] == "share"),
        }
