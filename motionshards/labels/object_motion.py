"""Each moved object's rigid motion, from its 3D tracks."""

import numpy as np

from motionshards.clip import Clip
from motionshards.geometry.rigid_motion import RigidFit, fit_rigid_motion
from motionshards.labels.labeller import Labeller
from motionshards.schema.arrays import Array
from motionshards.settings import Settings

_MOST_BEND = 0.25
"""Tracks that stray from one shape by more than this share of its radius are on a thing that bends."""
_JITTERS_ALLOWED = 2
"""They may also stray by this many times their own noise, which on a small or distant object is more."""
_MOST_TURN_ERROR_RAD = np.radians(8)


def _since_first_frame(fit: RigidFit) -> Array:
    """(T,4,4), with NaN wherever the fit cannot be trusted."""
    is_rigid = fit.residual_m <= max(_MOST_BEND * fit.radius_m, _JITTERS_ALLOWED * fit.jitter_m)
    is_sure = fit.turn_error_rad <= _MOST_TURN_ERROR_RAD
    motion = np.full(fit.poses.shape, np.nan)
    if is_rigid and is_sure[0]:
        motion[is_sure] = fit.poses[is_sure] @ np.linalg.inv(fit.poses[0])
    return motion


def add_object_motion(clip: Clip, model: None, settings: Settings) -> Clip:
    """Adds `object_motion`, and to `meta` how far each object's tracks are from rigid."""
    if "tracks_3d" not in clip.fields:
        return clip
    moved = clip.meta["moved_objects"]
    motion = np.full((len(clip.rgb), len(moved), 4, 4), np.nan, np.float32)
    residuals_mm: list[float | None] = [None] * len(moved)
    for place, id in enumerate(moved):
        fit = fit_rigid_motion(clip.fields["tracks_3d"][:, clip.fields["tracks_object"] == id])
        if fit:
            motion[:, place] = _since_first_frame(fit)
            residuals_mm[place] = round(1000 * fit.residual_m, 1)
    return clip.with_fields(object_motion=motion).with_meta(object_residuals_mm=residuals_mm)


LABELLER = Labeller(
    name="object_motion",
    version=1,
    apply=add_object_motion,
    provides=("object_motion",),
    requires=("tracks_3d", "tracks_object", "object_moving"),
)
