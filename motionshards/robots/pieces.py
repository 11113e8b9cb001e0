"""Follows corners through a video, and cuts their tracks into the short pieces that cameras are fitted to."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from motionshards.schema.arrays import Array

SAMPLES = 8
_FEWEST_SAMPLES = 4
_LONGEST_S = 3.0
"""A corner slides over a surface that turns, so longer pieces fit no rigid link."""
_LEAST_MOTION_PX = 2.0
_SPACING_PX = 3
_CHANGED_LEVELS = 10
_ROUND_TRIP_PX = 0.3
_FEWEST_WITNESSES = 25
_UNTIL = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS
_ROUGH = {"winSize": (9, 9), "maxLevel": 3, "criteria": (_UNTIL, 8, 0.1)}
_FINE = {"winSize": (5, 5), "maxLevel": 0, "criteria": (_UNTIL, 12, 0.02), "flags": cv2.OPTFLOW_USE_INITIAL_FLOW}
"""A wide window takes in the background beside a link, which holds the corner back."""


@dataclasses.dataclass(frozen=True)
class Pieces:
    """Short stretches of tracks. Each is placed along the ray of its first sample, which need not be the earliest."""

    frame: Array
    """(N,S) the frame of each sample. The first `count` are real, and the others repeat the first."""
    xy: Array
    """(N,S,2)"""
    count: Array

    def __len__(self) -> int:
        return len(self.count)

    def take(self, rows: Array) -> "Pieces":
        return Pieces(self.frame[rows], self.xy[rows], self.count[rows])

    @property
    def real(self) -> Array:
        """(N,S) whether each sample is more than padding."""
        return np.arange(self.frame.shape[1]) < self.count[:, None]

    @functools.cached_property
    def motion_px(self) -> Array:
        """(N,) the root mean square distance of each piece's samples from their centre."""
        weight = self.real / np.maximum(self.count, 1)[:, None]
        centre = np.einsum("ns,nsi->ni", weight, self.xy)
        return np.sqrt(np.einsum("ns,nsi->n", weight, np.square(self.xy - centre[:, None])))


def joined(parts: Sequence[Pieces], frames: Sequence[int]) -> Pieces:
    """The pieces of videos with these numbers of frames, as if they were one video."""
    starts = np.cumsum([0, *frames[:-1]])
    return Pieces(
        np.concatenate([part.frame + start for part, start in zip(parts, starts, strict=True)]),
        np.concatenate([part.xy for part in parts]),
        np.concatenate([part.count for part in parts]),
    )


def _new_corners(before: Array, after: Array, taken: Array, wanted: int) -> Array:
    """Corners of the first frame at which the picture changes, and which are not being followed yet."""
    free = cv2.dilate((cv2.absdiff(before, after) > _CHANGED_LEVELS).astype(np.uint8), np.ones((3, 3), np.uint8))
    occupied = np.zeros_like(free)
    x, y = np.rint(taken).astype(int).T
    occupied[y, x] = 1
    free[cv2.dilate(occupied, np.ones((2 * _SPACING_PX - 1,) * 2, np.uint8)) > 0] = 0
    left, top, width, height = cv2.boundingRect(free)
    if min(width, height) < _SPACING_PX:
        return taken[:0]
    box = np.s_[top : top + height, left : left + width]
    corners = cv2.goodFeaturesToTrack(before[box], wanted, 0.005, _SPACING_PX, mask=free[box])
    if corners is None:
        return taken[:0]
    return corners.reshape(-1, 2) + np.array([left, top], np.float32)


