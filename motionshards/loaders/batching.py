"""Batches samples of unequal length, size and content."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from motionshards.loaders.layouts.clips import Sample
from motionshards.schema.arrays import Array

_UNKNOWN_IS_NAN = ("depth", "scene_flow", "tracks_3d")
_PIXELS = ("rgb", "depth", "flow", "flow_valid", "scene_flow", "segmentation")
_MASKED_AXES = {
    "frame_mask": dict.fromkeys(
        (
            *("frame_index", "time", "cam_to_world", "depth", "tracks", "tracks_visible", "tracks_3d"),
            *("keypoints", "keypoints_visible", "keypoint_poses", "points", "graspers", "rgb"),
        ),
        slice(0, 1),
    ),
    "pair_mask": dict.fromkeys(("flow", "flow_valid", "scene_flow"), slice(0, 1)),
    "pixel_mask": dict.fromkeys(_PIXELS, slice(1, 3)),
    "track_mask": {
        **dict.fromkeys(("tracks", "tracks_visible", "tracks_3d", "points"), slice(1, 2)),
        "queries": slice(0, 1),
    },
    "keypoint_mask": dict.fromkeys(("keypoints", "keypoints_visible", "keypoint_poses", "graspers"), slice(1, 2)),
}
"""For each mask, the fields that can tell its extent, the first that a sample has deciding, and on which axes."""


def collate(samples: Sequence[Sample]) -> dict[str, Any]:
    """Tensors padded to the batch's largest, with masks that are true on real data.

    Padding is NaN in the fields where NaN means unknown, and otherwise zero. `has` says which samples have each
    field, `sample_mask` is false for an evaluation's padding, and `meta` is a list. Windows give `views`, a list
    of such batches.
    """
    metas = [sample.get("meta") for sample in samples]
    real = [meta is not None and not meta.get("padding") for meta in metas]
    batch: dict[str, Any] = {"meta": metas, "sample_mask": torch.tensor(real)}
    if any("views" in sample for sample in samples):
        columns = itertools.zip_longest(*(sample["views"] for sample in samples), fillvalue={})
        batch["views"] = list(map(collate, columns))
        for view in batch["views"]:
            view["sample_mask"] &= batch["sample_mask"]
        return batch
    arrays, has = _stacked([{name: sample[name] for name in sample if name != "meta"} for sample in samples])
    for mask, axes in _MASKED_AXES.items():
        extents = [
            next((sample[name].shape[axes[name]] for name in axes if name in sample), None) for sample in samples
        ]
        if any(extents):
            batch[mask] = _padded(mask, [extent and np.ones(extent, bool) for extent in extents])
    return batch | arrays | {"has": has}


def _stacked(samples: Sequence[Mapping[str, Any]]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Each field as one tensor, and which samples have it. Both nest as `action` and `state` do."""
    arrays: dict[str, Any] = {}
    has: dict[str, Any] = {}
    for name in dict.fromkeys(name for sample in samples for name in sample):
        values = [sample.get(name) for sample in samples]
        if any(isinstance(value, Mapping) for value in values):
            arrays[name], has[name] = _stacked([value or {} for value in values])
        else:
            arrays[name] = _padded(name, [None if value is None else np.asarray(value) for value in values])
            has[name] = torch.tensor([value is not None for value in values])
    return arrays, has


def _padded(name: str, values: Sequence[Array | None]) -> Any:
    present = [value for value in values if value is not None]
    if any(value.dtype.kind not in "biuf" for value in present):
        return list(values)
    shapes = {value.shape for value in present}
    if len(set(map(len, shapes))) > 1:
        raise ValueError(f"{name} cannot be batched, since its shapes differ in rank: {sorted(shapes)}")
    shape = len(values), *map(max, zip(*shapes, strict=True))
    dtype = np.result_type(*{value.dtype for value in present})
    padded = np.full(shape, np.nan, dtype) if name in _UNKNOWN_IS_NAN else np.zeros(shape, dtype)
    for row, value in enumerate(values):
        if value is not None:
            padded[row, ...][tuple(map(slice, value.shape))] = value
    return torch.from_numpy(padded)
