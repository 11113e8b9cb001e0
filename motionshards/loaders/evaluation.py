"""The evaluation stream."""

import functools
import math
from collections.abc import Iterable, Iterator
from typing import Any

from motionshards.arguments import whole_number
from motionshards.dataset.clips import Fetched
from motionshards.loaders.frameworks import refuse_second_sharing
from motionshards.loaders.order import locate, starts_of
from motionshards.loaders.stream import Stream, Uri
from motionshards.samples.sample import Sample


class EvalStream(Stream):
    """Each sample once over all ranks and workers, in stored order. A rank takes one run, so it reads few shards.

    Args:
        uris: One dataset or several, local or remote.
        split: The one split to read; by default all of them.
        pad: Makes all ranks yield equally many samples. `meta["padding"]` marks those that must not be scored.
        subsample: Keeps this many samples, evenly spaced.
        options: Any of the arguments of `Stream`.
    """

    def __init__(
        self,
        uris: Uri | Iterable[Uri],
        *,
        split: str | None = None,
        pad: bool = False,
        subsample: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(uris, split, **options)
        self._starts = starts_of(list(map(len, self._parts)))
        self._size, self._pad = int(self._starts[-1]), pad
        self._count = self._size if subsample is None else min(whole_number("subsample", subsample, 1), self._size)

    def set_epoch(self, epoch: int) -> None:
        """Changes nothing, since every pass has the same order. Trainers call it on any dataset that has it."""
        refuse_second_sharing(self.world_size)

    @property
    def _own(self) -> range:
        return range(*(-(-each * self._count // self.world_size) for each in (self.rank, self.rank + 1)))

    def __len__(self) -> int:
        return math.ceil(self._count / self.world_size) if self._pad else len(self._own)

    def _fetch(self, position: int) -> Fetched:
        part, item = locate(self._starts, position)
        return self._parts[part].fetch(item, None)

    def __iter__(self) -> Iterator[Sample]:
        own = self._own
        positions = (own[turn] * self._size // self._count for turn in self._turns(len(own)))
        samples = self._samples(functools.partial(self._fetch, position) for position in positions)
        for _ in self._turns(len(self)):
            sample = next(samples, None)
            if self._pad:
                padding, sample = sample is None, sample or self._padding()
                sample["meta"] = {**sample["meta"], "padding": padding}
            if sample:
                yield sample

    def _padding(self) -> Sample:
        return self._stand_in(self._fetch, 0) if self._selection.skip_damaged else self._fetch(0).decode()
