"""Tells a source what the build needs of it, so that it can skip the files that no labeller would read."""

import functools

from motionshards.labels.inputs import EVERYTHING, NO_ROBOT, Inputs
from motionshards.labels.table import plan_labels
from motionshards.models.devices import local_devices
from motionshards.settings import Settings
from motionshards.sources.base import Reading, Source


def reading_of(settings: Settings) -> Reading:
    return Reading(
        settings=settings,
        cameras=settings.cameras,
        annotations=settings.annotations,
        depth=settings.depth,
        min_depth_m=settings.min_depth,
        max_depth_m=settings.max_depth,
        with_depth="depth" in plan_labels(settings, EVERYTHING).wanted,
        stores=settings.stores,
        devices=functools.partial(local_devices, settings.device),
    )


def inputs_of_source(name: str, source: Source, calibrated: bool = False) -> Inputs:
    """The most that any of a source's episodes can offer."""
    no_depth = "" if source.has_depth else f"the {name} source has no depth"
    return EVERYTHING | {
        "intrinsics": "" if source.has_intrinsics or calibrated else f"the {name} source has no intrinsics",
        **dict.fromkeys(("recorded_depth", "right"), no_depth),
        "known_robot": "" if source.has_robot else NO_ROBOT,
    }
