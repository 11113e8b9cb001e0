"""Decides which frame of a recording belongs to each row of the trajectory."""

import dataclasses
from collections.abc import Iterable

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.schema.arrays import Array

MAX_TRIM_FRAMES = 5
_ROUNDING_MS = 1


@dataclasses.dataclass(frozen=True)
class Pairing:
    first_row: int
    frames: Array
    """The recording's frame for `first_row` and for each row after it. It never decreases."""
    by_stamps: bool

    @property
    def rows_without_own_frame(self) -> Array:
        """Rows that share the picture of the row before them."""
        return self.first_row + 1 + np.flatnonzero(np.diff(self.frames) == 0)


def pair(uri: str, frames: int, stamps_ms: Array | None, received_ms: Array) -> Pairing:
    """Pairs the `frames` of the recording at `uri` with the rows, whose `frame_received` is `received_ms`.

    As in DROID's own reader, a frame's stamp must equal its row's. Without stamps, frame i belongs to row i.
    """
    rows = len(received_ms)
    if abs(rows - frames) > MAX_TRIM_FRAMES:
        raise EpisodeError(
            f"{uri} has {frames} frames but trajectory.h5 has {rows} rows: "
            f"more than {MAX_TRIM_FRAMES} apart, so they cannot be matched"
        )
    if stamps_ms is None:
        if frames < rows - 1:  # The exporter leaves out the last row's frame.
            raise EpisodeError(
                f"{uri} has {frames} frames for {rows} rows, and no stamps that tell which frames were lost; put its "
                "_timestamps.json beside it, or leave the camera out with --cameras"
            )
        return Pairing(0, np.arange(min(frames, rows)), by_stamps=False)
    # An exporter that meets the SVO's end may write one frame or one stamp too many.
    if abs(len(stamps_ms) - frames) > 1:
        raise EpisodeError(f"{uri} has {frames} frames but {len(stamps_ms)} stamps, so they cannot be matched")
    found = _frame_of_each_row(uri, stamps_ms[:frames], received_ms)
    paired = np.flatnonzero(found >= 0)
    if len(paired) < max(1, rows - MAX_TRIM_FRAMES):
        raise EpisodeError(
            f"the stamps of {uri} match the frame_received of only {len(paired)} of the {rows} rows in "
            "trajectory.h5, so the files are not from one recording"
        )
    if len(gaps := np.flatnonzero(np.diff(paired) > 1)):
        row = paired[gaps[0]] + 1
        raise EpisodeError(
            f"no frame of {uri} has the stamp of row {row} in trajectory.h5 ({received_ms[row]:.0f}), "
            "so a frame was lost"
        )
    if len(back := np.flatnonzero(np.diff(found[paired]) < 0)):
        raise EpisodeError(
            f"the frame_received of {uri} goes back in time at row {paired[back[0]] + 1} of trajectory.h5"
        )
    return Pairing(int(paired[0]), found[paired], by_stamps=True)


def _frame_of_each_row(uri: str, stamps_ms: Array, received_ms: Array) -> Array:
    """-1 where there is none. Rows that repeat a stamp take its frames in turn, and then the last one again."""
    if len(wrong := np.flatnonzero(~(np.diff(stamps_ms, prepend=0) >= 0))):
        raise EpisodeError(f"the stamps of {uri} must be increasing times, but frame {wrong[0]}'s is not")
    first = np.searchsorted(stamps_ms, received_ms - _ROUNDING_MS, side="left")
    last = np.searchsorted(stamps_ms, received_ms + _ROUNDING_MS, side="right") - 1
    rows = np.arange(len(received_ms))
    repeat = rows - np.maximum.accumulate(np.where(np.diff(received_ms, prepend=0) != 0, rows, 0))
    return np.where(first <= last, np.minimum(first + repeat, last), -1)


def common_rows(pairings: Iterable[Pairing]) -> range:
    """The rows for which every recording has a frame."""
    starts, stops = zip(*((each.first_row, each.first_row + len(each.frames)) for each in pairings), strict=True)
    return range(max(starts), max(*starts, min(stops)))
