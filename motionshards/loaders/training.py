"""The training stream."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

import torch
from torch.utils.data import get_worker_info

from motionshards.arguments import whole_number
from motionshards.dataset.clips import Fetched
from motionshards.errors import UsageError
from motionshards.loaders.frameworks import lightning_epoch, refuse_second_sharing
from motionshards.loaders.order import Order
from motionshards.loaders.parts import Part
from motionshards.loaders.snapshot import Snapshot, as_they_were, snapshot_of
from motionshards.loaders.stream import Stream, Uri, worker_and_count
from motionshards.loaders.weights import Weights, shares_of
from motionshards.samples.framing import check_framing
from motionshards.samples.sample import Sample

_EPOCH, _START, _EPOCH_SET, _BEGUN, _ENDED, _IN_WORKERS, _PASSES, _FIRST_UNDER_LIGHTNING = range(8)

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class _Mix:
    """What an epoch draws from."""

    parts: list[Part]
    shares: list[Fraction]
    snapshot: dict[str, str]


class TrainStream(Stream):
    """A shuffled, weighted mix, in one global order that depends only on `seed`, the epoch and the position.

    Rank r yields positions `start + r`, `start + r + world_size` and so on, until all ranks together have reached
    `epoch_samples × world_size`. Every rank yields equally many.

    Args:
        uris: One dataset or several, local or remote.
        epoch_samples: How many samples each rank yields in an epoch. It need not be the size of the data.
        split: The one split to read, or None for all of them.
        weights: The share of the draws for each dataset, as a list, or for each component or dataset, as a
            dictionary. By default every sample is drawn equally often.
        seed: Chooses the order, and with it every crop, flip and draw of tracks.
        start: How many samples of the first epoch all ranks together have already consumed, when resuming.
        shards: The interrupted stream's `shards`. The first epoch then keeps its order though the dataset has grown.
        options: Any of the arguments of `Stream`.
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
        shards: Snapshot | None = None,
        **options: Any,
    ) -> None:
        self.epoch_samples, self.seed = whole_number("epoch_samples", epoch_samples, 1), whole_number("seed", seed, 0)
        super().__init__(uris, split, **options)
        if whole_number("start", start, 0) > (end := self.epoch_samples * self.world_size):
            raise UsageError(f"start={start} is past the epoch's end, epoch_samples × world_size = {end}")
        self._weights, self._components = weights, [part.clips for part in self._parts]
        self._whole = self._mix_of(self._parts)
        self._parts = self._whole.parts
        self._first = self._whole if shards is None else self._mix_as_it_was(shards)
        if self._selection.augment:
            for part in self._parts:
                given = {name: part.clips.table[name] for name in sorted(part.given)}
                check_framing(given, self._selection.augment.flip > 0, str(part.clips))
        # In shared memory, so that `set_epoch` reaches persistent workers.
        self._progress = torch.tensor([0, start, False, False, False, False, 0, -1], device="cpu").share_memory_()
        self._lightning_epoch: int | None = None

    def _mix_of(self, parts: Sequence[Part]) -> _Mix:
        shares = shares_of(parts, self._datasets, self._weights)
        drawn = [part for part, share in zip(parts, shares, strict=True) if share]
        return _Mix(drawn, list(filter(None, shares)), snapshot_of([part.clips for part in parts], self._datasets))

    def _mix_as_it_was(self, snapshot: Snapshot) -> _Mix:
        if snapshot == self._whole.snapshot:
            return self._whole
        return self._mix_of(self._parts_of(as_they_were(self._components, self._datasets, snapshot)))

    @property
    def shards(self) -> dict[str, str]:
        """Names the shards that the present epoch reads. Save it with a checkpoint, and pass it with `start`."""
        start = int(self._progress[_START])
        if int(self._progress[_FIRST_UNDER_LIGHTNING]) not in (-1, lightning_epoch()):
            start = 0
        return dict((self._first if start else self._whole).snapshot)

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker cannot see the trainer that starts it.
        return vars(self) | {"_lightning_epoch": lightning_epoch()}

    def set_epoch(self, epoch: int) -> None:
        """Chooses the order of the next pass. `start` holds for the first epoch that is read, and no other.

        A look at one batch before the first call does not count as that epoch, however far the workers prefetch.
        """
        refuse_second_sharing(self.world_size)
        current, start, epoch_set, begun, ended, in_workers, *_ = self._progress.tolist()
        if whole_number("epoch", epoch, 0) != current and begun and start:
            # Workers prefetch, so they may reach the end of a pass of which only one batch was taken.
            if not epoch_set and ended and in_workers and epoch == 1:
                raise UsageError(
                    f"workers read the stream to its end before set_epoch was first called, so start={start} may "
                    "be meant for epoch 0 or for epoch 1; call set_epoch before you first iterate"
                )
            if epoch_set or (ended and not in_workers):
                start = 0
            if not epoch_set:
                _log.warning(
                    "the stream was read before set_epoch was first called; epoch %d starts at %d", epoch, start
                )
            self._progress[_START], self._progress[_BEGUN] = start, False
        self._progress[_EPOCH], self._progress[_EPOCH_SET] = epoch, True

    def _positions(self, start: int) -> range:
        """Where the ranks cannot share the rest evenly, some read one position past the epoch's end."""
        rounds = range(start, self.epoch_samples * self.world_size, self.world_size)
        return range(rounds.start + self.rank, rounds.stop + self.rank, rounds.step)

    def __len__(self) -> int:
        # Lightning asks once, and would end every later epoch as early as the resumed one.
        return len(self._positions(int(self._progress[_START]) if lightning_epoch() is None else 0))

    def __iter__(self) -> Iterator[Sample]:
        epoch, start = int(self._progress[_EPOCH]), int(self._progress[_START])
        self._progress[_BEGUN], self._progress[_IN_WORKERS] = True, get_worker_info() is not None
        if not self._progress[_EPOCH_SET] and (followed := self._follow_lightning()) is not None:
            if self._progress[_FIRST_UNDER_LIGHTNING] < 0:
                self._progress[_FIRST_UNDER_LIGHTNING] = followed
            epoch, start = followed, start if self._progress[_FIRST_UNDER_LIGHTNING] == followed else 0
        elif not self._progress[_EPOCH_SET] and worker_and_count()[0] == 0:
            if self._progress[_PASSES] and self._progress[_ENDED]:
                _log.warning("set_epoch was never called, so this pass has the same order as the last one")
            self._progress[_PASSES] += 1
        if not self._positions(start):
            self._progress[_ENDED] = True
        return _Pass(self, epoch, start)

    def _follow_lightning(self) -> int | None:
        """The trainer's epoch. A worker learns it once, so one that persists counts its own passes from there."""
        if get_worker_info() is None:
            return lightning_epoch()
        epoch = lightning_epoch() if self._lightning_epoch is None else self._lightning_epoch
        self._lightning_epoch = None if epoch is None else epoch + 1
        return epoch


