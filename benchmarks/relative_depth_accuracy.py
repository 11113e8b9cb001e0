"""How well relative depth is brought to metres, when a perfect model hides a new scale and shift in each frame.

The model is a sensor's inverse depth. The fit has the true poses and no other anchors, and is scored on the pixels
that the sensor measured.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from benchmarks.table import Row
from benchmarks.walks import joined, walk
from motionshards.models.interfaces import Views
from motionshards.schema.arrays import Array
from motionshards.settings import Settings


class ScrambledTruth:
    """A depth plug-in that gives out `clips`, one for each call."""

    output = "relative_inverse"
    clips: Iterator[Array] = iter(())

    def __init__(self, settings: Settings) -> None:
        pass

    def depth(self, views: Views) -> Array:
        gain, offset = np.random.default_rng(0).uniform((0.3, -1), (3, 1), (len(views.rgb), 2)).T[..., None, None]
        return gain / next(self.clips) + offset


def measure() -> list[Row]:
    cv2.setNumThreads(1)
    rows = []
    for name in ("hololens", "kitchen"):
        each = walk(name)
        recorded = each.clips(store="depth", **each.geometry)
        ScrambledTruth.clips = (sample["depth"] for sample in recorded)
        given = {"intrinsics": each.intrinsics, "cam_to_world": each.cam_to_world}
        fitted = each.clips(store="depth", depth=f"{__name__}:ScrambledTruth", **given)
        truth, found = joined(recorded, "depth"), joined(fitted, "depth")
        errors = np.abs(found / truth - 1)[np.isfinite(truth)]
        error, share = np.nanmedian(errors), np.isfinite(errors).mean()
        result = f"{error:.1%}; {share:.0%} given"
        rows.append(Row(f"Median error, {name}", "", result, "", "12%; 80%", bool(error <= 0.12 and share >= 0.8)))
    return rows
