"""The training order: which item of which part stands at a position. It needs counts and nothing else."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from motionshards.hashing import stable_hash
from motionshards.schema.arrays import Array

OPEN_SHARDS = 16
"""Training shuffles this many shards of a component together."""
_ROUND = 256
"""Each round of this many positions holds every part's share, give or take rounding, in random order."""


def starts_of(counts: Sequence[int] | Array) -> Array:
    """Where each of consecutive runs begins, and then their total."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def locate(starts: Array, item: int) -> tuple[int, int]:
    """The run that holds `item`, and its place in that run."""
    run = int(starts.searchsorted(item, "right")) - 1
    return run, item - int(starts[run])


def permutation(count: int, *seed: object) -> Array:
    """A shuffle that is the same on every machine and in every release."""
    # NumPy promises that a bit generator's raw output never changes, and promises that of no shuffle.
    return np.random.PCG64(int(stable_hash(*seed), 16)).random_raw(count).argsort(kind="stable")


class _Laps:
    """An endless walk through one part. A lap visits every item once, a random group of blocks at a time."""

    def __init__(self, blocks: Array, *seed: object) -> None:
        self._firsts, self._counts, self._seed = blocks[:-1], np.diff(blocks), seed
        self._size = int(blocks[-1])
        self._lap = self._group = -1

    def __getitem__(self, draw: int) -> int:
        lap, place = divmod(draw, self._size)
        if lap != self._lap:
            filled = np.flatnonzero(self._counts)
            self._shuffled = filled[permutation(len(filled), *self._seed, lap)]
            self._starts = starts_of(self._counts[self._shuffled])
            # Groups of even size, so that no stretch of training comes from a last lone shard.
            groups = math.ceil(len(filled) / OPEN_SHARDS)
            self._groups = self._starts[np.arange(groups + 1) * len(filled) // groups]
            self._lap, self._group = lap, -1
        group, place = locate(self._groups, place)
        if group != self._group:
            first, end = self._groups[group : group + 2]
            self._group, self._places = group, first + permutation(end - first, *self._seed, lap, group)
        block, number = locate(self._starts, int(self._places[place]))
        return int(self._firsts[self._shuffled[block]]) + number


class Order:
    """One epoch's endless sequence of (part, item). Any position costs the same, wherever it lies."""

    def __init__(self, blocks: Sequence[Array], shares: Sequence[Fraction], seed: int, epoch: int) -> None:
        self._laps = [_Laps(each, seed, epoch, part) for part, each in enumerate(blocks)]
        self._seed = seed, epoch
        self._size = sum(int(each[-1]) for each in blocks)
        self._of_the_rest = [share / sum(shares[part:]) for part, share in enumerate(shares)]
        self._phase = Fraction(int(stable_hash(seed, epoch)[:8], 16), 16**8)
        self._round: Any = None

    def _draws_before(self, position: int) -> list[int]:
        """Each part takes its share of the positions that the parts before it leave."""
        draws = []
        for share in self._of_the_rest:
            draws.append(math.floor(position * share + self._phase))
            position -= draws[-1]
        return draws

    def __getitem__(self, position: int) -> tuple[int, int]:
        # A round ends where the data does, so that at natural shares one pass holds each item exactly once.
        in_pass = position % self._size
        place = in_pass % _ROUND
        first = position - place
        if first != self._round:
            end = first + min(_ROUND, self._size - (in_pass - place))
            self._round, self._before = first, self._draws_before(first)
            parts = np.repeat(range(len(self._laps)), np.subtract(self._draws_before(end), self._before))
            self._parts = parts[permutation(len(parts), *self._seed, "round", first)].tolist()
        part = self._parts[place]
        return part, self._laps[part][self._before[part] + self._parts[:place].count(part)]
