"""What both streams share: opening the datasets, dealing batches to workers, and skipping damage."""

import collections
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch.utils.data import IterableDataset, get_worker_info

from motionshards.loaders.arguments import whole_number
from motionshards.loaders.layouts.clips import Sample
from motionshards.loaders.layouts.opening import open_clips
from motionshards.loaders.parts import Part, SamplePart
from motionshards.loaders.selection import Selection
from motionshards.loaders.windows.part import WindowPart
from motionshards.schema.errors import DatasetError, UsageError
from motionshards.shards.keys import fraction
from motionshards.shards.reader import checked_names
from motionshards.storage import uris

Uri = str | os.PathLike[str]
_STAND_IN_TRIES = 1000
_WORKER_SLOTS = 1024

_log = logging.getLogger(__name__)


class Stream(IterableDataset[Sample]):
    def __init__(
        self,
        datasets: Uri | Iterable[Uri],
        split: str | None,
        components: Iterable[str] | None,
        selection: Selection,
        batch_size: int,
    ) -> None:
        self.batch_size = whole_number("batch_size", batch_size, 1)
        self._selection = selection
        self._datasets = list(map(uris.absolute, [datasets] if isinstance(datasets, str | os.PathLike) else datasets))
        if len(set(self._datasets)) != len(self._datasets) or not self._datasets:
            raise UsageError(f"name one dataset or more, each once, not {self._datasets}")
        found = [clips for dataset in self._datasets for clips in open_clips(dataset, split)]
        chosen = checked_names("component", components, {clips.component for clips in found})
        kind = WindowPart if selection.window else SamplePart
        self._parts: list[Part] = [
            kind(clips, selection)
            for clips in found
            if clips.component in chosen and (any(clips.counts) or clips.losses)
        ]
        self.left_out: dict[str, int] = dict(sum((part.left_out for part in self._parts), collections.Counter()))
        reasons = "; ".join(f"{count:,} {reason}" for reason, count in self.left_out.items())
        if not any(map(len, self._parts)):
            why = f"left out: {reasons}" if reasons else f"no sample{f' is in the split {split!r}' if split else 's'}"
            raise UsageError(f"there is nothing to read in {', '.join(self._datasets)}: {why}")
        if reasons:
            _log.warning("left out: %s", reasons)
        giving = [part.clips for part in self._parts if len(part)]
        idle = set(self._datasets).difference(clips.dataset for clips in giving)
        if components is not None:
            idle |= chosen.difference(clips.component for clips in giving)
        for name in sorted(idle):
            _log.warning(
                "%s was named, but gives this stream nothing%s", name, f" in the split {split!r}" if split else ""
            )
        # A slot for each worker, since adding to one shared number is not atomic.
        self._skipped = torch.zeros(_WORKER_SLOTS, dtype=torch.int64, device="cpu").share_memory_()

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A copy's tensors are private, and its workers would not see them change.
        vars(self).update(state)
        for value in state.values():
            if isinstance(value, torch.Tensor):
                value.share_memory_()

    @property
    def skipped(self) -> int:
        """How many of this rank's samples, over all its workers and passes, could not be read."""
        return int(self._skipped.sum())

    def _read_or_skip(self, read: Callable[[int], Sample], position: int) -> Sample | None:
        try:
            return read(position)
        except DatasetError as error:
            if not self._selection.skip_damaged:
                raise
            _log.warning("skipped: %s", error)
            self._skipped[worker_and_count()[0] % _WORKER_SLOTS] += 1
            return None

    def _stand_in(self, read: Callable[[int], Sample], position: int) -> Sample:
        """A sound sample from elsewhere, the same whichever rank or worker asks."""
        size = max(sum(map(len, self._parts)), position + 1)
        for attempt in range(_STAND_IN_TRIES):
            try:
                return read(int(fraction(position, attempt) * size))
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
