"""Where windows fit in an episode. A row is a camera's frame number divided by the stride it was built with."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from motionshards.loaders.windows.window import Window
from motionshards.schema.arrays import Array


@dataclasses.dataclass(frozen=True, slots=True)
class Reel:
    """One camera's clips in one episode."""

    camera: str
    clips: Array
    """(C,4), in order: first row, last row, shard, and number in the shard. Filtered clips are not here."""
    timeline: Array | None = None
    """(2,R): every row and its time. None where all the episode's cameras share their rows."""

    def holds(self, first: Array, last: Array, reach: int | None) -> Array:
        """Whether the rows from each `first` to its `last` are all stored.

        Clips join if the next starts at most `reach` rows after one ends; with None, they never do.
        """
        starts, ends = self.clips[:, 0], self.clips[:, 1]
        if reach is not None:
            breaks = starts[1:] > ends[:-1] + reach
            starts, ends = starts[np.append(True, breaks)], ends[np.append(breaks, True)]
        run = starts.searchsorted(first, "right") - 1
        return (run >= 0) & (first <= last) & (last <= ends[run])

    @property
    def extent(self) -> float:
        """From its first frame to its last: in seconds if it has a timeline, else in rows."""
        return float(np.ptp(self.clips[:, :2] if self.timeline is None else self.timeline[1]))

    def rows_at(self, leader: "Reel", rows: Array) -> Array:
        """The rows nearest in time to the leader's; -1 from half a frame before the first or after the last."""
        if self.timeline is None or leader.timeline is None or leader is self:
            return rows
        wanted_s, (own_rows, own_s) = np.interp(rows, *leader.timeline), self.timeline
        nearest = own_rows[((own_s[1:] + own_s[:-1]) / 2).searchsorted(wanted_s)].astype(int)
        margin_s = np.median(np.diff(own_s)) / 2
        return np.where((own_s[0] - margin_s <= wanted_s) & (wanted_s <= own_s[-1] + margin_s), nearest, -1)


def leader_of(reels: Sequence[Reel], window: Window) -> Reel:
    """The reel in whose rows windows are counted: the first required camera's, else the longest."""
    # Rounded, so that among equally long cameras the first leads.
    return reels[0] if window.cameras else max(reels, key=lambda reel: round(reel.extent, 6))


def place_windows(reels: Sequence[Reel], window: Window, reach: int | None) -> tuple[Array, Array]:
    """The leader's row at which each window starts (S,), and which reels can give it (S,V).

    `reels` begin with the required cameras. Where clips do not join, the steps start anew in each.
    """
    leader = leader_of(reels, window)
    # Where no camera is required and all share their rows, any of them can give a window that the leader lacks.
    bounding = [leader] if window.cameras or leader.timeline is not None else reels
    runs = {(start, end) for reel in bounding for start, end in reel.clips[:, :2].tolist()}
    if reach is not None:
        runs = {(min(start for start, _ in runs), max(end for _, end in runs))}
    first = np.unique(np.concatenate([np.arange(start, end - window.span + 2, window.step) for start, end in runs]))
    last = first + window.span - 1
    able = np.column_stack(
        [reel.holds(reel.rows_at(leader, first), reel.rows_at(leader, last), reach) for reel in reels]
    )
    fits = able[:, : len(window.cameras)].all(axis=1) & able.any(axis=1)
    return first[fits], able[fits]
