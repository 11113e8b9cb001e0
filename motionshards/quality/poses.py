"""How far the images disagree with the camera's poses."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from motionshards.clip import Clip
from motionshards.geometry.camera import inside, lift, project, resize_points, transform
from motionshards.geometry.flow import sample, squared_length
from motionshards.labels.queries import grid_queries
from motionshards.schema.arrays import Array

GAP_S = 0.33
"""Frames are compared over this long, since an error in the poses grows with time faster than noise does."""
NEAREST_M = 0.1
STILL_SHARE = 0.3
"""At least this share of the image is taken to be still; the score is that quantile of the errors."""
_PAIRS = 6
_MIN_POINTS = 20


@dataclasses.dataclass(frozen=True)
class Matches:
    """The same points in two frames, (N,2) each, in stored pixels."""

    first: int
    second: int
    start: Array
    end: Array


def _from_flow(clip: Clip, first: int, second: int) -> Matches:
    assert clip.flow is not None
    start = xy = grid_queries(16, clip.label_size)[:, 1:]
    kept = np.ones(len(start), bool)
    for t in range(first, second):
        step = sample(clip.flow.forward[t], xy)
        xy = xy + step
        kept &= inside(xy, clip.label_size) & (squared_length(step + sample(clip.flow.backward[t], xy)) < 1)
    return Matches(first, second, *(resize_points(each[kept], clip.label_size, clip.size) for each in (start, xy)))


def _matches(clip: Clip) -> Iterator[Matches]:
    frames, tracks = len(clip.rgb), clip.fields.get("tracks")
    step_s = max(np.ptp(clip.fields["time"]) / (frames - 1), 1e-6)
    gap = int(np.clip(round(GAP_S / step_s), 1, frames - 1))
    for first in np.unique(np.linspace(0, frames - 1 - gap, _PAIRS).round().astype(int)).tolist():
        if clip.flow is not None:
            yield _from_flow(clip, first, first + gap)
        elif tracks is not None:
            seen = clip.fields["tracks_visible"][[first, first + gap]].all(axis=0)
            yield Matches(first, first + gap, tracks[first, seen], tracks[first + gap, seen])


def predicted_pixels(start: Array, end: Array, depth_m: Array, intrinsics: Array, to_next: Array) -> Array:
    """(N,2) where a still point seen at `start` would be after the camera's move.

    Where the depth is NaN, that is the place nearest to `end` on the epipolar segment from infinitely far to NEAREST_M.
    """
    rays, shift = lift(start, np.ones(len(start)), intrinsics) @ to_next[:3, :3].T, to_next[:3, 3]
    # A camera that moves forward passes the nearest points; the segment ends short of those.
    most = np.minimum(1 / NEAREST_M, 0.95 * rays[:, 2] / max(-shift[2], 1e-9))
    known = np.isfinite(depth_m)
    far, near = (
        project(rays + np.where(known, 1 / depth_m, limit)[:, None] * shift, intrinsics) for limit in (0, most)
    )
    along = near - far
    share = np.clip(((end - far) * along).sum(axis=1) / np.maximum(squared_length(along), 1e-12), 0, 1)
    return far + share[:, None] * along


def distance_to_prediction(start: Array, end: Array, depth_m: Array, intrinsics: Array, to_next: Array) -> Array:
    """(N,) pixels from `end` to `predicted_pixels`."""
    return np.linalg.norm(predicted_pixels(start, end, depth_m, intrinsics, to_next) - end, axis=1)


def pose_error_px(clip: Clip) -> float | None:
    """None without poses or matches, or when poses and images agree that the camera barely moves."""
    poses, intrinsics = clip.fields.get("cam_to_world"), clip.fields.get("intrinsics")
    if poses is None or intrinsics is None:
        return None
    errors, moves = [], []
    for pair in _matches(clip):
        if len(pair.start) < _MIN_POINTS or not np.isfinite(poses[[pair.first, pair.second]]).all():
            continue
        to_next = np.linalg.inv(poses[pair.second]) @ poses[pair.first]
        depth_m = np.full(len(pair.start), np.nan)
        if clip.depth_m is not None:
            depth_m = sample(clip.depth_m[pair.first], resize_points(pair.start, clip.size, clip.label_size))
        distances = distance_to_prediction(pair.start, pair.end, depth_m, intrinsics, to_next)
        with_depth = np.isfinite(depth_m)
        errors.append(np.quantile(distances[with_depth] if with_depth.mean() > 0.5 else distances, STILL_SHARE))
        a_metre_away = transform(to_next, lift(pair.start, np.ones(len(pair.start)), intrinsics))
        moves.append(np.median(np.linalg.norm(project(a_metre_away, intrinsics) - pair.start, axis=1)))
    if not errors or max(*moves, np.mean(errors)) < 1:
        return None
    return float(np.mean(errors))
