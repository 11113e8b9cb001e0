"""One camera of a stored episode. Its clips are read on demand, and joined in one world."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from motionshards.dataset.clips import Fetched, Rows
from motionshards.dataset.manifest import SampleEntry
from motionshards.dataset.members import field_of
from motionshards.dataset.reader import checked_fields
from motionshards.errors import UsageError
from motionshards.geometry.worlds import Similarity, chain_worlds
from motionshards.samples.frames import adds_up, take_frames
from motionshards.samples.joining import join
from motionshards.samples.sample import Sample
from motionshards.samples.tracks import drop_still_tracks
from motionshards.samples.worlds import moved, without_world
from motionshards.schema.arrays import Array
from motionshards.schema.fields import CAMERA_POSE, FLOW, FLOW_VALID, IN_A_WORLD, LINKS, TRACKS, VISIBLE, along
from motionshards.storage.threads import read_ahead

STAND_IN_S = 0.1
"""A frame may stand for a moment that is this far away, or one step of its camera if that is more."""


def nearest(clock_s: Array, time_s: Array) -> Array:
    """For each time, the place of the nearest one in the increasing `clock_s`."""
    return np.searchsorted((clock_s[1:] + clock_s[:-1]) / 2, time_s)


@dataclasses.dataclass(frozen=True, slots=True)
class StoredClip:
    """A sample's place, and the little that its manifest says of it."""

    clips: Any
    """The `Clips` of its component."""
    shard: int
    number: int
    frame_index: range
    fields: frozenset[str]
    metric: bool
    """Whether its lengths are metres."""
    has_own_world: bool
    """Whether its poses were estimated from this clip alone."""
    clock: int | None
    """Equal for clips with the same `time`. None where all cameras are known to share their frame numbers."""

    @property
    def entry(self) -> SampleEntry:
        return self.clips.entry(self.shard, self.number)

    def fetch(self, fields: Collection[str], rows: Rows | None = None) -> Fetched:
        return self.clips.fetch(self.shard, self.entry, fields, rows)

    def read(self, *fields: str) -> Sample:
        """`meta`, and those of `fields` that were stored, in the clip's own world."""
        return self.fetch(fields).decode()

    def images(self) -> list[tuple[str, bytes]]:
        """Each frame's extension and bytes as stored, so that it is not compressed twice."""
        members = self.clips.members(self.shard, self.entry, ["rgb"])
        return [("png" if name.endswith(".png") else "jpg", data) for name, data in members if field_of(name) == "rgb"]

    def image(self, t: int) -> Array:
        """One frame, (H,W,3) RGB."""
        return self.fetch(["rgb"], {"frame": np.array([t])}).decode()["rgb"][0]


