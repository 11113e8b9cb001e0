"""The depth step: run the depth model if the source has no depth of its own, and apply the range."""

import dataclasses
from collections.abc import Set

import numpy as np

from motionshards.clip import Clip
from motionshards.errors import EpisodeError, UsageError
from motionshards.geometry.camera import resize_points
from motionshards.geometry.depth import resize_depth
from motionshards.labels.labeller import Labeller
from motionshards.models.depth_settings import OUTPUTS
from motionshards.models.hub_depth_files import published_output
from motionshards.models.interfaces import DepthModel, Views
from motionshards.models.table import model_name, plug_in_class
from motionshards.schema.arrays import Array
from motionshards.settings import Settings


def output_of(settings: Settings) -> str:
    """What the chosen depth model gives: one of OUTPUTS."""
    if settings.depth_output or not settings.depth_is_predicted:
        return settings.depth_output or "metric"
    if (plug_in := plug_in_class("depth", settings)) is None:
        return published_output(settings.depth)
    if (output := getattr(plug_in, "output", "metric")) not in OUTPUTS:
        raise UsageError(f"--depth {settings.depth} has the output {output!r}; expected one of {', '.join(OUTPUTS)}")
    return output


def may_be_relative(settings: Settings) -> bool:
    """For planning, which does not ask a model hub what a model gives, and on a cluster may lack the plug-in."""
    if not settings.depth_is_predicted or settings.depth_output:
        return output_of(settings) != "metric"
    try:
        plug_in = plug_in_class("depth", settings)
    except UsageError:
        return True
    return plug_in is None or output_of(settings) != "metric"


def _cleaned(depth_m: Array) -> Array:
    """A plug-in or a depth image may hold anything."""
    unusable = (depth_m <= 0) | (depth_m == np.inf)
    return (np.where(unusable, np.nan, depth_m) if unusable.any() else depth_m).astype(np.float32, copy=False)


def with_depth(clip: Clip, depth_m: Array, settings: Settings) -> Clip:
    """Sets `depth_m` within the range, and the field `depth` if it is stored or a user's labeller may read it."""
    if clip.meta.get("metric_scale", True) and (settings.min_depth or settings.max_depth):
        in_range = (depth_m >= (settings.min_depth or 0)) & (depth_m <= (settings.max_depth or np.inf))
        depth_m = np.where(in_range, depth_m, np.float32(np.nan))
    clip = dataclasses.replace(clip, depth_m=depth_m)
    if settings.stores("depth") or settings.labeller:
        return clip.with_fields(depth=resize_depth(depth_m, clip.size))
    return clip


def _with_origin(clip: Clip, origin: str) -> Clip:
    """The summary counts these, and the licences go by them."""
    return clip.with_meta(outcomes={**clip.meta.get("outcomes", {}), "depth": origin})


def add_depth(clip: Clip, model: DepthModel, settings: Settings) -> Clip:
    """Gives the clip its depth. Relative output is set aside for a later step to fit, when the poses are known."""
    name, relative = model_name("depth", settings), output_of(settings) != "metric"
    if clip.depth_m is not None:
        recorded_m = _cleaned(clip.depth_m)
        if not settings.depth_is_predicted:
            return with_depth(_with_origin(clip, "recorded"), recorded_m, settings)
        clip = dataclasses.replace(clip, depth_m=recorded_m)
    depth = _predict(clip, model, name)
    clip = _with_origin(clip, name).with_meta(depth_source=name)
    if relative:
        return dataclasses.replace(clip, relative_depth=np.where(np.isfinite(depth), depth, np.float32(np.nan)))
    if clip.right is not None and not settings.depth_is_predicted:
        # A source gives a black right eye for a frame that has none.
        depth[~clip.right.any(axis=(1, 2, 3))] = np.nan
    return with_depth(clip, _cleaned(depth), settings)


def _views(clip: Clip) -> Views:
    fields = clip.fields
    keypoints = fields.get("keypoints")
    return Views(
        clip.label_rgb,
        clip.label_intrinsics,
        clip.right,
        clip.baseline_m,
        cam_to_world=fields.get("cam_to_world"),
        keypoints=None if keypoints is None else resize_points(keypoints, clip.size, clip.label_size),
        keypoints_visible=fields.get("keypoints_visible"),
        keypoint_poses=fields.get("keypoint_poses"),
        time_s=fields.get("time"),
        frame_index=fields.get("frame_index"),
        episode=clip.episode.id,
        camera=clip.camera,
    )


def _predict(clip: Clip, model: DepthModel, name: str) -> Array:
    depth_m = np.asarray(model.depth(_views(clip)))
    expected = clip.label_rgb.shape[:3]
    if depth_m.shape != expected or depth_m.dtype.kind not in "fiu":
        raise EpisodeError(
            f"the depth model {name} returned {depth_m.dtype} of shape {depth_m.shape} for camera "
            f"{clip.camera}; it must return numbers of shape {expected}"
        )
    with np.errstate(over="ignore"):
        return depth_m.astype(np.float32, copy=False)


def _requires(settings: Settings, available: Set[str]) -> tuple[str, ...]:
    if settings.depth_is_predicted:
        return ()
    return (
        ("recorded_depth",) if "recorded_depth" in available and settings.depth != "stereo" else ("right", "intrinsics")
    )


def _uses(settings: Settings, available: Set[str]) -> tuple[str, ...]:
    if not settings.depth_is_predicted:
        return ()
    return ("right", "intrinsics", "recorded_depth") if may_be_relative(settings) else ("right", "intrinsics")


LABELLER = Labeller(
    name="depth",
    version=3,
    apply=add_depth,
    provides=("depth",),
    requires=_requires,
    uses=_uses,
    model="depth",
    settings=("depth", "depth_output", "min_depth", "max_depth", "quality", "precision", "compile"),
    why_off=lambda settings: "--depth is none" if settings.depth == "none" else "",
)
