"""Finds the one rigid shape, and its pose in each frame, that best explain some 3D tracks."""

import dataclasses

import numpy as np

from motionshards.geometry.camera import nearest_rotation, rigid, transform_back
from motionshards.schema.arrays import Array

_FEWEST_POINTS = 6
_ROUNDS, _FIRST_ROUNDS = 8, 2
_LEAST_NOISE_M = 0.0005


@dataclasses.dataclass(frozen=True)
class RigidFit:
    poses: Array
    """(T,4,4) from the shape to the tracks' world; NaN at a frame that shows too little of the shape."""
    turn_error_rad: Array
    """(T,) how far the points' scatter leaves each pose's rotation open, about its least certain axis."""
    residual_m: float
    """How far the tracks stray from the shape, as the distance that three quarters keep to in the worst frames."""
    jitter_m: float
    """The same distance between one frame and the next, which is the noise that even a rigid thing has."""
    radius_m: float
    """The root mean square distance of the shape's points from their centre."""


def fit_rigid_motion(points: Array) -> RigidFit | None:
    """`points` is (T,N,3), with NaN where a point is unknown. Tracks that slip or stray count for little.

    The result is None if fewer than two frames show enough of the points.
    """
    points = points.astype(float)
    poses, shape = _grown(points)
    misses_m = _misses(points, poses, shape)
    posed = np.flatnonzero(np.isfinite(poses[:, 0, 0]))
    if len(posed) < 2:
        return None
    for _ in range(_ROUNDS):
        weights = _weights(misses_m)
        shape = _mean_shape(points, poses, weights)
        poses[posed] = _best_poses(shape, points[posed], weights[posed])
        misses_m = _misses(points, poses, shape)
    turn_error_rad = np.full(len(points), np.inf)
    for t in posed:
        turn_error_rad[t] = _turn_error(shape, misses_m[t])
    known = shape[np.isfinite(shape[:, 0])]
    by_frame = [np.quantile(row[np.isfinite(row)], 0.75) for row in misses_m[posed]]
    steps_m = np.linalg.norm(np.diff(transform_back(poses[posed], points[posed]), axis=0), axis=-1)
    steps_m = steps_m[np.isfinite(steps_m)]
    return RigidFit(
        poses,
        turn_error_rad,
        residual_m=float(np.quantile(by_frame, 0.9)),
        jitter_m=float(np.quantile(steps_m, 0.75)) if len(steps_m) else 0.0,
        radius_m=float(np.sqrt(known.var(axis=0).sum())),
    )


def _grown(points: Array) -> tuple[Array, Array]:
    """First poses and shape. It starts at the frame with the most points, and takes in others as they appear."""
    known = np.isfinite(points[..., 0])
    start = int(known.sum(axis=1).argmax())
    poses, shape = np.full((len(points), 4, 4), np.nan), points[start].copy()
    for t in (*range(start, len(points)), *range(start - 1, -1, -1)):
        on_shape = np.isfinite(shape[:, 0])
        weights = (known[t] & on_shape)[None].astype(float)
        if weights.sum() < _FEWEST_POINTS:
            continue
        frame = slice(t, t + 1)
        for _ in range(_FIRST_ROUNDS):
            poses[frame] = _best_poses(shape, points[frame], weights)
            weights = _weights(_misses(points[frame], poses[frame], shape))
        new = known[t] & ~on_shape
        shape[new] = transform_back(poses[t], points[t, new])
    return poses, shape


def _best_poses(shape: Array, points: Array, weights: Array) -> Array:
    """Kabsch's least squares solution for each frame. An unknown point must have no weight."""
    shape, points = np.nan_to_num(shape), np.nan_to_num(points)
    weights = (weights / weights.sum(axis=1, keepdims=True))[..., None]
    shape_centres, centres = (weights * shape).sum(axis=1), (weights * points).sum(axis=1)
    rotations = nearest_rotation((weights * (points - centres[:, None])).mT @ (shape - shape_centres[:, None]))
    return rigid(rotations, centres - (rotations @ shape_centres[..., None])[..., 0])


def _misses(points: Array, poses: Array, shape: Array) -> Array:
    return np.linalg.norm(transform_back(poses, points) - shape, axis=-1)


def _weights(misses_m: Array) -> Array:
    """(T,N), lower for a point that misses by more than most do, and for the whole of a track that often does."""
    known = np.isfinite(misses_m)
    squares = np.where(known, np.square(misses_m / max(np.median(misses_m[known]), _LEAST_NOISE_M)), 0)
    of_track = squares.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    return known / (1 + squares / 2) / (1 + of_track / 2)


def _mean_shape(points: Array, poses: Array, weights: Array) -> Array:
    sums = (np.nan_to_num(transform_back(poses, points)) * weights[..., None]).sum(axis=0)
    totals = weights.sum(axis=0)[:, None]
    return np.divide(sums, totals, out=np.full_like(sums, np.nan), where=totals > 0)


def _turn_error(shape: Array, misses_m: Array) -> float:
    """Points along one line leave the turn about that line open, however many they are."""
    seen = np.isfinite(misses_m)
    spreads_m = np.linalg.svd(shape[seen] - shape[seen].mean(axis=0), compute_uv=False)
    return float(max(np.median(misses_m[seen]), _LEAST_NOISE_M) / max(np.hypot(*spreads_m[1:]), 1e-9))