@dataclasses.dataclass(eq=False)
class Camera:
    """Frames go by their numbers in the source. A frame that two clips share is the later one's, as is its motion."""

    name: str
    clips: list[StoredClip]
    """In order. There are gaps where a filter left clips out."""

    @property
    def fields(self) -> frozenset[str]:
        """The fields that any of its clips has."""
        return frozenset().union(*{clip.fields for clip in self.clips})

    @property
    def stride(self) -> int:
        return self.clips[0].frame_index.step

    @functools.cached_property
    def spans(self) -> Array:
        """(C,2): the first and the last frame of each clip."""
        return np.array([(clip.frame_index[0], clip.frame_index[-1]) for clip in self.clips])

    def own_frames(self, number: int) -> range:
        """The frames of a clip, without a last one that the next clip shares."""
        frames = self.clips[number].frame_index
        is_shared = number + 1 < len(self.clips) and self.clips[number + 1].frame_index[0] == frames[-1]
        return frames[:-1] if is_shared else frames

    @functools.cached_property
    def frame_index(self) -> Array:
        """(F,) every frame, once."""
        return np.concatenate([self.own_frames(number) for number in range(len(self.clips))])

    @functools.cached_property
    def time(self) -> Array:
        """(F,) the seconds of those frames."""
        times = read_ahead(lambda clip: clip.read("time")["time"], self.clips)
        return np.concatenate([time_s[: len(self.own_frames(number))] for number, time_s in enumerate(times)])

    @functools.cached_property
    def step_s(self) -> float:
        """The mean time from one frame to the next, without the gaps. NaN if the rate is unknown."""
        steps_s = np.diff(self.time)
        return float(steps_s[~(steps_s > 1.6 * np.median(steps_s))].mean())

    def frames_at(self, time_s: Array) -> Array:
        """The frame nearest to each time; -1 in a long gap, and from half a step before the first or after the last."""
        places = nearest(self.time, time_s)
        is_within = (self.time[0] <= time_s) & (time_s <= self.time[-1])
        reach_s = np.where(is_within, max(1.25 * self.step_s, STAND_IN_S), self.step_s / 2)
        return np.where(np.abs(self.time[places] - time_s) <= reach_s, self.frame_index[places], -1)

    def place(self, frame: int) -> tuple[int, int]:
        """The number of a frame's clip, and the frame's row in that clip."""
        number = int(self.spans[:, 0].searchsorted(frame, "right")) - 1
        return number, self.clips[number].frame_index.index(int(frame))

    @functools.cached_property
    def _worlds(self) -> list[tuple[int, Similarity | None]]:
        def ends(clip: StoredClip) -> Sample:
            return clip.read(CAMERA_POSE) if clip.has_own_world else {"meta": {}}

        return _place_worlds(self.clips, read_ahead(ends, self.clips))

    def read_clip(self, number: int, *fields: str) -> Sample:
        """One clip, in the first one's world. `meta["world"]` goes up by one at each clip that cannot be joined."""
        sample, (world, similarity) = self.clips[number].read(*fields), self._worlds[number]
        sample["meta"]["world"] = world
        return moved(sample, similarity) if similarity else sample

    def frames(
        self, *fields: str, at: Array | None = None, prepare: Callable[[Sample], Sample] = dict
    ) -> Iterator[tuple[Sample, int]]:
        """Every frame, or those `at`, as its clip from `read_clip` and its row in that. `prepare` changes each clip."""
        return self._each(at, lambda number: prepare(self.read_clip(number, *fields)))

    def images(self, at: Array | None = None) -> Iterator[tuple[str, bytes]]:
        """The extension and the stored bytes of every frame, or of those `at`."""
        return (images[t] for images, t in self._each(at, lambda number: self.clips[number].images()))

    def _each(self, at: Array | None, read: Callable[[int], Any]) -> Iterator[tuple[Any, int]]:
        places = map(self.place, self.frame_index if at is None else at)
        for number, own in itertools.groupby(places, lambda place: place[0]):
            clip = read(number)
            yield from ((clip, t) for _, t in own)

    def read(self, fields: Iterable[str] | None = None, frames: Iterable[int] | None = None) -> Sample:
        """One sample of the whole episode or of some of its frames, in the world of the first of them.

        Args:
            fields: The fields to read; by default all but `attachments`.
            frames: Some of `frame_index`, in order; by default all of them.
        """
        wanted = checked_fields(fields, self.clips[0].clips.table)
        chosen = self.frame_index if frames is None else np.array(list(frames))
        if not len(chosen) or not np.isin(chosen, self.frame_index).all() or (np.diff(chosen) < 0).any():
            raise UsageError(f"frames must be some of the frame_index of the camera {self.name}, in order")
        sample = self.fetch(wanted, chosen, every_track=True).decode()
        return {name: value for name, value in sample.items() if name in wanted}

    def fetch(
        self, fields: Collection[str], frames: Array, every_track: bool = False, min_track_variance: float = 0
    ) -> Fetched:
        """As `read`, but it may give other fields too. Across clips it keeps only linked tracks, or `every_track`."""
        first = self.place(frames[0])[0]
        clips = self.clips[first : max(first, int(self.spans[:, 1].searchsorted(frames[-1]))) + 1]
        if any(a.frame_index[-1] != b.frame_index[0] for a, b in itertools.pairwise(clips)):
            raise UsageError(f"a clip of the camera {self.name} is left out between {frames[0]} and {frames[-1]}")
        rows = (frames - clips[0].frame_index[0]) // self.stride
        steps = [len(clip.frame_index) - 1 for clip in clips]
        fields = _needed_for(fields, clips, skips=bool((np.diff(rows) > 1).any()))
        fetched = [clip.fetch(fields, own) for clip, own in zip(clips, _rows_of_clips(rows, steps), strict=True)]

        def decode() -> Sample:
            samples = [drop_still_tracks(each.decode(), min_track_variance) for each in fetched]
            for number, (world, similarity) in enumerate(_place_worlds(clips, samples)):
                if world:
                    samples[number] = without_world(samples[number], clips[0].metric and clips[number].metric)
                elif similarity:
                    samples[number] = moved(samples[number], similarity)
            return take_frames(join(samples, steps, every_track), rows)

        return Fetched(sum(each.size for each in fetched), decode)


def _needed_for(wanted: Collection[str], clips: Sequence[StoredClip], skips: bool) -> set[str]:
    """The fields wanted, and those that it takes to join and cut them."""
    table, fields = clips[0].clips.table, set(wanted)
    rows = {name: table[name] for name in wanted if name in table}
    pairs = [name for name, field in rows.items() if field.axis == "pair" and name in clips[0].fields]
    if skips and pairs:
        if stuck := [name for name in pairs if not adds_up(name, rows[name])]:
            raise UsageError(f"{stuck[0]} holds only from one stored frame to the next; pass fields without it")
        fields |= {FLOW, FLOW_VALID, CAMERA_POSE}
    if along("N", rows):
        fields |= {TRACKS, VISIBLE, LINKS}
    if len(clips) > 1 and any(field.kind in IN_A_WORLD for field in rows.values()):
        fields.add(CAMERA_POSE)
    return fields


def _rows_of_clips(rows: Array, steps: Sequence[int]) -> Iterator[Rows]:
    """Of each clip, the frames that are among `rows`, and the pairs between the first and the last of `rows`."""
    distinct, starts = np.unique(rows), np.cumsum([0, *steps])
    owners = starts[:-1].searchsorted(distinct, "right") - 1
    for number, (start, end) in enumerate(itertools.pairwise(starts)):
        pairs = np.arange(max(rows[0], start), min(rows[-1], end))
        yield {"frame": distinct[owners == number] - start, "pair": pairs - start}


def _place_worlds(clips: Sequence[StoredClip], samples: Iterable[Sample]) -> list[tuple[int, Similarity | None]]:
    """Each clip's world, numbered from 0, and what takes the clip into it, if it is not there already."""
    if len(clips) == 1 or not any(clip.has_own_world for clip in clips):
        return [(0, None)] * len(clips)
    poses, landmarks = [], []
    for number, sample in enumerate(samples):
        ends = sample.get(CAMERA_POSE, np.full((1, 4, 4), np.nan))[[0, -1]]
        if number and clips[number - 1].frame_index[-1] != clips[number].frame_index[0]:
            ends[0] = np.nan
        poses.append(ends)
        landmarks.append(sample["meta"].get("pose_landmarks"))
    places: list[tuple[int, Similarity | None]] = []
    while (done := len(places)) < len(clips):
        world = places[-1][0] + 1 if places else 0
        places += [(world, each) for each in chain_worlds(poses[done:], landmarks[done:]) if each]
    return places
