"""Chooses between a still, a turning and a travelling camera, and solves for the one that fits the background."""

import numpy as np

from motionshards.models.odometry.background import fitting, is_behind, is_surrounded, misfit
from motionshards.models.odometry.growing import travel
from motionshards.models.odometry.scene import Scene
from motionshards.models.odometry.sightings import MIN_POINTS, Sightings
from motionshards.models.odometry.turning import focal_of_turning, is_still, only_turns, solve_turning
from motionshards.schema.arrays import Array

_WORTH_TRAVELLING = 0.8
"""Travel has three more unknowns a frame and one more a corner, so it always fits a little better than turning."""
_TREMOR_PX = 0.8
"""Turns that never move the picture further than this are the noise of a still camera's frames."""
_SECOND_MOTION = 0.12
"""When this share of the sightings lies in patches that do not fit, those are solved for too."""


def _cost(scene: Scene, seen: Sightings) -> float:
    return float(np.minimum(scene.errors_px(seen), 2).mean())


def _one_motion(seen: Sightings, intrinsics: Array, find_focal: bool) -> Scene:
    if is_still(seen):
        return solve_turning(seen, intrinsics, still=True)
    turning_intrinsics = focal_of_turning(seen, intrinsics) if find_focal else intrinsics
    turning = solve_turning(seen, turning_intrinsics)
    if turning_intrinsics[0, 0] * np.abs(turning.world_to_cam[turning.posed, :3, :3] - np.eye(3)).max() < _TREMOR_PX:
        turning = solve_turning(seen, intrinsics, still=True)
    if (turning.motion == "still" or not seen.has_depth) and only_turns(seen, turning_intrinsics):
        return turning
    travelling = travel(seen, intrinsics, find_focal)
    if seen.has_depth:
        return travelling
    both = seen.where(travelling.posed[seen.frame])
    if len(both.xy) and _cost(travelling, both) < _WORTH_TRAVELLING * _cost(turning, both):
        return travelling
    return turning


def solve(seen: Sightings, intrinsics: Array, find_focal: bool) -> Scene:
    """The background's scene. With `find_focal`, the focal length in `intrinsics` is only a first guess."""
    if not len(seen.xy):
        return Scene.empty(seen, intrinsics)
    seen = seen.longest_run()
    scene = _one_motion(seen, intrinsics, find_focal)
    strays, around = misfit(scene, seen)
    others = seen.where((strays & (around > 0.3)) | (around > 0.6))
    if len(others.xy) < max(_SECOND_MOTION * len(seen.xy), MIN_POINTS * seen.frames):
        return scene
    others = others.longest_run()
    other = _one_motion(others, intrinsics, find_focal)
    fitted = seen.where(~strays & (around < 0.3))
    # A surrounded motion is a mover's even if little of the background can be solved. No pose is better than its pose.
    if scene.motion != "still" and is_surrounded(fitted, seen.where(strays & (around > 0.7))):
        return other
    return other if is_behind(others.where(fitting(other, others)), fitted) else scene
