"""What a stream takes from its datasets."""

import dataclasses
from collections.abc import Iterable

from motionshards.loaders.arguments import whole_number
from motionshards.loaders.layouts import pointzero
from motionshards.loaders.windows.window import Window
from motionshards.schema.errors import UsageError
from motionshards.schema.fields import ATTACHMENTS, FIELDS
from motionshards.shards.filters import TRACK_AXES, QualityFilter
from motionshards.shards.manifest import SampleEntry
from motionshards.shards.reader import checked_names

_USUAL_FIELDS = (*(FIELDS.keys() - {ATTACHMENTS}), *pointzero.FIELDS)


def _lengths(timesteps: int | Iterable[int]) -> frozenset[int]:
    several = timesteps if isinstance(timesteps, Iterable) and not isinstance(timesteps, str | bytes) else [timesteps]
    return frozenset(whole_number("timesteps", each, 0) for each in several)


@dataclasses.dataclass(frozen=True)
class Selection:
    fields: frozenset[str]
    quality: QualityFilter
    timesteps: frozenset[int] | None
    min_track_variance: float
    window: Window | None
    skip_damaged: bool

    @classmethod
    def of(
        cls,
        fields: Iterable[str] | None,
        quality: Iterable[str],
        timesteps: int | Iterable[int] | None,
        min_track_variance: float,
        window: Window | None,
        skip_damaged: bool,
    ) -> "Selection":
        """From a stream's arguments."""
        if not min_track_variance >= 0:
            raise UsageError(f"min_track_variance must be 0 or more, not {min_track_variance}")
        names = checked_names("field", _USUAL_FIELDS if fields is None else fields, (*_USUAL_FIELDS, ATTACHMENTS))
        return cls(
            frozenset(names),
            QualityFilter.parse(quality),
            None if timesteps is None else _lengths(timesteps),
            min_track_variance,
            window,
            skip_damaged,
        )

    @property
    def filters(self) -> bool:
        return bool(self.quality) or self.timesteps is not None

    @property
    def fields_to_read(self) -> frozenset[str]:
        """`fields`, and what it takes to thin out their tracks."""
        thins = self.min_track_variance > 0 and not self.fields.isdisjoint(TRACK_AXES)
        return self.fields | {"tracks", "tracks_visible"} if thins else self.fields

    def why_not(self, entry: SampleEntry) -> str | None:
        """The reason to leave a stored sample out, if there is one."""
        if self.timesteps is not None and entry["frames"] not in self.timesteps:
            return "samples with another number of timesteps"
        return None if self.quality.keeps(entry) else f"samples that fail {self.quality}"
