"""What a stream takes from its datasets: which samples, and which of their fields."""

import dataclasses
from collections.abc import Collection

from motionshards.dataset.clips import Clips
from motionshards.dataset.filters import SampleFilter
from motionshards.errors import UsageError
from motionshards.loaders.augmenting import Augment
from motionshards.loaders.normalizing import Normalizer
from motionshards.loaders.tracks import TrackChoice
from motionshards.loaders.windows.window import Window
from motionshards.samples.framing import check_framing
from motionshards.schema.fields import TRACKS, VISIBLE, along


@dataclasses.dataclass(frozen=True, kw_only=True)
class Selection:
    """A stream's arguments, parsed. `Stream` says what each one means."""

    fields: frozenset[str]
    window: Window | None
    samples: SampleFilter
    min_track_variance: float
    tracks: TrackChoice
    augment: Augment | None
    normalizer: Normalizer | None
    skip_damaged: bool

    def __post_init__(self) -> None:
        if not self.min_track_variance >= 0:
            raise UsageError(f"min_track_variance must be 0 or more, not {self.min_track_variance}")
        for name, value, kind in (("window", self.window, Window), ("augment", self.augment, Augment)):
            if not isinstance(value, kind | None):
                raise UsageError(f"{name} must be a motionshards.loaders.{kind.__name__}, not {value!r}")

    def needed_for(self, wanted: Collection[str], clips: Clips) -> frozenset[str]:
        """The fields wanted, and those that it takes to crop and choose among them."""
        if (self.augment or self.tracks) and not clips.stored:
            raise UsageError(f"{clips} has points but no tracks or camera, so they cannot be cropped or chosen by role")
        fields = set(wanted)
        changes_tracks = self.min_track_variance or self.tracks or self.augment or self.window
        if changes_tracks and not fields.isdisjoint(along("N", clips.table)):
            fields |= {TRACKS, VISIBLE, *self.tracks.required}
            if self.tracks.counts:
                fields.add("tracks_role")
        if self.augment:
            check_framing({name: clips.table[name] for name in clips.stored if name in fields}, False, str(clips))
            # A mask is cropped together with the pixels that it tells of, so either one needs the other.
            for name, field in clips.table.items():
                pair = {name, field.holds_where}
                if field.holds_where and field.kind != "world_points" and not fields.isdisjoint(pair):
                    fields |= {name, field.holds_where}
        return frozenset(fields)
