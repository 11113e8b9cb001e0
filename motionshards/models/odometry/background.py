"""Tells the background from a mover.

Two frames cannot: a mover looks like a near, still object beside a travelling camera. A whole clip's solution fits
only one of them, though. Which of two solutions is the background's is then told by where their corners lie, and
not by how many there are, since a background surrounds what moves in front of it.
"""

import cv2
import numpy as np

from motionshards.models.odometry.scene import Scene
from motionshards.models.odometry.sightings import Sightings
from motionshards.schema.arrays import Array

_FITS_PX = 1.5
_REACH = 0.1
"""A corner's neighbourhood, as a share of the picture's mean side."""
_TIE = 1.2


def misfit(scene: Scene, seen: Sightings) -> tuple[Array, Array]:
    """For each sighting, whether its track strays from the scene, and the share of its neighbours that do.

    A short track fits almost any motion, so it counts for less among the neighbours.
    """
    posed = scene.posed[seen.frame]
    lengths = seen.per_track(posed)
    squares = seen.per_track(posed * np.minimum(scene.errors_px(seen), 4 * _FITS_PX) ** 2)
    strays = (squares > _FITS_PX**2 * (lengths - 1))[seen.track] & posed
    weights, around = np.clip(lengths - 1, 0.1, 6)[seen.track], np.empty(len(strays))
    places = (seen.xy / (_REACH * np.sqrt(np.ptp(seen.xy, axis=0).prod() + 1))).astype(np.float32)
    for rows in map(seen.rows, range(seen.frames)):
        x, y = places[rows].T
        nearness = np.maximum(1 - (x - x[:, None]) ** 2 - (y - y[:, None]) ** 2, 0)
        around[rows] = nearness @ (weights * strays)[rows] / (nearness @ weights[rows])
    return strays, (seen.per_track(around) / np.maximum(seen.per_track(), 1))[seen.track]


def fitting(scene: Scene, seen: Sightings) -> Array:
    """Whether each sighting's track fits the scene, among neighbours that mostly do."""
    strays, around = misfit(scene, seen)
    return ~strays & (around < 0.5) & scene.posed[seen.frame]


def spread(seen: Sightings) -> Array:
    """(T,) the area in square pixels that each frame's corners enclose."""
    frames = (seen.xy[seen.rows(t)].astype(np.float32) for t in range(seen.frames))
    return np.array([cv2.contourArea(cv2.convexHull(xy)) if len(xy) > 2 else 0 for xy in frames])


def _nearness(seen: Sightings) -> float:
    """Larger for what is nearer, or, without depth, for what crosses the picture faster."""
    if seen.has_depth:
        return -float(np.nanmedian(seen.depth_m))
    steps = [seen.xy[one] - seen.xy[other] for one, other in (seen.shared(t, t + 1) for t in range(seen.frames - 1))]
    return float(np.linalg.norm(np.concatenate(steps), axis=1).mean())


def is_behind(second: Sightings, first: Sightings) -> bool:
    """Whether the corners of a second motion are more likely the background than those of the first."""
    areas = spread(second)
    shown = areas > 0
    if shown.mean() < 0.25:
        return False
    ratio = areas[shown].mean() / max(spread(first)[shown].mean(), 1)
    return bool(ratio > _TIE or (ratio > 1 / _TIE and shown.mean() > 0.9 and _nearness(second) < _nearness(first)))


def is_surrounded(fitted: Sightings, unexplained: Sightings) -> bool:
    """Whether the corners of a motion lie, in nearly every frame, well inside others that it does not explain."""
    if not 0.2 * len(fitted.xy) < len(unexplained.xy) < 2 * len(fitted.xy):
        return False
    return bool((spread(unexplained) > _TIE * spread(fitted)).mean() > 0.85)
