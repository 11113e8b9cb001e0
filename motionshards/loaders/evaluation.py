"""The evaluation stream."""

import math
from collections.abc import Iterable, Iterator

from motionshards.loaders.arguments import whole_number
from motionshards.loaders.layouts.clips import Sample
from motionshards.loaders.parts import locate, starts_of
from motionshards.loaders.ranks import data_rank
from motionshards.loaders.selection import Selection
from motionshards.loaders.stream import Stream, Uri
from motionshards.loaders.windows.window import Window


class EvalStream(Stream):
    """Each sample once over all ranks and workers, in stored order. A rank takes one run, so few shards.

    With `pad`, all ranks yield equally many, and `meta["padding"]` marks those that must not be scored.
    `subsample` keeps that many, evenly spaced.
    """

    def __init__(
        self,
        uris: Uri | Iterable[Uri],
        *,
        split: str | None = None,
        pad: bool = False,
        subsample: int | None = None,
        batch_size: int = 1,
        components: Iterable[str] | None = None,
        fields: Iterable[str] | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        model_parallel: int = 1,
        window: Window | None = None,
        quality: Iterable[str] = (),
        timesteps: int | Iterable[int] | None = None,
        min_track_variance: float = 0,
        skip_damaged: bool = False,
    ) -> None:
        self.rank, self.world_size = data_rank(rank, world_size, model_parallel)
        selection = Selection.of(fields, quality, timesteps, min_track_variance, window, skip_damaged)
        super().__init__(uris, split, components, selection, batch_size)
        self._starts = starts_of(list(map(len, self._parts)))
        self._size = int(self._starts[-1])
        count = self._size if subsample is None else min(whole_number("subsample", subsample, 1), self._size)
        first, end = (-(-each * count // self.world_size) for each in (self.rank, self.rank + 1))
        self._count, self._own, self._pad = count, range(first, end), pad

    def __len__(self) -> int:
        return math.ceil(self._count / self.world_size) if self._pad else len(self._own)

    def _read(self, position: int) -> Sample:
        part, item = locate(self._starts, position)
        return self._parts[part].read(item, None)

    def __iter__(self) -> Iterator[Sample]:
        for turn in self._turns(len(self)):
            sample = None
            if turn < len(self._own):
                sample = self._read_or_skip(self._read, self._own[turn] * self._size // self._count)
            if self._pad:
                padding, sample = sample is None, sample or self._padding()
                sample["meta"] = {**sample["meta"], "padding": padding}
            if sample:
                yield sample

    def _padding(self) -> Sample:
        return self._stand_in(self._read, 0) if self._selection.skip_damaged else self._read(0)
