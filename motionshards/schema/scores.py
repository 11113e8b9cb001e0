"""The table of quality scores. The labeller, the filters, `inspect`, the report and the viewer follow it."""

import dataclasses
import math
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

FRAME_QUALITY = "frame_quality"
"""The key of `meta` that holds each score's value at every frame. `meta["quality"]` is reduced from those."""
FAR_PAST = 3
"""One frame whose error is this many times the limit flags its sample."""


@dataclasses.dataclass(frozen=True)
class Score:
    title: str
    unit: str
    meaning: str
    reduce: Callable[[Sequence[float]], float] = statistics.fmean
    """Makes a sample's value from those of its frames that are known."""
    limit: float | None = None
    """A sample is flagged above it. One in pixels is for a shorter side of 224, and grows with a larger one."""
    low_is_bad: bool = False
    ranks: bool = True
    """Whether it tells a worse sample from a better one."""

    def limit_at(self, size: Sequence[int]) -> float | None:
        if self.limit and self.unit == "px":
            return self.limit * max(1, min(size) / 224)
        return self.limit

    def badness(self, value: float) -> float:
        """Grows as the value gets worse: an error as a share of its limit, or the share that is lost."""
        if self.low_is_bad:
            return 1 - value
        return value / (self.limit or 1)

    def worst_of(self, values: Sequence[float | None]) -> int:
        """The place of the worst value that is known; of several, the first."""
        badness = {place: self.badness(value) for place, value in enumerate(values) if value is not None}
        return max(badness, key=badness.__getitem__)


def _share(title: str, meaning: str, ranks: bool = True) -> Score:
    return Score(title, "share", meaning, low_is_bad=True, ranks=ranks)


def _steady_or_worst(errors: Sequence[float]) -> float:
    """A small error counts if it lasts, and a large one if it is in a single frame.

    The worst frame alone would flag true poses, whose noise reaches two or three times its mean within a clip.
    """
    return max(statistics.fmean(errors), max(errors) / FAR_PAST)


def _error(title: str, unit: str, meaning: str, limit: float) -> Score:
    return Score(title, unit, meaning, _steady_or_worst, limit)


def _count(title: str, meaning: str) -> Score:
    """Of the frames that have a fault. One is enough for a flag."""
    return Score(title, "frames", meaning, sum, 0.5)


SCORES = {
    "valid_flow": _share("Valid flow", "Pixels whose flow is consistent both ways and stays in view."),
    "valid_depth": _share("Valid depth", "Pixels that have a depth.", ranks=False),
    "visible_tracks": _share("Visible tracks", "Track points that are visible."),
    "motion_px": Score("Motion", "px", "How far a pixel moves from one frame to the next, on average.", ranks=False),
    "pose_error_px": _error("Pose error", "px", "How far the image's motion is from what the poses predict.", 1),
    "pose_jump_mm": Score("Pose jump", "mm", "How far a pose leaps out of the camera's path.", max, 100),
    "keypoint_error_px": _error("Keypoint error", "px", "How far the keypoints' tracks are from their joints.", 10),
    "still_scene_flow_mm": Score(
        "Still scene flow", "mm", "Scene flow on the stillest surfaces, which should read zero.", ranks=False
    ),
    "camera_disagreement_mm": _error(
        "Camera disagreement", "mm", "The gap between two cameras' views of one surface, at a clip's first frame.", 7
    ),
    "missing_frames": _count("Missing frames", "How many more frames than usual a DROID recording lacks."),
    "dark_frames": _count("Dark frames", "Frames that are black, or nearly."),
    "frozen_frames": _count("Frozen frames", "Frames in which the camera has stalled for half a second or more."),
    "repeated_frames": _count("Repeated frames", "Frames that repeat the one before, amid motion."),
    "cuts": _count("Cuts", "Frames at which the picture changes to another scene."),
    "lost_object_frames": _count("Lost object", "Frames in which an object moves and has no visible track."),
    # Its limit is just below its value, so that it ranks after any other flag.
    "no_agent": Score("No agent", "yes or no", "Whether no robot or hand was found in the episode.", limit=0.99),
}


def rounded(value: float | None) -> float | None:
    """As a score is stored. JSON has no NaN, so an unknown one is None."""
    if value is None or not math.isfinite(value):
        return None
    return round(float(value), 4)


def with_scores(meta: Mapping[str, Any], scores: Mapping[str, float | None]) -> dict[str, Any]:
    """A sample's meta with `scores` added to its `quality`, and `quality_flags` naming those past their limit."""
    quality, flags = {**meta["quality"], **scores}, []
    for name, score in SCORES.items():
        value, limit = quality.get(name), score.limit_at(meta["size"])
        if value is not None and limit is not None and value > limit:
            flags.append(name)
    return {**meta, "quality": quality, "quality_flags": flags}


def reduced(name: str, by_frame: Iterable[float | None]) -> float | None:
    known = [value for value in by_frame if value is not None]
    if not known:
        return None
    return rounded(SCORES[name].reduce(known))


@dataclasses.dataclass(frozen=True, order=True)
class Weakness:
    """The score that speaks most against a sample. A worse sample compares as greater."""

    flagged: bool = False
    badness: float = 0
    score: str = ""
    value: float = 0


def weakness_of(entry: Mapping[str, Any], among: Iterable[str] = SCORES) -> Weakness:
    """`entry` is one of a manifest's samples, or a sample's `meta`."""
    flags, found = entry.get("quality_flags", ()), []
    for name in among:
        score, value = SCORES[name], entry["quality"].get(name)
        if value is not None and score.ranks:
            found.append(Weakness(name in flags, score.badness(value), name, value))
    return max(found, default=Weakness())
