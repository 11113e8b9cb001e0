"""The training stream."""

import logging
from collections.abc import Iterable, Iterator, Mapping

import torch

from motionshards.loaders.arguments import whole_number
from motionshards.loaders.layouts.clips import Sample
from motionshards.loaders.order import Order
from motionshards.loaders.ranks import data_rank
from motionshards.loaders.selection import Selection
from motionshards.loaders.stream import Stream, Uri
from motionshards.loaders.weights import Weights, shares_of
from motionshards.loaders.windows.window import Window
from motionshards.schema.errors import UsageError

_EPOCH, _START, _EPOCH_SET, _BEGUN, _ENDED = range(5)

_log = logging.getLogger(__name__)


class TrainStream(Stream):
    """A shuffled, weighted mix, in one global order that depends only on `seed`, the epoch and the position.

    Rank r yields positions `start + r`, `start + r + world_size` and so on, below `epoch_samples × world_size`.
    `batch_size` must be the DataLoader's: workers take whole batches in turn, which keeps that order.
    """

    def __init__(
        self,
        uris: Uri | Iterable[Uri],
        *,
        epoch_samples: int,
        split: str | None = "train",
        weights: Weights = None,
        seed: int = 0,
        start: int = 0,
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
        self.epoch_samples = whole_number("epoch_samples", epoch_samples, 1)
        self.seed, self._end = whole_number("seed", seed, 0), self.epoch_samples * self.world_size
        if whole_number("start", start, 0) > self._end:
            raise UsageError(f"start={start} is past the epoch's end, epoch_samples × world_size = {self._end}")
        if start % self.world_size:
            _log.warning(
                "start=%d is no multiple of the world size, %d, so in this epoch some ranks get one sample less",
                *(start, self.world_size),
            )
        selection = Selection.of(fields, quality, timesteps, min_track_variance, window, skip_damaged)
        super().__init__(uris, split, components, selection, batch_size)
        shares = shares_of(self._parts, self._datasets, weights)
        self._parts = [part for part, share in zip(self._parts, shares, strict=True) if share]
        self._shares = list(filter(None, shares))
        # In shared memory, so that `set_epoch` reaches persistent workers.
        self._progress = torch.tensor([0, start, False, False, False], device="cpu").share_memory_()

    def set_epoch(self, epoch: int) -> None:
        """Chooses the order of the next pass. `start` holds for the first epoch that is read, and no other.

        An unfinished pass before the first call, such as a look at one batch, does not count as that epoch.
        """
        current, start, epoch_set, begun, ended = self._progress.tolist()
        if whole_number("epoch", epoch, 0) != current and begun and start:
            spent = epoch_set or ended
            if not epoch_set:
                _log.warning(
                    "the stream was read before set_epoch was first called, %s, so epoch %d starts at %d",
                    *("to its end" if spent else "but not to its end", epoch, 0 if spent else start),
                )
            self._progress[_START], self._progress[_BEGUN] = 0 if spent else start, False
        self._progress[_EPOCH], self._progress[_EPOCH_SET] = epoch, True

    def _positions(self, start: int) -> range:
        return range(start + self.rank, self._end, self.world_size)

    def __len__(self) -> int:
        return len(self._positions(int(self._progress[_START])))

    def __iter__(self) -> Iterator[Sample]:
        self._progress[_BEGUN] = True
        if not len(self):
            self._progress[_ENDED] = True
        return _Pass(self, int(self._progress[_EPOCH]), int(self._progress[_START]))


class _Pass(Iterator[Sample]):
    """One worker's share of an epoch, with the two methods that torchdata's StatefulDataLoader calls."""

    def __init__(self, stream: TrainStream, epoch: int, start: int) -> None:
        self._stream = stream
        self._fixed = {name: getattr(stream, name) for name in ("seed", "world_size", "batch_size")}
        self.load_state_dict({**self._fixed, "epoch": epoch, "start": start, "done": 0})

    def state_dict(self) -> dict[str, int]:
        return dict(self._state)

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        for name, value in self._fixed.items():
            if state[name] != value:
                raise UsageError(
                    f"the loader's state was saved with {name}={state[name]}, and now it is {value}; "
                    "to resume with other ranks or batches, pass start= instead"
                )
        stream, self._state = self._stream, dict(state)
        self._order = Order([part.blocks for part in stream._parts], stream._shares, stream.seed, state["epoch"])
        self._positions = stream._positions(state["start"])
        self._turns = stream._turns(len(self._positions), state["done"])

    def _read(self, position: int) -> Sample:
        part, item = self._order[position]
        return self._stream._parts[part].read(item, (self._stream.seed, self._state["epoch"], position))

    def __next__(self) -> Sample:
        position = self._positions[next(self._turns)]
        self._state["done"] += 1
        if position == self._positions[-1]:
            self._stream._progress[_ENDED] = True
        return self._stream._read_or_skip(self._read, position) or self._stream._stand_in(self._read, position)
