"""What a stream takes from its datasets: which samples, and which of their fields."""

import dataclasses
from collections.abc import Collection, Iterable, Sequence

from motionshards.dataset.filters import QualityFilter
from motionshards.dataset.manifest import SampleEntry
from motionshards.dataset.name_lists import NameFilter
from motionshards.dataset.reader import checked_names
from motionshards.errors import UsageError
from motionshards.loaders.arguments import whole_number
from motionshards.loaders.augmenting import NEEDS, Augment
from motionshards.loaders.layouts import pointzero
from motionshards.loaders.layouts.clips import Clips, EpisodeClips
from motionshards.loaders.normalizing import Normalizer
from motionshards.loaders.tracks import TrackChoice
from motionshards.loaders.windows.window import Window
from motionshards.schema.fields import ATTACHMENTS, FIELDS, along

POSE_SOURCES = ("given", "refined", "estimated")


def checked_fields(fields: Iterable[str] | None, found: Sequence[Clips]) -> frozenset[str]:
    known = {*FIELDS, *pointzero.FIELDS, *(name for clips in found for name in clips.table)}
    return frozenset({"meta", *checked_names("field", known - {ATTACHMENTS} if fields is None else fields, known)})


def checked_lengths(timesteps: int | Iterable[int]) -> frozenset[int]:
    several = timesteps if isinstance(timesteps, Iterable) and not isinstance(timesteps, str | bytes) else [timesteps]
    return frozenset(whole_number("timesteps", each, 0) for each in several)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Selection:
    """A stream's arguments, parsed. `Stream` says what each one means."""

    fields: frozenset[str]
    window: Window | None
    names: NameFilter
    quality: QualityFilter
    timesteps: frozenset[int] | None
    poses: Collection[str] | None
    metric: bool | None
    min_track_variance: float
    tracks: TrackChoice
    augment: Augment | None
    normalizer: Normalizer | None
    skip_damaged: bool

    def __post_init__(self) -> None:
        if not self.min_track_variance >= 0:
            raise UsageError(f"min_track_variance must be 0 or more, not {self.min_track_variance}")
        if self.metric not in (None, True, False):
            raise UsageError(f"metric must be True, False or None, not {self.metric!r}")
        for name, value, kind in (("window", self.window, Window), ("augment", self.augment, Augment)):
            if not isinstance(value, kind | None):
                raise UsageError(f"{name} must be a motionshards.loaders.{kind.__name__}, not {value!r}")

    @property
    def filters(self) -> bool:
        """Whether some samples may be left out, which only the manifests can tell."""
        chosen = (self.timesteps, self.poses, self.metric)
        return bool(self.names or self.quality or self.tracks.required) or chosen != (None, None, None)

    def needed_for(self, wanted: Collection[str], clips: Clips) -> frozenset[str]:
        """The fields wanted, and those that it takes to cut, crop and choose among them."""
        if (self.augment or self.tracks) and not isinstance(clips, EpisodeClips):
            raise UsageError(f"{clips} has points but no tracks or camera, so they cannot be cropped or chosen by role")
        fields = set(wanted)
        changes_tracks = self.min_track_variance or self.tracks or self.augment or self.window
        if changes_tracks and not fields.isdisjoint(along("N", clips.table)):
            fields |= {"tracks", "tracks_visible", *self.tracks.required}
            fields |= {"tracks_role"} if self.tracks.counts else set()
        if self.augment:
            fields = fields.union(*(group for group in NEEDS if not fields.isdisjoint(group)))
        return frozenset(fields)

    def why_not(self, entry: SampleEntry) -> str | None:
        """The reason to leave a stored sample out, if there is one."""
        members = entry.get("members", ())
        pose_source = entry.get("pose_source", "given") if "cam_to_world.npy" in members else None
        if not self.names.keeps(entry):
            return "samples that keep or exclude leave out"
        if self.timesteps is not None and entry["frames"] not in self.timesteps:
            return "samples with another number of timesteps"
        if self.poses is not None and pose_source not in self.poses:
            return f"samples whose poses are {pose_source or 'unknown'}"
        if self.metric is not None and entry.get("metric_scale", True) != self.metric:
            return f"samples that are {'not ' if self.metric else ''}in metres"
        for name in self.tracks.required:
            if "tracks.npy" in members and f"{name}.npy" not in members:
                return f"samples of an older release, which stored no {name}"
        return None if self.quality.keeps(entry) else f"samples that fail {self.quality}"
