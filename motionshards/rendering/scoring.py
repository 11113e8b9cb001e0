"""Holds the labels of samples made from a rendered scene against its truth."""

import collections
import dataclasses
import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from motionshards.rendering.scene import View
from motionshards.schema.arrays import Array


@dataclasses.dataclass(frozen=True)
class Score:
    """Median errors; NaN where there is nothing to compare."""

    tracks_px: float
    """At the stored size, of points that move in the image, wherever they are truly visible."""
    tracks_3d_mm: float
    still_mm: float
    """Of scene flow on still surfaces."""
    moving_mm: float
    coverage: float
    """The share of pixels that have scene flow."""


def _every_third_pixel(view: View) -> View:
    """The truth at every pixel would take longer than the build."""
    size = (math.ceil(view.size[0] / 3), math.ceil(view.size[1] / 3))
    return dataclasses.replace(view, intrinsics=np.diag([1 / 3, 1 / 3, 1]) @ view.intrinsics, size=size)


def _errors(sample: Mapping[str, Any], view: View) -> dict[str, Array]:
    view, frames, queries = view.resized(tuple(sample["meta"]["size"])), sample["frame_index"], sample["queries"]
    world, xy, visible = view.tracks(queries, frames)
    # A still camera tracks still points perfectly, and they would hide the others from a median.
    followed = visible & (np.linalg.norm(xy - queries[:, 1:], axis=-1) > 1e-3)
    sparse, stored = _every_third_pixel(view), sample["scene_flow"][:, ::3, ::3]
    truth = np.stack([sparse.scene_flow(t, to) for t, to in itertools.pairwise(frames)])
    flow_mm = 1000 * np.linalg.norm(stored - truth, axis=-1)
    moving = np.linalg.norm(truth, axis=-1) > 1e-6
    return {
        "tracks_px": np.linalg.norm(sample["tracks"] - xy, axis=-1)[followed],
        "tracks_3d_mm": 1000 * np.linalg.norm(sample["tracks_3d"] - world, axis=-1)[visible],
        "still_mm": flow_mm[~moving],
        "moving_mm": flow_mm[moving],
        "known": np.isfinite(flow_mm).ravel(),
    }


def _median(errors: Array) -> float:
    known = errors[np.isfinite(errors)]
    return float(np.median(known)) if len(known) else np.nan


def score(samples: Iterable[Mapping[str, Any]], views: Mapping[str, View]) -> dict[str, Score]:
    """By camera. The samples need tracks, 3D tracks and scene flow."""
    by_camera = collections.defaultdict(list)
    for sample in samples:
        by_camera[sample["meta"]["camera"]].append(_errors(sample, views[sample["meta"]["camera"]]))
    scores = {}
    for camera, clips in by_camera.items():
        errors = {name: np.concatenate([clip[name] for clip in clips]) for name in clips[0]}
        coverage = float(errors.pop("known").mean())
        scores[camera] = Score(**{name: _median(each) for name, each in errors.items()}, coverage=coverage)
    return scores


def score_text(scores: Mapping[str, Score]) -> str:
    rows = [("camera", "tracks", "3D tracks", "scene flow, still", "scene flow, moving", "pixels with a value")]
    rows += [
        (
            camera,
            f"{each.tracks_px:.2f} px",
            f"{each.tracks_3d_mm:.1f} mm",
            f"{each.still_mm:.2f} mm",
            f"{each.moving_mm:.2f} mm",
            f"{each.coverage:.0%}",
        )
        for camera, each in scores.items()
    ]
    lines = ("  " + "  ".join(map(str.ljust, row, (7, 8, 9, 17, 18, 0))) for row in rows)
    return "\n".join(["median error against the renderer's truth", *lines])
