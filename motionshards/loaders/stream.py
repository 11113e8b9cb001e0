"""What both streams share: opening the datasets, dealing batches to workers, and skipping damage."""

import collections
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch
from torch.utils.data import IterableDataset, get_worker_info

from motionshards.arguments import checked_names, whole_number
from motionshards.dataset.clips import Clips, Fetched
from motionshards.dataset.exported import open_clips, pointzero
from motionshards.dataset.filters import SampleFilter
from motionshards.dataset.members import prepare_decoders
from motionshards.dataset.reader import checked_fields
from motionshards.errors import DatasetError, UsageError
from motionshards.hashing import fraction
from motionshards.loaders.augmenting import Augment
from motionshards.loaders.fetching import fetched_ahead
from motionshards.loaders.normalizing import Normalizer, Statistics
from motionshards.loaders.parts import Part, SamplePart
from motionshards.loaders.ranks import Ranks
from motionshards.loaders.selection import Selection
from motionshards.loaders.tracks import Roles, TrackChoice, TrackCount
from motionshards.loaders.windows.part import WindowPart
from motionshards.loaders.windows.window import Window
from motionshards.samples.sample import Sample
from motionshards.schema.fields import FIELDS
from motionshards.storage import uris
from motionshards.wording import counted_reason

Uri = str | os.PathLike[str]
_STAND_IN_TRIES = 1000
_WORKER_SLOTS = 1024
_REMOTE_FETCH_AHEAD_MB = 256

_log = logging.getLogger(__name__)


