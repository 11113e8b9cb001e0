"""Batches samples of unequal length, size and content."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from motionshards.samples.sample import Sample
from motionshards.schema.arrays import Array
from motionshards.schema.fields import Field, along, fields_of

_OF_EXPORTS = {
    "points": Field("T,N,3", "float32", "PointZero's tracks"),
    "graspers": Field("T,K,3", "float32", "PointZero's graspers"),
    "segmentation": Field("first frame,H,W", "uint8", "PointZero's mask"),
}
_MASKS = {"frame_mask": "T", "pair_mask": "T-1", "pixel_mask": "H,W", "track_mask": "N", "keypoint_mask": "K"}
"""Each mask, and the dimensions of the fields that it covers."""
_ASKED_LAST = {"T": ("rgb", "action"), "N": ("queries",)}
"""An export may keep fewer images than it has frames, and a chunk of actions runs past them."""


def collate(samples: Sequence[Sample]) -> dict[str, Any]:
    """Tensors padded to the batch's largest, with masks that are true on real data.

    Padding is NaN in the fields where NaN means unknown, -1 in `tracks_id`, and otherwise zero. `has` says which
    samples have each field, `sample_mask` is false for an evaluation's padding, and `meta` is a list.

    Args:
        samples: What a stream yields. Windows give `views`, a list with one such batch for each view.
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
    table = {name: field for meta in metas for name, field in fields_of(meta).items()}
    arrays, has = _stacked([{name: sample[name] for name in sample if name != "meta"} for sample in samples], table)
    for mask, letters in _MASKS.items():
        extents = [_extent(sample, letters.split(",")) for sample in samples]
        if any(extents):
            batch[mask] = _padded(mask, [np.ones(extent, bool) if extent else None for extent in extents])
    return batch | arrays | {"has": has}


def _extent(sample: Sample, letters: list[str]) -> tuple[int, ...] | None:
    """The sample's size along these dimensions, from the first of its fields that has them."""
    places = along(letters[0], {**fields_of(sample.get("meta")), **_OF_EXPORTS})
    last = _ASKED_LAST.get(letters[0], ())
    for name in [*(name for name in places if name not in last), *last]:
        value = sample.get(name, {})
        for array in value.values() if isinstance(value, Mapping) else [value]:
            return tuple(np.shape(array)[places[name] : places[name] + len(letters)])
    return None


def _stacked(
    samples: Sequence[Mapping[str, Any]], fields: Mapping[str, Field]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Each field as one tensor, and which samples have it. Both nest as `action` and `state` do."""
    arrays: dict[str, Any] = {}
    has: dict[str, Any] = {}
    for name in dict.fromkeys(name for sample in samples for name in sample):
        values = [sample.get(name) for sample in samples]
        if any(isinstance(value, Mapping) for value in values):
            arrays[name], has[name] = _stacked([value or {} for value in values], {})
        else:
            fill = fields[name].padding if name in fields else 0
            arrays[name] = _padded(name, [None if value is None else np.asarray(value) for value in values], fill)
            has[name] = torch.tensor([value is not None for value in values])
    return arrays, has


def _padded(name: str, values: Sequence[Array | None], fill: float = 0) -> Any:
    present = [value for value in values if value is not None]
    if any(value.dtype.kind not in "biuf" for value in present):
        return list(values)
    shapes = {value.shape for value in present}
    if len(set(map(len, shapes))) > 1:
        raise ValueError(f"{name} cannot be batched, since its shapes differ in rank: {sorted(shapes)}")
    shape = len(values), *map(max, zip(*shapes, strict=True))
    dtype = np.result_type(*{value.dtype for value in present})
    padded = np.full(shape, fill, dtype) if fill else np.zeros(shape, dtype)
    for row, value in enumerate(values):
        if value is not None:
            padded[row, ...][tuple(map(slice, value.shape))] = value
    return torch.from_numpy(padded)
