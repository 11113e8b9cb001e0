"""The one filter that chooses samples for the loaders, exports, statistics and pages, from their manifests."""

import dataclasses
import operator
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Self

from motionshards.arguments import checked_names, whole_number
from motionshards.dataset.members import fields_stored
from motionshards.dataset.name_lists import NameFilter, Names
from motionshards.errors import UsageError
from motionshards.schema.fields import CAMERA_POSE, TRACKS
from motionshards.schema.scores import SCORES

POSE_SOURCES = ("given", "calibrated", "refined", "estimated")
_FOUND = {"agent": "agent_found", "object": "moved_objects"}
"""The key of a manifest's entry that says whether each was found."""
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


@dataclasses.dataclass(frozen=True, kw_only=True)
class SampleFilter:
    names: NameFilter = dataclasses.field(default_factory=NameFilter)
    quality: tuple[Condition, ...] = ()
    """All must hold. An unknown or absent score fails, unless `or unknown` follows."""
    timesteps: Collection[int] | None = None
    poses: Collection[str] | None = None
    metric: bool | None = None
    found: Collection[str] = ()
    """Which of `agent` and `object` must have been found in a sample's camera."""
    needs: tuple[str, ...] = ()
    """The fields that a sample must have."""
    tracks_need: tuple[str, ...] = ()
    """The fields that a sample must have if it has tracks."""

    @classmethod
    def of(
        cls,
        *,
        keep: Names | None = None,
        exclude: Names | None = None,
        quality: Iterable[str] = (),
        timesteps: int | Iterable[int] | None = None,
        poses: Iterable[str] | None = None,
        metric: bool | None = None,
        found: Iterable[str] = (),
        tracks_need: Iterable[str] = (),
    ) -> Self:
        """From a user's arguments.

        Args:
            keep: Reads only these samples and episodes: a list of keys and ids, or a text file with one on each line.
            exclude: Leaves these samples and episodes out. It takes the same forms as `keep`.
            quality: Conditions on the scores that must all hold, such as `valid_flow>=0.8`.
            timesteps: Reads only stored samples with this many frames, or with any of several numbers.
            poses: Reads only samples whose poses are `given`, `calibrated`, `refined` or `estimated`, or any of a list.
            metric: True leaves out samples whose lengths are not in metres, and False keeps only those.
            found: Reads only cameras in whose episode the `agent` was found, or a moved `object`, or all of a list.
        """
        if metric not in (None, True, False):
            raise UsageError(f"metric must be True, False or None, not {metric!r}")
        return cls(
            names=NameFilter.of(keep, exclude),
            quality=tuple(map(Condition.parse, _several(quality))),
            timesteps=None if timesteps is None else {whole_number("timesteps", n, 0) for n in _several(timesteps)},
            poses=None if poses is None else checked_names("source of poses", poses, POSE_SOURCES),
            metric=metric,
            found=tuple(sorted(checked_names("thing to be found", found, _FOUND))),
            tracks_need=tuple(tracks_need),
        )

    def __bool__(self) -> bool:
        """Whether some samples may be left out."""
        return self != SampleFilter()

    def why_not(self, entry: Mapping[str, Any]) -> str | None:
        """For one of a manifest's samples that is left out, words such as "samples without depth"."""
        if not self.names.keeps(entry):
            return "samples that keep or exclude leave out"
        if self.timesteps is not None and entry["frames"] not in self.timesteps:
            return "samples with another number of timesteps"
        stored = fields_stored(entry)
        pose_source = entry.get("pose_source", "given") if CAMERA_POSE in stored else None
        if self.poses is not None and pose_source not in self.poses:
            return f"samples whose poses are {pose_source or 'unknown'}"
        needs = self.needs + self.tracks_need if TRACKS in stored else self.needs
        if missing := [name for name in needs if name not in stored]:
            return f"samples without {', '.join(missing)}"
        if self.metric is not None and entry.get("metric_scale", True) != self.metric:
            return f"samples that are {'not ' if self.metric else ''}in metres"
        for thing in self.found:
            if not entry.get(_FOUND[thing]):
                return f"samples in which no {thing} was found"
        if not all(condition.holds(entry["quality"]) for condition in self.quality):
            return f"samples that fail {', '.join(map(str, self.quality))}"
        return None


def _several(value: Any) -> Iterable[Any]:
    return value if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]