def _step(before: Array, after: Array, xy: Array) -> tuple[Array, Array]:
    """Where the points go, and whether each one finds its way back."""
    there, _, _ = cv2.calcOpticalFlowPyrLK(before, after, xy, None, **_ROUGH)
    there, found, _ = cv2.calcOpticalFlowPyrLK(before, after, xy, there, **_FINE)
    back, found_back, _ = cv2.calcOpticalFlowPyrLK(after, before, there, xy.copy(), **_FINE)
    good = (found & found_back).ravel().astype(bool) & (np.linalg.norm(back - xy, axis=1) < _ROUND_TRIP_PX)
    return there, good & ((there >= 1) & (there <= np.array(after.shape[::-1]) - 2)).all(axis=1)


def _cut(frames: Array, xy: Array, time_s: Array) -> Iterable[tuple[Array, Array, int]]:
    """The pieces of one track that move."""
    parts = math.ceil((time_s[frames[-1]] - time_s[frames[0]]) / _LONGEST_S)
    for rows in np.array_split(np.arange(len(frames)), max(1, min(parts, len(frames) // _FEWEST_SAMPLES))):
        if np.ptp(xy[rows], axis=0).max() < _LEAST_MOTION_PX:
            continue
        count = min(len(rows), SAMPLES)
        samples = np.full(SAMPLES, count // 2)
        samples[:count] = (np.arange(count) + count // 2) % count
        chosen = rows[samples * (len(rows) - 1) // (count - 1)]
        yield frames[chosen], xy[chosen], count


def follow_corners(greys: Iterable[Array], time_s: Array, breaks: Array, most_corners: int) -> Pieces:
    """The pieces that move in a video.

    `breaks` (T,) is true for each frame that does not follow on from the one before it.
    """
    sightings = [np.empty((0, 4))]
    xy, track = np.empty((0, 2), np.float32), np.empty(0, int)
    tracks, before = 0, None
    for frame, grey in enumerate(greys):
        if before is None or breaks[frame]:
            xy, track, before = xy[:0], track[:0], grey
            continue
        if len(xy) < 0.85 * most_corners:
            fresh = _new_corners(before, grey, xy, most_corners - len(xy))
            ids = tracks + np.arange(len(fresh))
            sightings.append(np.column_stack([ids, np.full(len(ids), frame - 1), fresh]))
            xy, track, tracks = np.concatenate([xy, fresh]), np.concatenate([track, ids]), tracks + len(ids)
        if len(xy):
            there, good = _step(before, grey, xy)
            moved_px = np.linalg.norm(there - xy, axis=1)
            # A corner that stays behind while others move is on the background, and would hold its place for ever.
            if np.quantile(moved_px, 0.9) > 1:
                good &= moved_px > 0.08
            xy, track = there[good], track[good]
            sightings.append(np.column_stack([track, np.full(len(track), frame), xy]))
        before = grey

    rows = np.concatenate(sightings)
    rows = rows[np.bincount(rows[:, 0].astype(int))[rows[:, 0].astype(int)] >= _FEWEST_SAMPLES]
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    cut: list[tuple[Array, Array, int]] = []
    for one in np.split(rows, np.flatnonzero(np.diff(rows[:, 0])) + 1):
        if len(one):
            cut += _cut(one[:, 1].astype(int), one[:, 2:], time_s)
    frames = np.array([each[0] for each in cut], np.int64).reshape(-1, SAMPLES)
    points = np.array([each[1] for each in cut], float).reshape(-1, SAMPLES, 2)
    return Pieces(frames, points, np.array([each[2] for each in cut], np.int64))


def view_shift_px(greys: Sequence[Array]) -> float:
    """How far even the stillest tenth of the picture moves between two of these frames."""
    shifts_px = [0.0]
    for before, after in itertools.pairwise(greys):
        corners = cv2.goodFeaturesToTrack(before, 80, 0.002, min(before.shape) / 12)
        if corners is not None:
            xy = corners.reshape(-1, 2)
            there, good = _step(before, after, xy)
            if good.sum() >= _FEWEST_WITNESSES:
                shifts_px.append(np.quantile(np.linalg.norm(there - xy, axis=1)[good], 0.1))
    return float(max(shifts_px))
