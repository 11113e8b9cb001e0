"""What the streams need of a layout."""

import abc
import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from motionshards.dataset.manifest import SampleEntry
from motionshards.errors import DatasetError
from motionshards.schema.arrays import Array
from motionshards.schema.fields import FIELDS, Field

Sample = dict[str, Any]


class Fetched(NamedTuple):
    """A sample whose bytes have arrived. Fetching waits on a store and may run in any thread; decoding takes CPU."""

    size: int
    """The bytes that it holds until it is decoded."""
    decode: Callable[[], Sample]

    @classmethod
    def of(cls, sample: Sample) -> "Fetched":
        return cls(sum(getattr(value, "nbytes", 0) for value in sample.values()), lambda: sample)


@dataclasses.dataclass(frozen=True)
class SomeRows:
    """A large field of which only some rows were decoded. It is indexed by the rows' numbers in the whole field."""

    numbers: Array
    values: Array

    def __getitem__(self, number: int) -> Array:
        return self.values[self.numbers.tolist().index(number)]

    def __mul__(self, factor: float) -> "SomeRows":
        return SomeRows(self.numbers, self.values * factor)


class Loss(NamedTuple):
    """Damage that was found at opening, and what skipping it leaves out."""

    error: DatasetError
    reason: str
    amount: int


@dataclasses.dataclass
class Clips(abc.ABC):
    """The stored samples of one component of one dataset, shard by shard."""

    dataset: str
    component: str
    counts: Sequence[int]
    """The samples in each shard."""
    losses: Sequence[Loss] = dataclasses.field(default=(), kw_only=True)
    """The shards that they concern are not in `counts`."""
    table: Mapping[str, Field] = dataclasses.field(default_factory=lambda: FIELDS, kw_only=True)
    """The table of fields, with those that the user's own labellers added to this component."""

    def __str__(self) -> str:
        return f"{self.dataset} ({self.component})"

    @abc.abstractmethod
    def entries(self, shard: int) -> Sequence[SampleEntry]:
        """A record of each sample, with its `frames` and `quality`, and whatever `read` needs."""

    @abc.abstractmethod
    def read(self, shard: int, entry: SampleEntry, fields: Collection[str]) -> Sample:
        """`meta`, and those of `fields` that the sample has."""

    def fetch(self, shard: int, entry: SampleEntry, fields: Collection[str]) -> Fetched:
        """As `read`. A layout that can put off decoding does so here."""
        return Fetched.of(self.read(shard, entry, fields))


@dataclasses.dataclass
class EpisodeClips(Clips):
    """Clips that windows can be cut from: entries add `episode`, `camera`, `first_frame`, `frame_stride`."""

    stored: Collection[str]
    """The fields that some sample has."""
    clip_frames: int | None
    """The most frames in a clip, or None if there is no limit."""

    @abc.abstractmethod
    def read(
        self, shard: int, entry: SampleEntry, fields: Collection[str], images: Collection[int] | None = None
    ) -> Sample:
        """With `images`, `rgb` holds only those frames of the clip, in their stored order."""

    def fetch_rows(self, shard: int, entry: SampleEntry, fields: Collection[str], rows: Mapping[str, Array]) -> Fetched:
        """As `fetch`, when only these increasing rows of each axis are needed. Large fields may come as `SomeRows`."""
        sample = self.read(shard, entry, fields, rows["frame"].tolist())
        size, _ = Fetched.of(sample)
        if "rgb" in sample:
            sample["rgb"] = SomeRows(rows["frame"], sample["rgb"])
        return Fetched(size, lambda: sample)

    @abc.abstractmethod
    def clock(self, entry: SampleEntry) -> int | None:
        """Equal for clips with the same `time`. None if all cameras are known to share their frame numbers."""
