"""One component's share of a stream: numbered items, in blocks that are read from the same shard."""

import abc
import collections
import functools
import logging
import os
import threading
from collections.abc import Iterator, Sequence

import numpy as np

from motionshards.dataset.filters import drop_still_tracks
from motionshards.dataset.manifest import SampleEntry
from motionshards.errors import DatasetError
from motionshards.loaders.layouts.clips import Clips, Fetched, Sample
from motionshards.loaders.selection import Selection
from motionshards.schema.arrays import Array
from motionshards.storage.threads import read_ahead

OPEN_SHARDS = 16
"""Training shuffles this many shards of a component together."""

_log = logging.getLogger(__name__)


@functools.cache
def _manifest_locks(process: int) -> list[threading.Lock]:
    """Threads that want one manifest wait for the first. A fork gets new locks, as its parent's may be held."""
    return [threading.Lock() for _ in range(4 * OPEN_SHARDS)]


def starts_of(counts: Sequence[int] | Array) -> Array:
    """Where each of consecutive runs begins, and then their total."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def locate(starts: Array, item: int) -> tuple[int, int]:
    """The run that holds `item`, and its place in that run."""
    run = int(starts.searchsorted(item, "right")) - 1
    return run, item - int(starts[run])


class Part(abc.ABC):
    blocks: Array
    """The first item of each block, and then the number of items."""

    def __init__(self, clips: Clips, selection: Selection) -> None:
        self.clips, self.selection = clips, selection
        self._wanted = selection.fields
        self.left_out: collections.Counter[str] = collections.Counter()
        self._open: dict[int, Sequence[SampleEntry]] = {}
        for loss in clips.losses:
            self._leave_out(*loss)

    def __len__(self) -> int:
        return int(self.blocks[-1])

    @property
    def given(self) -> frozenset[str]:
        """The fields that are both wanted and, as far as the layout tells, stored."""
        return self._wanted.intersection(getattr(self.clips, "stored", ()))

    @abc.abstractmethod
    def fetch(self, item: int, seed: object) -> Fetched:
        """`seed` is a JSON value that settles whatever is left to chance, or None in an evaluation.

        Several threads may call this at once.
        """

    def _entry(self, shard: int, number: int) -> SampleEntry:
        locks = _manifest_locks(os.getpid())
        with locks[shard % len(locks)]:
            entries = self._open[shard] = self._open.pop(shard, ()) or self.clips.entries(shard)
        # Twice as many as are shuffled together, since an episode can run on into the next shard.
        for stale in list(self._open)[: -OPEN_SHARDS * (2 if self.selection.window else 1)]:
            self._open.pop(stale, ())
        return entries[number]

    def _every_shard(self) -> Iterator[tuple[int, Sequence[SampleEntry]]]:
        def entries_or_error(shard: int) -> Sequence[SampleEntry] | DatasetError:
            try:
                return self.clips.entries(shard)
            except DatasetError as error:
                return error

        for shard, found in enumerate(read_ahead(entries_or_error, range(len(self.clips.counts)))):
            if isinstance(found, DatasetError):
                self._leave_out(found, "samples in damaged shards", self.clips.counts[shard])
            yield shard, [] if isinstance(found, DatasetError) else found

    def _leave_out(self, error: DatasetError, reason: str, count: int) -> None:
        if not self.selection.skip_damaged:
            raise error
        _log.warning("skipped: %s", error)
        self.left_out[reason] += count

    def _keeps(self, entry: SampleEntry) -> bool:
        if reason := self.selection.why_not(entry):
            self.left_out[reason] += 1
        return not reason

    def _thinned(self, sample: Sample) -> Sample:
        return drop_still_tracks(sample, self.selection.min_track_variance)

    def _finished(self, view: Sample, seed: object, number: int = 0) -> Sample:
        """A sample, or the view of this number in a window, as the user gets it.

        Tracks are chosen after the crop, so that none is spent on what the crop removes.
        """
        selection = self.selection
        if selection.augment:
            view = selection.augment.apply(view, seed, number)
        view = selection.tracks.apply(view, (seed, view["meta"].get("key")))
        view = {name: value for name, value in view.items() if name in self._wanted}
        return selection.normalizer.apply(view) if selection.normalizer else view


class SamplePart(Part):
    """Stored samples as they are. Without a filter, no manifest is read until one of its samples is."""

    def __init__(self, clips: Clips, selection: Selection) -> None:
        super().__init__(clips, selection)
        self._fields = selection.needed_for(self._wanted, clips)
        self._kept: list[Array] | None = None
        if selection.filters:
            self._kept = [np.flatnonzero(list(map(self._keeps, entries))) for _, entries in self._every_shard()]
        self.blocks = starts_of(clips.counts if self._kept is None else list(map(len, self._kept)))

    def fetch(self, item: int, seed: object) -> Fetched:
        shard, number = locate(self.blocks, item)
        entry = self._entry(shard, number if self._kept is None else self._kept[shard][number])
        size, decode = self.clips.fetch(shard, entry, self._fields)
        return Fetched(size, lambda: self._finished(self._thinned(decode()), seed))
