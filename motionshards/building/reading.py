"""Tells a source what the build needs of it, so that it can skip the files that no labeller would read."""

import functools

from motionshards.labels.inputs import EVERYTHING
from motionshards.labels.table import plan_labels
from motionshards.models.devices import local_devices
from motionshards.settings import Settings
from motionshards.sources.base import Reading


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
