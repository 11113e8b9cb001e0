"""The depth step: run the depth model if the source has no depth of its own, and apply the range."""

import dataclasses
from collections.abc import Set

import numpy as np

from motionshards.geometry.depth import resize_depth
from motionshards.labels.labeller import Labeller
from motionshards.models import model_name
from motionshards.models.interfaces import DepthModel, Views
from motionshards.schema.arrays import Array
from motionshards.schema.clip import Clip
from motionshards.schema.errors import EpisodeError
from motionshards.settings import Settings


def add_depth(clip: Clip, model: DepthModel, settings: Settings) -> Clip:
    """Sets `depth_m`, and the field `depth` if it is stored or a user's labeller may read it."""
    depth_m, from_stereo = clip.depth_m, clip.depth_m is None and not settings.depth_is_predicted
    if depth_m is None:
        depth_m = _predict(clip, model, model_name("depth", settings))
        clip = clip.with_meta(depth_source=model_name("depth", settings))
    # A plug-in or a depth image may hold anything.
    unusable = (depth_m <= 0) | (depth_m == np.inf)
    if settings.min_depth is not None:
        unusable |= depth_m < settings.min_depth
    if settings.max_depth is not None:
        unusable |= depth_m > settings.max_depth
    if unusable.any() or not from_stereo:
        depth_m = np.where(unusable, np.nan, depth_m).astype(np.float32, copy=False)
    clip = dataclasses.replace(clip, depth_m=depth_m)
    return (
        clip.with_fields(depth=resize_depth(depth_m, clip.size))
        if settings.stores("depth") or settings.labeller
        else clip
    )


def _predict(clip: Clip, model: DepthModel, name: str) -> Array:
    depth_m = np.asarray(model.depth(Views(clip.label_rgb, clip.label_intrinsics, clip.right, clip.baseline_m)))
    expected = clip.label_rgb.shape[:3]
    if depth_m.shape != expected or depth_m.dtype.kind not in "fiu":
        raise EpisodeError(
            f"the depth model {name} returned {depth_m.dtype} of shape {depth_m.shape} for camera "
            f"{clip.camera}; it must return metres of shape {expected}"
        )
    with np.errstate(over="ignore"):
        return depth_m.astype(np.float32, copy=False)


def _requires(settings: Settings, available: Set[str]) -> tuple[str, ...]:
    if settings.depth_is_predicted:
        return ()
    return (
        ("recorded_depth",) if "recorded_depth" in available and settings.depth != "stereo" else ("right", "intrinsics")
    )


LABELLER = Labeller(
    name="depth",
    version=1,
    apply=add_depth,
    provides=("depth",),
    requires=_requires,
    uses=lambda settings, available: ("right", "intrinsics") if settings.depth_is_predicted else (),
    model="depth",
    settings=("depth", "min_depth", "max_depth", "quality", "precision"),
    why_off=lambda settings: "--depth is none" if settings.depth == "none" else "",
)
