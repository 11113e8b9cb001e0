"""Keeps each track's depth on one surface.

A track beside a depth edge reads the near surface in one frame and the far one in the next, although its point has
not moved. So a track is walked outwards from its query, and each depth is held against the one that its past
predicts.

A depth that leaps too far is replaced by that of the track's own surface, if a pixel nearby shows it. Otherwise it
stands if the track keeps moving that way, or moves across the picture too, as a real mover does. If not, it is NaN.
"""

import numpy as np

from motionshards.geometry.camera import lift, rays_through, transform
from motionshards.geometry.depth import depth_around
from motionshards.schema.arrays import Array

_TOLERANCE = 0.025
"""A step along the line of sight is allowed this share of the depth, besides the depth's noise."""
_NOISE_ALLOWED = 4
_MOST_NOISE = 0.03
"""Of the typical depth. Among few tracks, leaps would otherwise pass for noise."""
_FEWEST_TO_HOLD = 5
_RADIUS = 3
"""How many pixels away a track's own surface is sought."""


def _start(depth_m: Array, query_frame: Array) -> Array:
    """(N,) of the three frames with depth nearest to each query, the one whose depth is in the middle."""
    known = np.isfinite(depth_m)
    apart = np.where(known, np.abs(np.arange(len(depth_m))[:, None] - query_frame), np.inf)
    nearest = np.argsort(apart, axis=0, kind="stable")[:3]
    by_depth = np.take_along_axis(nearest, np.take_along_axis(depth_m, nearest, 0).argsort(axis=0, kind="stable"), 0)
    return np.where(known.sum(axis=0) >= 3, by_depth[len(by_depth) // 2], nearest[0])


def _noise(depth_m: Array) -> float:
    """Of the inverse depth, from how unevenly it changes. Stereo and most sensors err evenly in that."""
    bends = np.abs(np.diff(1 / depth_m, 2, axis=0))
    if not np.isfinite(bends).any():
        return 0.0
    return float(min(0.6 * np.nanmedian(bends), _MOST_NOISE / np.nanmedian(depth_m)))


def on_one_surface(
    track_depth_m: Array, xy: Array, query_frame: Array, depth_m: Array, intrinsics: Array, cam_to_world: Array | None
) -> Array:
    """The depths (T,N) of tracks (T,N,2), read from the images `depth_m` (T,H,W), without leaps."""
    frames, count = track_depth_m.shape
    poses = np.tile(np.eye(4), (frames, 1, 1)) if cam_to_world is None else cam_to_world
    origins, axes = poses[:, :3, 3], poses[:, :3, 2]
    rays = rays_through(xy, intrinsics) @ poses[:, :3, :3].mT
    read = np.where(np.isfinite(rays[..., 0]), track_depth_m, np.nan)
    points = origins[:, None] + rays * read[..., None]
    start, noise, kept = _start(read, query_frame), _NOISE_ALLOWED * _noise(read), track_depth_m.copy()
    for way in (1, -1):
        last, last_frame, speed = points[start, np.arange(count)], start.copy(), np.zeros((count, 3))
        for t in range(frames)[::way]:
            rows = np.flatnonzero(((t - start) * way > 0) & np.isfinite(read[t]))
            gap, found = np.abs(t - last_frame[rows])[:, None], read[t, rows]
            if_still, if_moving = ((last[rows] + k * gap * speed[rows] - origins[t]) @ axes[t] for k in (0, 1))
            expected = np.clip(found, np.minimum(if_still, if_moving), np.maximum(if_still, if_moving))
            allowed = expected * (_TOLERANCE + noise * expected)
            if len(odd := np.flatnonzero(np.abs(found - expected) > allowed)):
                tracks, jump = rows[odd], found[odd] - expected[odd]
                around = depth_around(depth_m, np.full(len(odd), t), xy[t, tracks], _RADIUS)
                misses = np.nan_to_num(np.abs(around - if_still[odd, None]), nan=np.inf)
                beside = around[np.arange(len(odd)), misses.argmin(axis=1)]
                across = np.linalg.norm(origins[t] + rays[t, tracks] * if_still[odd, None] - last[tracks], axis=1)
                path = points[np.clip(t + way * np.arange(-2, 2), 0, frames - 1)[:, None], tracks] @ axes[t]
                before_and_after = np.diff(path, axis=0)[::2] / jump
                is_beside = misses.min(axis=1) < allowed[odd]
                goes_on = ((before_and_after > 0.3) & (before_and_after < 3)).any(axis=0) & (gap[odd, 0] == 1)
                real = (goes_on & (np.abs(jump) < 0.3 * found[odd])) | (
                    ~is_beside & ((np.abs(jump) < allowed[odd] + across) | (frames == 2))
                )
                kept[t, tracks] = found[odd] = np.where(real, found[odd], np.where(is_beside, beside, np.nan))
            seen = np.isfinite(found)
            rows, now = rows[seen], origins[t] + rays[t, rows[seen]] * found[seen, None]
            step = (now - last[rows]) / gap[seen]
            # A step that noise can explain must not carry the track off during a long gap.
            speed[rows] = step * (np.linalg.norm(step, axis=1) > allowed[seen] / 2)[:, None]
            last[rows], last_frame[rows] = now, t
    return kept


def held_still(track_depth_m: Array, xy: Array, background: Array, intrinsics: Array, cam_to_world: Array) -> Array:
    """The depths (T,N), with the sensor's noise taken out of those `background` (N,) tracks that hardly leave it.

    Such a track is given, in every frame, the depth of its median point. It still lies on its own pixel's ray.
    The few frames in which it does leave the noise become NaN.
    """
    points = transform(cam_to_world, lift(xy, track_depth_m, intrinsics))
    known = np.isfinite(points[..., 0])
    rows, held = np.flatnonzero(background & (known.sum(axis=0) >= _FEWEST_TO_HOLD)), track_depth_m.copy()
    steady = np.vecdot(
        np.nanmedian(points[:, rows], axis=0) - cam_to_world[:, None, :3, 3], cam_to_world[:, None, :3, 2]
    )
    near = np.abs(held[:, rows] - steady) < steady * (_TOLERANCE + _NOISE_ALLOWED * _noise(held) * steady)
    still = near.sum(axis=0) >= 0.9 * known[:, rows].sum(axis=0)
    held[:, rows] = np.where(still, np.where(near, steady, np.nan), held[:, rows])
    return held
