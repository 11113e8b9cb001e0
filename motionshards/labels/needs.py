"""Which work the stored fields need. Anything else is not done."""

from motionshards.models import tracker_needs_flow
from motionshards.schema.clip import Clip
from motionshards.settings import Settings


def wants_depth(settings: Settings) -> bool:
    """Whether a stored field would use depth, if the episode has some. With depth, tracks come in 3D too."""
    return settings.depth != "none" and any(map(settings.stores, ("depth", "scene_flow", "tracks")))


def uses_depth(settings: Settings, with_intrinsics: bool) -> bool:
    """Without intrinsics nothing is lifted to 3D, so only the field `depth` itself has a use for it."""
    return with_intrinsics or settings.stores("depth")


def wants_flow(settings: Settings, with_depth: bool) -> bool:
    return (
        settings.stores("flow")
        or (settings.stores("scene_flow") and with_depth)
        or (settings.stores("tracks") and tracker_needs_flow(settings))
    )


def needs_scene_flow(clip: Clip, settings: Settings) -> bool:
    """Whether scene flow is wanted and can be made from the clip's depth and optical flow."""
    can_lift = clip.depth_m is not None and clip.label_intrinsics is not None
    return settings.stores("scene_flow") and can_lift and "scene_flow" not in {*clip.fields, *clip.absent}


def needs_flow(clip: Clip, settings: Settings) -> bool:
    return wants_flow(settings, with_depth=needs_scene_flow(clip, settings))