class _Pass(Iterator[Sample]):
    """One worker's share of an epoch, with the two methods that torchdata's StatefulDataLoader calls."""

    def __init__(self, stream: TrainStream, epoch: int, start: int) -> None:
        self._stream = stream
        self._fixed = {name: getattr(stream, name) for name in ("seed", "world_size", "batch_size")}
        self._begin(
            {**self._fixed, "epoch": epoch, "start": start, "done": 0}, stream._first if start else stream._whole
        )

    def state_dict(self) -> dict[str, Any]:
        return dict(self._state)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for name, value in self._fixed.items():
            if state[name] != value:
                raise UsageError(
                    f"the loader's state was saved with {name}={state[name]}, and now it is {value}; "
                    "to resume with other ranks or batches, pass start= instead"
                )
        self._begin(state, self._stream._mix_as_it_was(state.get("shards", self._stream._whole.snapshot)))

    def _begin(self, state: Mapping[str, Any], mix: _Mix) -> None:
        stream, self._state = self._stream, {**state, "shards": mix.snapshot}
        order = Order([part.blocks for part in mix.parts], mix.shares, stream.seed, state["epoch"])
        self._positions = stream._positions(state["start"])
        self._turns = stream._turns(len(self._positions), state["done"])
        ahead = map(self._positions.__getitem__, stream._turns(len(self._positions), state["done"]))
        self._planned = functools.partial(_planned, mix.parts, order, (stream.seed, state["epoch"]))
        self._samples = stream._samples(map(self._planned, ahead))

    def __next__(self) -> Sample:
        position = self._positions[next(self._turns)]
        self._state["done"] += 1
        if position == self._positions[-1]:
            self._stream._progress[_ENDED] = True
        return next(self._samples) or self._stream._stand_in(lambda other: self._planned(other)(), position)


def _planned(parts: Sequence[Part], order: Order, seed: tuple[int, int], position: int) -> Callable[[], Fetched]:
    """The call that fetches a position. The order is consulted here, since it must not be from several threads."""
    part, item = order[position]
    return functools.partial(parts[part].fetch, item, (*seed, position))
