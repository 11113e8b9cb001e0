"""Corrects poses that a source gives, and keeps their world and their scale."""

import numpy as np
from scipy.spatial.transform import Rotation

from motionshards.geometry.camera import rigid, transform
from motionshards.geometry.worlds import Similarity
from motionshards.models.odometry.growing import Growth, key_frames
from motionshards.models.odometry.scene import Scene, path_extent
from motionshards.models.odometry.sightings import Sightings
from motionshards.schema.arrays import Array

_MIN_PATH = 0.01
"""Without depth, a path shorter than this share of the typical depth is too short to give a scale."""


def _overlay(found: Array, given: Array, scale: float, reach: float) -> Similarity:
    """Lays one path over another. A straight path leaves a turn about itself open, so the axes are matched too."""
    tips = np.vstack([np.zeros(3), reach * np.eye(3), -reach * np.eye(3)])
    start, end = (transform(poses, tips).reshape(-1, 3) for poses in (Similarity(scale).poses(found), given))
    turn = Rotation.align_vectors(end - end.mean(axis=0), start - start.mean(axis=0))[0].as_matrix()
    return Similarity(scale, rigid(turn, end.mean(axis=0) - turn @ start.mean(axis=0)))


def refine(seen: Sightings, intrinsics: Array, cam_to_world: Array) -> Scene:
    """Adjusts the bundle from the given poses, and lays the result back over them.

    The given scene comes back as it is if its camera is fixed, or if nothing can tell its scale.
    """
    given, scene = (Scene.under(seen, intrinsics, cam_to_world) for _ in range(2))
    usable, path = seen.where(scene.posed[seen.frame]), cam_to_world[given.posed]
    if not len(usable.xy) or (path == path[0]).all():
        return given
    depth = float(np.median(given.in_camera(usable)[:, 2]))
    if not seen.has_depth and (given.extent < _MIN_PATH * depth or np.median(given.doubt[usable.track]) > 1):
        return given
    keys = usable.where(np.isin(usable.frame, key_frames(usable)))
    scene.world_to_cam[~np.isin(np.arange(seen.frames), keys.frame)] = np.nan
    growth = Growth(scene, keys)
    growth.adjust_all(limit_px=max(4, 3 * float(np.median(scene.errors_px(keys)))))
    growth.finish(seen)
    both = scene.posed & given.posed
    found, path = scene.cam_to_world[both], cam_to_world[both]
    scale = 1.0 if seen.has_depth else path_extent(path) / max(path_extent(found), 1e-12)
    scene.move(_overlay(found, path, scale, depth / 2))
    return scene
