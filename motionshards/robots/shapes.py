"""Covers a link's surface with a few capsules."""

import numpy as np

from motionshards.schema.arrays import Array

_MOST_CAPSULES = 6
_FEWEST_POINTS = 30
_LEAST_SAVING = 0.06
"""A part is cut in two if that saves this share of the link's volume."""
_SECTORS = 8


def _in_own_axes(points: Array) -> tuple[Array, Array, Array]:
    """The middle of the points' box, its axes as rows with the longest first, and the points in those axes."""
    axes = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[2]
    turned = points @ axes.T
    middle = (turned.min(axis=0) + turned.max(axis=0)) / 2
    return middle @ axes, axes, turned - middle


def _volume(points: Array) -> float:
    """Of the cylinder around the points."""
    own = _in_own_axes(points)[2]
    return float(np.ptp(own[:, 0]) * np.pi * np.quantile(np.square(own[:, 1:]).sum(axis=1), 0.95))


def _best_cut(points: Array) -> tuple[float, list[Array]]:
    """The volume that the best cut saves, and the two parts."""
    own, whole = _in_own_axes(points)[2], _volume(points)
    best: tuple[float, list[Array]] = (0.0, [points])
    for axis in range(2):
        for share in (-0.4, 0.0, 0.4):
            below = own[:, axis] < share * own[:, axis].max()
            if min(below.sum(), (~below).sum()) >= _FEWEST_POINTS:
                parts = [points[below], points[~below]]
                best = max(best, (whole - sum(map(_volume, parts)), parts), key=lambda each: each[0])
    return best


def _capsule(points: Array) -> Array:
    middle, axes, own = _in_own_axes(points)
    distance_m = np.linalg.norm(own[:, 1:], axis=1)
    sector = np.floor(np.arctan2(own[:, 1], own[:, 2]) / (2 * np.pi) * _SECTORS)
    # A mesh may have surfaces inside it, which no camera sees, so only the outer points in each direction count.
    radius_m = np.mean([np.quantile(distance_m[sector == each], 0.75) for each in np.unique(sector)])
    half_m = max(0.0, own[:, 0].max() - 0.75 * radius_m)
    return np.array([*(middle - half_m * axes[0]), *(middle + half_m * axes[0]), radius_m])


def capsules_around(points: Array) -> Array:
    """(C,7) start, end and radius, for (N,3) points spread over a surface."""
    parts, cuts = [points], [_best_cut(points)]
    while len(parts) < _MOST_CAPSULES:
        index = int(np.argmax([saving for saving, _ in cuts]))
        if cuts[index][0] <= _LEAST_SAVING * sum(map(_volume, parts)):
            break
        halves = cuts[index][1]
        parts[index : index + 1] = halves
        cuts[index : index + 1] = map(_best_cut, halves)
    return np.array([_capsule(part) for part in parts])
