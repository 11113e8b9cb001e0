"""Covers a link's surface with a few capsules."""

import numpy as np

from motionshards.schema.arrays import Array

_MOST_CAPSULES = 6
_FEWEST_POINTS = 40
_CLOSE_ENOUGH_M = 0.004
_SECTORS = 8


def _in_own_axes(points: Array) -> tuple[Array, Array, Array]:
    """The middle of the points' box, its axes as rows with the longest first, and the points in those axes."""
    axes = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[2]
    turned = points @ axes.T
    middle = (turned.min(axis=0) + turned.max(axis=0)) / 2
    return middle @ axes, axes, turned - middle


def _capsule(points: Array) -> Array:
    middle, axes, own = _in_own_axes(points)
    distance_m = np.linalg.norm(own[:, 1:], axis=1)
    sector = np.floor(np.arctan2(own[:, 1], own[:, 2]) / (2 * np.pi) * _SECTORS)
    # A mesh may have surfaces inside it, which no camera sees, so only the outer points in each direction count.
    radius_m = np.mean([distance_m[sector == each].max() for each in np.unique(sector)]) * 0.85
    half_m = max(0.0, own[:, 0].max() - radius_m)
    return np.array([*(middle - half_m * axes[0]), *(middle + half_m * axes[0]), radius_m])


def _nearest(capsules: Array, points: Array) -> tuple[Array, Array, Array]:
    """For each point: its capsule, how far outside that it is, and (N,7) how that changes with the capsule."""
    along, offset = capsules[:, 3:6] - capsules[:, :3], points[:, None] - capsules[:, :3]
    share = np.clip(np.vecdot(offset, along) / (np.vecdot(along, along) + 1e-12), 0, 1)[..., None]
    away = offset - share * along
    distance_m = np.linalg.norm(away, axis=-1) + 1e-9
    index = (distance_m - capsules[:, 6]).argmin(axis=1)
    own = np.arange(len(points)), index
    normal = away[own] / distance_m[own][:, None]
    slopes = -np.column_stack([(1 - share[own]) * normal, share[own] * normal, np.ones(len(points))])
    return index, distance_m[own] - capsules[index, 6], slopes


def _settled(capsules: Array, points: Array) -> Array:
    """The capsules, moved so that their surface comes nearer to the points."""
    capsules = capsules.copy()
    for _ in range(8):
        index, outside_m, slopes = _nearest(capsules, points)
        for each in np.unique(index):
            own = index == each
            damping = 0.03 * own.sum() * np.eye(7)
            capsules[each] -= np.linalg.solve(slopes[own].T @ slopes[own] + damping, slopes[own].T @ outside_m[own])
        capsules[:, 6] = np.maximum(capsules[:, 6], 0.002)
    return capsules


def capsules_around(points: Array) -> Array:
    """(C,7) start, end and radius, for (N,3) points spread over a surface. The worst capsule is split until all fit."""
    capsules = _settled(_capsule(points)[None], points)
    while len(capsules) < _MOST_CAPSULES:
        index, outside_m, _ = _nearest(capsules, points)
        worst = np.bincount(index, outside_m**2).argmax()
        part = points[index == worst]
        own = _in_own_axes(part)[2]
        cuts = [own[:, axis] < np.median(own[:, axis]) for axis in range(2)]
        cuts = [below for below in cuts if min(below.sum(), (~below).sum()) >= _FEWEST_POINTS]
        if not cuts or np.sqrt(np.mean(outside_m**2)) < _CLOSE_ENOUGH_M:
            break
        others = np.delete(capsules, worst, axis=0)
        tries = [_settled(np.vstack([others, _capsule(part[below]), _capsule(part[~below])]), points) for below in cuts]
        capsules = min(tries, key=lambda each: np.square(_nearest(each, points)[1]).sum())
    return capsules