class Stream(IterableDataset[Sample]):
    """The arguments that `TrainStream` and `EvalStream` share. docs/training.md has examples.

    Args:
        datasets: One dataset or several, local or remote.
        split: The one split to read, or None for all of them.
        components: The components to read; by default all of them.
        fields: The fields to give; by default all but `attachments`. `meta` always comes.
        window: Gives stretches of episodes from several cameras, in place of stored samples.
        roles: Keeps only tracks whose role is `background`, `agent` or `object`, or any of a list of those.
        min_confidence: Drops tracks whose mean confidence, over the frames that show them, is below this.
        min_track_variance: Drops random tracks whose position varies less than this (px², x plus y).
        track_count: Draws this many tracks, in equal shares by role. A dictionary gives a number for each role.
        augment: Crops, resizes and flips the pictures with their labels.
        normalize: The file or dictionary of `motionshards stats` to normalise actions and states by, or a `Normalizer`.
        batch_size: The DataLoader's. Workers take whole batches in turn, which keeps the order exact.
        rank: This process's rank; by default that of `torch.distributed`, else $RANK, else 0.
        world_size: The number of ranks; by default that of `torch.distributed`, else $WORLD_SIZE, else 1.
        model_parallel: This many consecutive ranks get the same data, and count as one.
        fetch_ahead_mb: The most that a worker fetches early; by default 256 if a dataset is remote, and otherwise 0.
        skip_damaged: Logs and passes over damaged samples, which otherwise raise `DatasetError`.
        filters: Choose the samples, by any of the arguments of `SampleFilter.of`, such as `exclude` and `quality`.
    """

    def __init__(
        self,
        datasets: Uri | Iterable[Uri],
        split: str | None,
        *,
        components: Iterable[str] | None = None,
        fields: Iterable[str] | None = None,
        window: Window | None = None,
        roles: Roles | None = None,
        min_confidence: float = 0,
        min_track_variance: float = 0,
        track_count: TrackCount | None = None,
        augment: Augment | None = None,
        normalize: Normalizer | Statistics | None = None,
        batch_size: int = 1,
        rank: int | None = None,
        world_size: int | None = None,
        model_parallel: int = 1,
        fetch_ahead_mb: int | None = None,
        skip_damaged: bool = False,
        **filters: Any,
    ) -> None:
        self._ranks = Ranks(rank, world_size, model_parallel)
        self.batch_size = whole_number("batch_size", batch_size, 1)
        self._datasets = list(map(uris.absolute, [datasets] if isinstance(datasets, str | os.PathLike) else datasets))
        if len(set(self._datasets)) != len(self._datasets) or not self._datasets:
            raise UsageError(f"name one dataset or more, each once, not {self._datasets}")
        if fetch_ahead_mb is None:
            fetch_ahead_mb = _REMOTE_FETCH_AHEAD_MB if any(map(uris.is_remote, self._datasets)) else 0
        self._fetch_ahead_bytes = whole_number("fetch_ahead_mb", fetch_ahead_mb, 0) * 2**20
        opened = [clips for dataset in self._datasets for clips in open_clips(dataset, split)]
        tracks = TrackChoice.of(roles, min_confidence, track_count)
        known = {*FIELDS, *pointzero.FIELDS, *(name for clips in opened for name in clips.table)}
        self._selection = Selection(
            fields=frozenset(checked_fields(fields, known)),
            window=window,
            samples=SampleFilter.of(**filters, tracks_need=tracks.required),
            min_track_variance=min_track_variance,
            tracks=tracks,
            augment=augment,
            normalizer=normalize if isinstance(normalize, Normalizer | None) else Normalizer(normalize),
            skip_damaged=skip_damaged,
        )
        self._open(opened, components, split)
        # A slot for each worker, since adding to one shared number is not atomic.
        self._skipped = torch.zeros(_WORKER_SLOTS, dtype=torch.int64, device="cpu").share_memory_()

    def _open(self, opened: Sequence[Clips], components: Iterable[str] | None, split: str | None) -> None:
        """Makes a part of each component, and reports what gives nothing."""
        selection = self._selection
        chosen = checked_names("component", components, {clips.component for clips in opened})
        self._parts = self._parts_of(clips for clips in opened if clips.component in chosen)
        self.left_out: dict[str, int] = dict(sum((part.left_out for part in self._parts), collections.Counter()))
        reasons = "; ".join(counted_reason(count, reason) for reason, count in self.left_out.items())
        selection.samples.names.warn()
        in_split = f" in the split {split!r}" if split else ""
        if not any(map(len, self._parts)):
            why = f"left out: {reasons}" if reasons else f"no samples{in_split}"
            raise UsageError(f"there is nothing to read in {', '.join(self._datasets)}: {why}")
        if reasons:
            _log.warning("left out: %s", reasons)
        giving = [part.clips for part in self._parts if len(part)]
        idle = set(self._datasets).difference(clips.dataset for clips in giving)
        if components is not None:
            idle |= chosen.difference(clips.component for clips in giving)
        for name in sorted(idle):
            _log.warning("%s was named, but gives this stream nothing%s", name, in_split)
        for part in filter(len, self._parts):
            if selection.normalizer:
                selection.normalizer.check(part.clips.component, part.given)
            prepare_decoders(part.given)

    def _parts_of(self, components: Iterable[Clips]) -> list[Part]:
        kind = WindowPart if self._selection.window else SamplePart
        return [kind(clips, self._selection) for clips in components if any(clips.counts) or clips.losses]

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A copy's tensors are private, and its workers would not see them change.
        vars(self).update(state)
        for value in state.values():
            if isinstance(value, torch.Tensor):
                value.share_memory_()

    @property
    def rank(self) -> int:
        return self._ranks.current()[0]

    @property
    def world_size(self) -> int:
        return self._ranks.current()[1]

    @property
    def skipped(self) -> int:
        """How many of this rank's samples, over all its workers and passes, could not be read."""
        return int(self._skipped.sum())

    def _samples(self, fetches: Iterable[Callable[[], Fetched]]) -> Iterator[Sample | None]:
        """The sample that each call fetches, or None for one that is damaged and skipped."""
        return map(self._decoded_or_skipped, fetched_ahead(fetches, self._fetch_ahead_bytes))

    def _decoded_or_skipped(self, fetch: Callable[[], Fetched]) -> Sample | None:
        try:
            return fetch().decode()
        except DatasetError as error:
            if not self._selection.skip_damaged:
                raise
            _log.warning("skipped: %s", error)
            self._skipped[worker_and_count()[0] % _WORKER_SLOTS] += 1
            return None

    def _stand_in(self, fetch: Callable[[int], Fetched], position: int) -> Sample:
        """A sound sample from elsewhere, the same whichever rank or worker asks."""
        size = max(sum(map(len, self._parts)), position + 1)
        for attempt in range(_STAND_IN_TRIES):
            try:
                return fetch(int(fraction(position, attempt) * size)).decode()
            except DatasetError as error:
                last = error
        raise DatasetError(f"{_STAND_IN_TRIES:,} samples in a row are damaged; the last: {last}")

    def _turns(self, count: int, done: int = 0) -> Iterator[int]:
        """Which of the rank's `count` samples this worker reads, after its first `done`."""
        worker, workers = worker_and_count()
        while True:
            batch, place = divmod(done, self.batch_size)
            turn = (batch * workers + worker) * self.batch_size + place
            if turn >= count:
                return
            yield turn
            done += 1


def worker_and_count() -> tuple[int, int]:
    worker = get_worker_info()
    return (worker.id, worker.num_workers) if worker else (0, 1)
