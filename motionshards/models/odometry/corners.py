"""Finds corners and follows them through a clip.

Poses need points that can be placed to a tenth of a pixel, spread over the whole picture. A clip's stored tracks
are not chosen for that, and they depend on the queries and on --store, so the solver has corners of its own.
"""

import dataclasses
from collections.abc import Iterator

import cv2
import numpy as np

from motionshards.geometry.camera import inside
from motionshards.models.odometry.alignment import RADIUS, align, cut_patches, upright_warps
from motionshards.models.odometry.sightings import Sightings
from motionshards.schema.arrays import Array

_CORNERS = 350
_MIN_STRENGTH = 1e-5
"""Fainter corners than this are the noise of compression."""
_ALIKE = 0.8
"""A corner is lost when its patch correlates less than this."""
_STALE = 0.9
"""Below this correlation, or past this change of size, a corner's patch is cut afresh."""
_STALE_ZOOM = 1.4
_MIN_FOLLOWED = 12
_MAX_SKIPPED = 3
"""Frames in which nothing can be followed, such as a flash, are stepped over, up to this many in a row."""


@dataclasses.dataclass(frozen=True)
class _Picture:
    smooth: Array
    """float32 grey."""
    even: Array
    """uint8 with the local contrast evened out, since Lucas-Kanade cannot follow a change of exposure."""

    @classmethod
    def of(cls, rgb: Array) -> "_Picture":
        smooth = cv2.GaussianBlur(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32), (0, 0), 0.7)
        detail = smooth - cv2.blur(smooth, (31, 31))
        contrast = cv2.blur(np.abs(detail), (31, 31)) + 6
        return cls(smooth, np.clip(128 + 50 * detail / contrast, 0, 255).astype(np.uint8))


@dataclasses.dataclass(frozen=True)
class _Corners:
    track: Array
    warps: Array
    """(N,2,3) from the patch to the frame. The last column is the corner's place."""
    patches: Array
    solvers: Array

    @classmethod
    def at(cls, picture: _Picture, xy: Array, first_track: int) -> "_Corners":
        return cls(first_track + np.arange(len(xy)), upright_warps(xy), *cut_patches(picture.smooth, xy))

    @property
    def xy(self) -> Array:
        return self.warps[:, :, 2]

    def __getitem__(self, rows: Array | slice) -> "_Corners":
        return _Corners(*(values[rows] for values in vars(self).values()))

    def __add__(self, other: "_Corners") -> "_Corners":
        return _Corners(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


def _find(picture: _Picture, taken: Array) -> Array:
    """(N,2) new corners, away from those at `taken`. Faint ones count, so that a plain background has its share."""
    height, width = picture.smooth.shape
    spacing = max(4, round(np.sqrt(height * width / _CORNERS) * 0.65))
    free = np.zeros((height, width), np.uint8)
    free[RADIUS + 2 : -RADIUS - 2, RADIUS + 2 : -RADIUS - 2] = 1
    for point in taken.round().astype(int).tolist():
        cv2.circle(free, point, spacing, 0, -1)
    found = cv2.goodFeaturesToTrack(picture.even, _CORNERS - len(taken), 0.01, spacing, mask=free, blockSize=5)
    if found is None:
        return np.empty((0, 2))
    column, row = found[:, 0].astype(int).T
    strength = cv2.cornerMinEigenVal(picture.smooth / 255, 5)
    return found[strength[row, column] > _MIN_STRENGTH, 0].astype(float)


def _lucas_kanade(before: Array, after: Array, xy: Array, window: int, levels: int) -> tuple[Array, Array]:
    stop = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.05
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, xy.astype(np.float32), None, winSize=(window, window), maxLevel=levels, criteria=stop
    )
    return moved.astype(float), found[:, 0].astype(bool)


def _homographies(start: Array, end: Array, tolerance_px: float) -> list[Array]:
    """The motion that most matches share, and that of most of the others, such as a mover's or the ground's."""
    motions: list[Array] = []
    while len(motions) < 2 and len(start) >= _MIN_FOLLOWED:
        found, agree = cv2.findHomography(start, end, cv2.USAC_FAST, tolerance_px, maxIters=200)
        if found is None or agree.sum() < 8 or not 0.4 < np.linalg.det(found[:2, :2]) < 2.5:
            break
        motions.append(found)
        start, end = start[agree[:, 0] == 0], end[agree[:, 0] == 0]
    return motions


