"""A camera that stays in one place: it is still, or it only turns."""

import numpy as np
from scipy.optimize import minimize_scalar

from motionshards.geometry.camera import nearest_rotation, project, rays_through, rigid
from motionshards.models.odometry.scene import Scene
from motionshards.models.odometry.sightings import MIN_POINTS, Sightings
from motionshards.schema.arrays import Array

_GUESSES = 40
_NOISE_PX = 0.5


def _directions(xy: Array, intrinsics: Array) -> Array:
    rays = rays_through(xy, intrinsics)
    return rays / np.linalg.norm(rays, axis=1, keepdims=True)


def _turn_onto(directions: Array, xy: Array, intrinsics: Array) -> tuple[Array, Array]:
    """The (3,3) rotation that shows most of `directions` at `xy`, and the (N,) pixels by which each misses."""
    targets = _directions(xy, intrinsics)
    pairs = np.random.default_rng(0).integers(len(xy), size=(_GUESSES, 2))
    turns = nearest_rotation(targets[pairs].mT @ directions[pairs])
    chords = np.maximum(2 - 2 * np.vecdot(directions @ turns.mT, targets), 0) * intrinsics[0, 0] ** 2
    closeness = 1 / (1 + chords / _NOISE_PX**2)
    weights = closeness[np.argmax(closeness.sum(axis=1))]
    for _ in range(3):
        turn = nearest_rotation((targets.T * weights**2) @ directions)
        misses = np.linalg.norm(project(directions @ turn.T, intrinsics) - xy, axis=1)
        weights = 1 / (1 + (misses / max(2 * _NOISE_PX, np.quantile(misses, 0.3))) ** 2)
    return turn, misses


def turn_misses_px(seen: Sightings, first: int, second: int, intrinsics: Array) -> Array:
    """For the corners that two frames share, how much of their motion no turn explains."""
    one, other = seen.shared(first, second)
    return _turn_onto(_directions(seen.xy[one], intrinsics), seen.xy[other], intrinsics)[1]


def is_still(seen: Sightings) -> bool:
    """Whether a good part of the corners stay where they are, all through the clip."""
    moves = (seen.xy[one] - seen.xy[other] for one, other in (seen.shared(*pair) for pair in seen.distant_pairs(6)))
    return bool(min(((np.linalg.norm(move, axis=1) < 0.3).mean() for move in moves), default=0) > 0.2)


def only_turns(seen: Sightings, intrinsics: Array) -> bool:
    """Whether turns explain a good part of the corners exactly, and the rest not at all.

    Parallax comes in every size, so many near misses mean that the camera travels before a far background.
    """
    misses = [turn_misses_px(seen, *pair, intrinsics) for pair in seen.distant_pairs(6)]
    close, near = (np.array([(each < limit_px).mean() for each in misses]) for limit_px in (0.6, 3))
    return bool(misses and (close > 0.3).all() and (close > 0.75 * near).all())


def solve_turning(seen: Sightings, intrinsics: Array, still: bool = False) -> Scene:
    """The scene of a camera that never leaves the origin. Each point is a unit away, where it was first seen."""
    scene = Scene.empty(seen, intrinsics)
    scene.motion = "still" if still else "turning"
    for t in np.unique(seen.frame):
        rows, turn = seen.rows(t), np.eye(3)
        known = np.isfinite(scene.points[seen.track[rows], 0])
        if scene.posed.any():
            if known.sum() < MIN_POINTS:
                continue
            old = rows[known]
            turn = turn if still else _turn_onto(scene.points[seen.track[old]], seen.xy[old], intrinsics)[0]
        scene.world_to_cam[t] = rigid(turn, np.zeros(3))
        scene.points[seen.track[rows[~known]]] = _directions(seen.xy[rows[~known]], intrinsics) @ turn
    return scene


def focal_of_turning(seen: Sightings, intrinsics: Array) -> Array:
    """The intrinsics with the focal length at which turns best explain the corners' motion."""
    pairs = seen.distant_pairs(4)

    def scaled(log_factor: float) -> Array:
        return intrinsics @ np.diag([np.exp(log_factor), np.exp(log_factor), 1])

    def cost(log_factor: float) -> float:
        return sum(np.log(0.01 + turn_misses_px(seen, *pair, scaled(log_factor)) ** 2).mean() for pair in pairs)

    return scaled(minimize_scalar(cost, bounds=(-1.1, 1.4), options={"xatol": 0.01}).x) if pairs else intrinsics
