"""A robot's actions and states, whose columns go by name and whose rows may be unknown."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from motionshards.samples.sample import Sample, fields_in
from motionshards.schema.arrays import Array

ColumnNames = Mapping[str, Sequence[str]]
"""For some names within the actions and states, what each of their columns is called."""
_NAMED_IN = ("value_names", "joint_names")


def column_names(meta: Mapping[str, Any]) -> dict[str, list[str]]:
    """The names that the source gives, where they tell the columns apart."""
    found = {}
    for key in _NAMED_IN:
        for name, columns in (meta.get(key) or {}).items():
            if isinstance(columns, dict) and len(columns) == 1:  # LeRobot also writes {"motors": [...]}.
                (columns,) = columns.values()
            is_text = isinstance(columns, list) and all(isinstance(each, str) for each in columns)
            if is_text and len(set(columns)) == len(columns):
                found[name] = columns
    return found


def in_column_order(sample: Sample, order: ColumnNames) -> Sample:
    """The sample with its columns in this order, wherever it has the same ones in another."""
    new = dict(sample)
    for name, own in column_names(sample["meta"]).items():
        wanted = list(order.get(name, own))
        if wanted == own or sorted(wanted) != sorted(own):
            continue
        for field, row in fields_in(sample).items():
            if row.type == "dict" and np.shape(sample[field].get(name))[1:] == (len(own),):
                new[field] = new[field] | {name: sample[field][name][:, list(map(own.index, wanted))]}
                key = next(key for key in _NAMED_IN if name in sample["meta"].get(key, ()))
                new["meta"] = new["meta"] | {key: new["meta"][key] | {name: wanted}}
    return new


def known_rows(values: Sequence[Array], frames: int) -> Array:
    """(T,) where none of these arrays (T,...) is NaN."""
    known = np.ones(frames, bool)
    for each in values:
        if each.dtype.kind == "f":
            known &= ~np.isnan(each).any(axis=tuple(range(1, each.ndim)))
    return known


def filled(values: Array) -> Array:
    """(T,...) with each NaN replaced by the last known value before it, or by zero."""
    if values.dtype.kind != "f" or not np.isnan(values).any():
        return values
    rows = np.arange(len(values)).reshape(-1, *[1] * (values.ndim - 1))
    last_known = np.maximum.accumulate(np.where(np.isnan(values), 0, rows))
    return np.nan_to_num(np.take_along_axis(values, last_known, axis=0))