def _motions(before: _Picture, after: _Picture, xy: Array) -> Iterator[Array]:
    """Guesses at how parts of the picture moved. The last come from descriptors, which are slow but reach any way."""
    tolerance_px, start = max(after.even.shape) / 120, xy[:: max(1, len(xy) // 70)]
    end, found = _lucas_kanade(before.even, after.even, start, 16, 3)
    yield from [*_homographies(start[found], end[found], tolerance_px), np.eye(3), np.eye(3)][:2]
    orb = cv2.ORB_create(500, nlevels=3, edgeThreshold=16, fastThreshold=10)
    (first, one), (second, other) = (orb.detectAndCompute(picture.even, None) for picture in (before, after))
    if one is not None and other is not None:
        matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(one, other)
        pairs = np.reshape([(first[match.queryIdx].pt, second[match.trainIdx].pt) for match in matches], (-1, 2, 2))
        yield from _homographies(pairs[:, 0], pairs[:, 1], 2 * tolerance_px)


def _follow(corners: _Corners, before: _Picture, after: _Picture, homography: Array) -> _Corners:
    """The corners that are found again, starting from where the picture's motion as a whole takes them."""
    # Each patch's centre, and the points one pixel along each of its axes.
    tips = corners.xy[:, None] + np.concatenate([np.zeros((len(corners.xy), 1, 2)), corners.warps.mT[:, :2]], axis=1)
    tips = cv2.perspectiveTransform(tips, homography)
    carried = cv2.warpPerspective(before.even, homography, before.even.shape[::-1], borderValue=128)
    xy, found = _lucas_kanade(carried, after.even, tips[:, 0], 8, 2)
    warps = np.concatenate([(tips[:, 1:] - tips[:, :1]).mT, xy[..., None]], axis=2)
    warps = np.nan_to_num(warps).astype(np.float32)
    likeness = align(after.smooth, corners.patches, corners.solvers, warps)
    kept = found & (likeness > _ALIKE) & (np.linalg.norm(warps[:, :, 2] - xy, axis=1) < 1.5)
    height, width = after.even.shape
    kept &= inside(warps[:, :, 2] - RADIUS, (width - 2 * RADIUS, height - 2 * RADIUS))
    moved = dataclasses.replace(corners, warps=warps)[kept]
    zoom = np.abs(np.log(np.linalg.norm(moved.warps[:, :, :2], axis=1) + 1e-9)).max(axis=1)
    stale = (likeness[kept] < _STALE) | (zoom > np.log(_STALE_ZOOM))
    moved.patches[stale], moved.solvers[stale] = cut_patches(after.smooth, moved.xy[stale])
    moved.warps[stale, :, :2] = np.eye(2)
    return moved


def _by_chance(corners: _Corners, moved: _Corners) -> bool:
    """After a cut, a few patches still fit somewhere. Unlike true matches, they do not move as their neighbours do."""
    if not _MIN_FOLLOWED <= len(moved.xy) < 0.3 * len(corners.xy):
        return False
    start = corners.xy[np.nonzero(moved.track[:, None] == corners.track)[1]]
    neighbour = np.linalg.norm(start[:, None] - start, axis=2).argsort(axis=1, kind="stable")[:, 1]
    apart, steps = np.linalg.norm(start - start[neighbour], axis=1), moved.xy - start
    alike = np.linalg.norm(steps - steps[neighbour], axis=1) < 1 + 0.1 * apart
    return bool(alike.mean() < 0.5 or alike.sum() < _MIN_FOLLOWED)


def _step(corners: _Corners, before: _Picture, after: _Picture) -> _Corners:
    """Tries one guess after another on the corners that are still missing."""
    moved = corners[:0]
    for attempt, homography in enumerate(_motions(before, after, corners.xy) if len(corners.xy) else ()):
        moved += _follow(corners[~np.isin(corners.track, moved.track)], before, after, homography)
        if len(moved.xy) > (0.85 if attempt == 0 else 0.55) * len(corners.xy):
            break
    return corners[:0] if _by_chance(corners, moved) else moved


def _sweep(rgb: Array) -> Iterator[tuple[Array, Array, Array]]:
    """The frame, track number and place of each corner, a frame at a time."""
    before = _Picture.of(rgb[0])
    corners = _Corners.at(before, _find(before, np.empty((0, 2))), 0)
    next_track, last, t = len(corners.xy), 0, 0
    yield np.full(len(corners.xy), 0), corners.track, corners.xy
    while (t := t + 1) < len(rgb):
        after = _Picture.of(rgb[t])
        moved = _step(corners, before, after)
        if len(moved.xy) < _MIN_FOLLOWED:
            if len(corners.xy) >= _MIN_FOLLOWED and t - last <= _MAX_SKIPPED and t < len(rgb) - 1:
                continue
            # Nothing bridges the gap, so tracking starts afresh at its first frame.
            t, moved = last + 1, corners[:0]
            after = _Picture.of(rgb[t])
        corners, before, last = moved, after, t
        if len(corners.xy) < 0.9 * _CORNERS:
            corners += _Corners.at(after, _find(after, corners.xy), next_track)
            next_track += len(corners.xy) - len(moved.xy)
        yield np.full(len(corners.xy), t), corners.track, corners.xy


def track_corners(rgb: Array) -> Sightings:
    """The corners of `rgb`, (T,H,W,3) uint8, that were found in more than one frame. Their depth is left unknown."""
    frame, track, xy = map(np.concatenate, zip(*_sweep(rgb), strict=True))
    tracks = int(track.max(initial=0)) + 1
    sightings = Sightings(len(rgb), tracks, frame, track, xy.astype(float), np.full(len(xy), np.nan))
    return sightings.where(sightings.per_track()[track] > 1)
