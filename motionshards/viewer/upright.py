"""Turns any world the right way up, and fits it into the 3D view."""

from collections.abc import Sequence

import numpy as np

from motionshards.geometry.camera import rigid
from motionshards.schema.arrays import Array
from motionshards.viewer.space import Sight

SOURCES_UP = {"droid": (0, 0, 1), "nuscenes": (0, 0, 1), "egodex": (0, 1, 0)}
_TRIES = 300


def _main_plane(points: Array, thickness: float) -> Array | None:
    """The normal of a plane that holds at least a quarter of the points (N,3)."""
    if len(points) < 30:
        return None
    random = np.random.default_rng(0)
    points = random.choice(points, 1000)
    a, b, c = random.choice(points, (3, _TRIES))
    normals = np.cross(b - a, c - a)
    lengths = np.linalg.norm(normals, axis=1)
    near = np.abs(np.einsum("tni,ti->tn", points - a[:, None], normals)) < thickness * lengths[:, None]
    on_plane = points[near[near.sum(axis=1).argmax()]]
    if len(on_plane) < len(points) / 4:
        return None
    return np.linalg.eigh(np.cov(on_plane.T))[1][:, 0]


def _guess_up(poses: Array, points: Array, distance: float) -> Array:
    """The world's axis that suits upright cameras (N,4,4), unless they look down on a table that slopes against it."""
    cameras_up, ahead = -poses[:, :3, 1].mean(axis=0), poses[:, :3, 2].mean(axis=0)
    leaning = cameras_up - 0.5 * ahead
    nearest = np.abs(leaning).argmax()
    axis = np.eye(3)[nearest] * (np.sign(leaning[nearest]) or 1)
    normal = _main_plane(points, 0.01 * distance)
    if normal is None:
        return axis
    if normal @ ahead > 0:
        normal = -normal
    is_wall = abs(normal @ axis) < 0.2 or normal @ cameras_up < 0.2
    return axis if is_wall else normal


def world_to_view(sights: Sequence[Sight], known_up: Sequence[float] | None) -> Array:
    """(4,4) into axes with z up, whose origin is amid what the cameras see and whose unit is its distance from them.

    So a table and a street both fill the view, and a map's large coordinates lose no precision in it.
    """
    poses = np.stack([sight.cam_to_world for sight in sights])
    surfaces = [part.points.reshape(-1, 3) for sight in sights for part in sight.parts.values()]
    seen = np.concatenate([*surfaces, poses[:, :3, 3] + poses[:, :3, 2]])
    centre = np.median(seen, axis=0)
    distance = max(float(np.linalg.norm(poses[:, :3, 3] - centre, axis=1).max()), 1e-3)
    up = _guess_up(poses, seen, distance) if known_up is None else np.array(known_up, float)
    # The first camera looks along y, and the view starts from nearly behind it.
    level = poses[0, :3, 0] - up * (poses[0, :3, 0] @ up)
    if np.linalg.norm(level) < 0.1:
        level = np.cross(poses[0, :3, 2], up)
    right = level / np.linalg.norm(level)
    scaled = np.stack([right, np.cross(up, right), up]) / distance
    return rigid(scaled, -scaled @ centre)
