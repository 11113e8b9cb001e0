"""Estimates or refines a clip's poses, and says what they are worth."""

import dataclasses

import numpy as np

from motionshards.geometry.worlds import Similarity
from motionshards.models.odometry.measuring import Corners, guessed_intrinsics
from motionshards.models.odometry.refining import refine
from motionshards.models.odometry.scene import Scene
from motionshards.models.odometry.sightings import MIN_POINTS
from motionshards.models.odometry.solving import solve
from motionshards.schema.arrays import Array

__all__ = ["Estimate", "corners_under", "estimate_poses", "guessed_intrinsics", "refine_poses"]

_CLEARLY_BETTER = 0.7
_SWING_FOR_FOCAL_PX = 10
"""Only turning tells the focal length. A camera that turns less than this keeps the guess."""
_NO_CORNERS = "too few corners could be followed into this frame"
_NO_AGREEMENT = "too few of this frame's corners agree with the frames that were posed"
_NO_SCALE = "too few corners have a depth to give the poses the depth's scale"


@dataclasses.dataclass(frozen=True)
class Estimate:
    cam_to_world: Array
    """(T,4,4); NaN at the frames in `failures`."""
    intrinsics: Array
    motion: str
    """`still`, `turning` or `travelling`."""
    scores: Array
    """(T,) the share of each frame's corners that its pose explains."""
    failures: dict[int, str]
    corners: Array
    """As `Corners.rows` gives them."""


def _estimate(corners: Corners, scene: Scene, cam_to_world: Array, why_not: str = _NO_AGREEMENT) -> Estimate:
    explained, found = corners.scores(scene)
    unposed = np.flatnonzero(np.isnan(cam_to_world[:, 0, 0])).tolist()
    failures = {t: _NO_CORNERS if found[t] < MIN_POINTS else why_not for t in unposed}
    intrinsics, scores = corners.to_frames @ scene.intrinsics, explained / np.maximum(found, 1)
    return Estimate(cam_to_world, intrinsics, scene.motion, scores, failures, corners.rows(scene))


def _scale(corners: Corners, scene: Scene, metric: bool) -> float:
    """What brings the scene to metres, or its typical depth to one. NaN if too few corners have a measured depth."""
    if scene.motion != "travelling" or scene.disparity_px_m:
        return 1.0
    ratios = (corners.seen.depth_m if metric else 1) / corners.rows(scene)[:, 4]
    if np.isfinite(ratios).sum() >= MIN_POINTS:
        return float(np.nanmedian(ratios))
    return np.nan if metric else 1.0


def estimate_poses(
    rgb: Array, intrinsics: Array, depth_m: Array | None = None, find_focal: bool = False, stereo: bool = False
) -> Estimate:
    """The poses of `rgb`, (T,H,W,3) uint8, in the axes of the first frame that has one.

    With `depth_m` (T,H,W) they are in metres. Without, the unit is the typical depth of the corners.
    """
    corners = Corners.of(rgb, intrinsics, depth_m, stereo)
    scene = solve(corners.seen, corners.intrinsics, find_focal)
    believable = 0.2 < scene.intrinsics[0, 0] / corners.intrinsics[0, 0] < 8
    if find_focal and scene.motion != "still" and not (believable and scene.swing_px >= _SWING_FOR_FOCAL_PX):
        scene = solve(corners.seen, corners.intrinsics, find_focal=False)
    scene.world_to_cam[corners.scores(scene)[0] < MIN_POINTS] = np.nan
    scale = _scale(corners, scene, metric=depth_m is not None)
    if np.isnan(scale):
        scene.world_to_cam[:] = np.nan
        return _estimate(corners, scene, scene.cam_to_world, _NO_SCALE)
    if scene.posed.any():
        scene.move(Similarity(scale, Similarity(scale).poses(scene.world_to_cam[scene.posed][0])))
    return _estimate(corners, scene, scene.cam_to_world)


def refine_poses(rgb: Array, intrinsics: Array, depth_m: Array | None, cam_to_world: Array) -> Estimate:
    """Better poses in the world of the given ones. A frame that cannot be refined keeps the pose that it has."""
    corners = Corners.of(rgb, intrinsics, depth_m)
    scene = refine(corners.seen, corners.intrinsics, cam_to_world)
    return _estimate(corners, scene, np.where(scene.posed[:, None, None], scene.cam_to_world, cam_to_world))


def corners_under(rgb: Array, intrinsics: Array | None, cam_to_world: Array | None) -> Array:
    """`Corners.rows` at the scale of a source's poses. Without poses and intrinsics, no corner has a depth.

    A degree of error in a pose can double a triangulated depth, so poses that the corners belie are refined first.
    """
    size = rgb.shape[2], rgb.shape[1]
    corners = Corners.of(rgb, guessed_intrinsics(size, size) if intrinsics is None else intrinsics)
    seen = corners.seen
    if intrinsics is None or cam_to_world is None or not len(seen.xy):
        return corners.rows()
    scenes = Scene.under(seen, corners.intrinsics, cam_to_world), refine(seen, corners.intrinsics, cam_to_world)
    given_px, refined_px = (np.median(scene.errors_px(seen)) for scene in scenes)
    return corners.rows(scenes[bool(refined_px < _CLEARLY_BETTER * given_px)])
