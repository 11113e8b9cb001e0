"""Values that a topic gives over time, and how they are matched to frames."""

import struct
import tempfile
import weakref
from collections.abc import Iterable

import numpy as np

from motionshards.schema.arrays import Array
from motionshards.sources.timeline import usual_step

LONGEST_GAP_S = 0.5
"""Values are not interpolated across a longer silence, unless the topic is always that slow."""
_SLOW_GAPS = 3
_FASTEST_TURNAROUND = 2
"""In metres or radians a second."""
_HELD_BYTES = 2**17
_EPOCH_NS = 10**15
"""Stamps past this, about 12 days, count from 1970. A zero among them is a stamp that was never filled in."""


class Series:
    """Stamped rows of numbers. They wait in a file, since a bag can hold millions and few are ever used."""

    def __init__(self, width: int) -> None:
        self._pack = struct.Struct(f"=q{width}d").pack
        self._dtype = np.dtype([("stamp_ns", np.int64), ("row", np.float64, (width,))])
        self._file = tempfile.SpooledTemporaryFile(_HELD_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, stamp_ns: int, row: Iterable[float]) -> None:
        self._file.write(self._pack(stamp_ns, *row))

    def load(self) -> tuple[Array, Array]:
        """The stamps (N,) in nanoseconds and the rows (N, width), as they were added."""
        self._file.seek(0)
        table = np.frombuffer(self._file.read(), self._dtype)
        return table["stamp_ns"], table["row"]


def in_order(stamps_ns: Array) -> Array:
    """The indices that put stamps in order, without repeats and without stamps that were never filled in."""
    ordered, first = np.unique(stamps_ns, return_index=True)
    return first[ordered != 0] if len(ordered) and ordered[-1] > _EPOCH_NS else first


def between(stamps_ns: Array, wanted_ns: Array) -> tuple[Array, Array, Array]:
    """For each wanted time, the stamps before and after it, and its share of the way from one to the other.

    The share is NaN outside the stamps and in a long gap between them. Nothing is extrapolated.
    """
    after = np.minimum(np.searchsorted(stamps_ns, wanted_ns), len(stamps_ns) - 1)
    before = np.where(stamps_ns[after] == wanted_ns, after, np.maximum(after - 1, 0))
    gap_ns, past_ns = stamps_ns[after] - stamps_ns[before], wanted_ns - stamps_ns[before]
    longest_ns = max(LONGEST_GAP_S * 1e9, _SLOW_GAPS * usual_step(stamps_ns))
    is_known = (past_ns >= 0) & (past_ns <= gap_ns) & (gap_ns <= longest_ns)
    return before, after, np.where(is_known, past_ns / np.maximum(gap_ns, 1), np.nan)


def wraps(steps: Array) -> Array:
    """Where a wheel or a wrist passes from π to -π."""
    return np.abs(np.abs(steps) - 2 * np.pi) < 1


def has_two_publishers(stamps_ns: Array, values: Array, least_jump: float) -> bool:
    """Whether (N,K) readings keep leaping away and straight back, as they do when two nodes take turns.

    A body that turns round has been moving that way before, and noise is smaller than `least_jump`.
    """
    order = np.argsort(stamps_ns, kind="stable")
    time_s = (stamps_ns[order] - stamps_ns[order[0]]) / 1e9
    pauses_s, leaps = np.diff(time_s), np.zeros(max(0, len(order) - 3), bool)
    for column in values.T:
        steps = np.diff(column[order])
        steps[wraps(steps)] = 0
        before, away, back = steps[:-2], steps[1:-1], steps[2:]
        is_sudden = np.abs(away) > np.maximum(
            least_jump, _FASTEST_TURNAROUND * np.minimum(pauses_s[1:-1], pauses_s[2:])
        )
        leaps |= is_sudden & (np.abs(away + back) < np.abs(away) / 4) & (before * away < away**2 / 2)
    return bool(leaps.sum() >= max(2, time_s[-1] / 4))
