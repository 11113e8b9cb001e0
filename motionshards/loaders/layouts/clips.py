"""What the streams need of a layout."""

import abc
import dataclasses
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from motionshards.schema.errors import DatasetError
from motionshards.shards.manifest import SampleEntry

Sample = dict[str, Any]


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

    def __str__(self) -> str:
        return f"{self.dataset} ({self.component})"

    @abc.abstractmethod
    def entries(self, shard: int) -> Sequence[SampleEntry]:
        """A record of each sample, with its `frames` and `quality`, and whatever `read` needs."""

    @abc.abstractmethod
    def read(self, shard: int, entry: SampleEntry, fields: Collection[str]) -> Sample:
        """`meta`, and those of `fields` that the sample has."""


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

    @abc.abstractmethod
    def clock(self, entry: SampleEntry) -> int | None:
        """Equal for clips with the same `time`. None if all cameras are known to share their frame numbers."""
