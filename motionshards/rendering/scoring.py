"""Holds the labels of samples made from a rendered scene against its truth."""

import collections
import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import cv2
import numpy as np

from motionshards.geometry.camera import transform
from motionshards.rendering.scene import View
from motionshards.schema.arrays import Array

Scores = dict[str, float]
"""Medians, by name. One that has nothing to be taken over is NaN."""
_MEANS = ("coverage", "depth_missing", "visibility_wrong")
_MOVING_PX = 0.2


def _every_third_pixel(view: View) -> View:
    """The truth at every pixel would take longer than the build."""
    size = (math.ceil(view.size[0] / 3), math.ceil(view.size[1] / 3))
    return dataclasses.replace(view, intrinsics=np.diag([1 / 3, 1 / 3, 1]) @ view.intrinsics, size=size)


def _length(vectors: Array) -> Array:
    return np.linalg.norm(vectors, axis=-1)


def _track_errors(sample: Mapping[str, Any], view: View) -> Iterator[tuple[str, Array]]:
    frames, queries = sample["frame_index"], sample["queries"]
    world, xy, visible = view.tracks(queries, frames)
    visible &= sample["tracks_visible"].any(axis=0)  # A keypoint that is never in view only holds its slot.
    travel = _length(xy - queries[:, 1:])
    # A still camera tracks still points perfectly, and they would hide the others from a median.
    followed = visible & (travel > 1e-3)
    yield "tracks_px", _length(sample["tracks"] - xy)[followed]
    yield "travel_px", travel[followed]
    yield "visibility_wrong", (sample["tracks_visible"] != visible).ravel()
    if "tracks_3d" in sample:
        # In each frame's camera axes, since estimated poses have a world of their own.
        stored = np.stack(list(map(transform, np.linalg.inv(sample["cam_to_world"]), sample["tracks_3d"])))
        true = np.stack(
            [transform(np.linalg.inv(view.cam_to_world(t)), each) for t, each in zip(frames, world, strict=True)]
        )
        yield "tracks_3d_mm", 1000 * _length(stored - true)[visible]
        yield "distance_mm", 1000 * _length(true)[visible]


def _errors(sample: Mapping[str, Any], view: View) -> Iterator[tuple[str, Array]]:
    size, frames = tuple(sample["meta"]["size"]), sample["frame_index"]
    sparse, pairs = _every_third_pixel(view.resized(size)), list(itertools.pairwise(frames))
    if "rgb" in sample:
        true = cv2.resize(view.rgb(frames[0]), size, interpolation=cv2.INTER_AREA)
        yield "rgb_levels", np.abs(sample["rgb"][0].astype(int) - true).max(axis=-1).ravel()
        yield "range_levels", np.array([255])
    if "tracks" in sample:
        yield from _track_errors(sample, view.resized(size))
    if "flow" in sample:
        true, seen = map(np.stack, zip(*itertools.starmap(sparse.flow, pairs[::4]), strict=True))
        moving = seen & (_length(3 * true) > _MOVING_PX)
        yield "flow_px", _length(sample["flow"][::4, ::3, ::3] - 3 * true)[moving]
        yield "motion_px", _length(3 * true)[moving]
    if "depth" in sample:
        share = np.abs(sample["depth"][::4, ::3, ::3] / np.stack(list(map(sparse.depth_m, frames[::4]))) - 1).ravel()
        yield from {"depth_share": share, "depth_missing": ~np.isfinite(share)}.items()
    if "scene_flow" in sample:
        true = np.stack(list(itertools.starmap(sparse.scene_flow, pairs)))
        error_mm, moving = 1000 * _length(sample["scene_flow"][:, ::3, ::3] - true), _length(true) > 1e-6
        yield from {"still_mm": error_mm[~moving], "moving_mm": error_mm[moving]}.items()
        yield from {"motion_mm": 1000 * _length(true)[moving], "coverage": np.isfinite(error_mm).ravel()}.items()


def _summed_up(name: str, errors: Array) -> float:
    known = errors[np.isfinite(errors)]
    return float(known.mean() if name in _MEANS else np.median(known)) if len(known) else np.nan


def score(samples: Iterable[Mapping[str, Any]], views: Mapping[str, View]) -> dict[str, Scores]:
    """By camera, for the labels that the samples have."""
    errors: dict[str, dict[str, list[Array]]] = collections.defaultdict(lambda: collections.defaultdict(list))
    for sample in samples:
        camera = sample["meta"]["camera"]
        for name, values in _errors(sample, views[camera]):
            errors[camera][name].append(values)
    return {
        camera: {name: _summed_up(name, np.concatenate(values)) for name, values in each.items()}
        for camera, each in errors.items()
    }
