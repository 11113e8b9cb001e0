"""The filters that loaders and exports share: on quality scores, and on how much a track moves."""

import dataclasses
import operator
import re
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from motionshards.errors import UsageError
from motionshards.geometry.tracks import track_variance
from motionshards.schema.arrays import Array
from motionshards.schema.fields import along, fields_of

SCORES = (
    *("valid_flow", "valid_depth", "visible_tracks", "motion_px"),
    *("pose_error_px", "keypoint_error_px", "still_scene_flow_mm", "camera_disagreement_mm", "missing_frames"),
)

_QUERY_KINDS = ("keypoints", "grid", "random", "given", "link")
"""In the order in which a sample holds them."""
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_CONDITION = re.compile(r"\s*(\w+)\s*([<>]=?)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(\s+or unknown)?\s*")


@dataclasses.dataclass(frozen=True)
class Condition:
    score: str
    comparison: str
    limit: float
    or_unknown: bool

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _CONDITION.fullmatch(text)
        if not match:
            raise UsageError(
                f"{text!r} is not a quality condition; write a score, one of < <= > >=, and a number, "
                "as in 'valid_flow>=0.8' or 'pose_error_px<2 or unknown'"
            )
        if match[1] not in SCORES:
            raise UsageError(f"{text!r}: there is no score {match[1]}; choose from: {', '.join(SCORES)}")
        return cls(match[1], match[2], float(match[3]), bool(match[4]))

    def holds(self, quality: Mapping[str, float | None]) -> bool:
        value = quality.get(self.score)
        return self.or_unknown if value is None else _COMPARISONS[self.comparison](value, self.limit)

    def __str__(self) -> str:
        return f"{self.score}{self.comparison}{self.limit:g}{' or unknown' if self.or_unknown else ''}"


@dataclasses.dataclass(frozen=True)
class QualityFilter:
    """Conditions that must all hold. An unknown or absent score fails, unless `or unknown` follows."""

    conditions: tuple[Condition, ...] = ()

    @classmethod
    def parse(cls, texts: Iterable[str]) -> Self:
        return cls(tuple(map(Condition.parse, [texts] if isinstance(texts, str) else texts)))

    def keeps(self, entry: Mapping[str, Any]) -> bool:
        """`entry` is one of a manifest's samples, or a sample's `meta`."""
        return all(condition.holds(entry["quality"]) for condition in self.conditions)

    def __bool__(self) -> bool:
        return bool(self.conditions)

    def __str__(self) -> str:
        return ", ".join(map(str, self.conditions))


def drop_still_tracks(sample: Mapping[str, Any], min_variance: float) -> dict[str, Any]:
    """The sample without the random tracks whose variance (px², x plus y) is below `min_variance`.

    It needs `meta`, `tracks` and `tracks_visible`. Keypoint, grid and given queries always stay.
    """
    if min_variance <= 0 or "tracks" not in sample:
        return dict(sample)
    counts = sample["meta"]["query_counts"]
    first = counts["keypoints"] + counts["grid"]
    random = slice(first, first + counts["random"])
    keep = np.ones(sample["tracks"].shape[1], bool)
    keep[random] = track_variance(sample["tracks"], sample["tracks_visible"])[random] >= min_variance
    return take_tracks(sample, np.flatnonzero(keep))


def take_tracks(sample: Mapping[str, Any], chosen: Array) -> dict[str, Any]:
    """The sample with only these tracks, whose numbers never decrease, and with `meta` counting them anew."""
    meta = dict(sample["meta"])
    if counts := meta.get("query_counts"):
        kinds = sorted(counts, key=_QUERY_KINDS.index)
        ends = np.cumsum([counts[kind] for kind in kinds])
        kind_of = ends.searchsorted(chosen, "right")
        meta["query_counts"] = {kind: int((kind_of == place).sum()) for place, kind in enumerate(kinds)}
        if "query_index" in meta:
            given = kinds.index("given")
            places = chosen[kind_of == given] - (ends[given] - counts["given"])
            meta["query_index"] = [meta["query_index"][place] for place in places]
    axes = along("N", fields_of(meta))
    return {**sample, **{name: sample[name].take(chosen, axes[name]) for name in axes if name in sample}, "meta": meta}
