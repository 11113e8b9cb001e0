"""Normalises values with the JSON that `motionshards stats` prints, and takes a model's outputs back."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch

from motionshards.arguments import checked_names
from motionshards.errors import EpisodeError, UsageError
from motionshards.samples.controls import column_names
from motionshards.samples.sample import Sample
from motionshards.schema.arrays import Array
from motionshards.schema.fields import FIELDS, MEASURED_KINDS
from motionshards.storage import text, uris

Statistics = str | os.PathLike[str] | Mapping[str, Any]

_METHODS = {"mean_std": ("mean", "std"), "quantile": ("q01", "q99"), "min_max": ("min", "max")}
_FIELDS = [name for name, field in FIELDS.items() if field.kind in MEASURED_KINDS]
_LEAST_SPREAD = 1e-8


class Normalizer:
    """Shifts and scales each value by the statistics of its own component.

    A value that never varies is only shifted. Nothing is clipped, so `restore` is exact.

    Args:
        statistics: The file that `motionshards stats` wrote, or its content as a dictionary.
        method: `mean_std` gives a mean of 0 and a deviation of 1. `quantile` takes `q01` and `q99` to -1 and 1, and
            `min_max` does that to `min` and `max`.
        fields: What a stream normalises: any of `action`, `state`, `depth` and `scene_flow`.
    """

    def __init__(
        self, statistics: Statistics, method: str = "mean_std", fields: Iterable[str] = ("action", "state")
    ) -> None:
        (self.method,) = checked_names("method", [method], _METHODS)
        self.fields = checked_names("field to normalise", fields, _FIELDS)
        if isinstance(statistics, Mapping):
            self._where, self._statistics = "the statistics", statistics
        else:
            self._where = uris.absolute(statistics)
            try:
                self._statistics = text.read_json(self._where)
            except (OSError, EpisodeError) as error:
                raise UsageError(f"the statistics in {self._where} cannot be read: {error}") from error

    def normalize(self, values: Any, component: str, field: str, name: str | None = None) -> Any:
        """An array or a tensor, normalised.

        Args:
            values: Their last dimensions must be those of one frame's value.
            component: The component whose statistics apply, as in a sample's `meta["component"]`.
            field: `action`, `state`, or another statistic of the file, such as `track_steps`.
            name: For `action` and `state`, the name within it.
        """
        centre, spread = self._fitted(values, component, field, name)
        return (values - centre) / spread

    def restore(self, values: Any, component: str, field: str, name: str | None = None) -> Any:
        """The inverse of `normalize`, with the same arguments: it takes a model's output to the source's units."""
        centre, spread = self._fitted(values, component, field, name)
        return values * spread + centre

    def check(self, component: str, fields: Iterable[str]) -> None:
        """Raises if the statistics lack one of these fields of the component."""
        for field in sorted(self.fields.intersection(fields)):
            self._found(component, field)

    def apply(self, view: Sample) -> Sample:
        """A sample or a view with its `fields` normalised, as float32. Text is left as it is."""

        def scaled(values: Array, *path: str) -> Array:
            if values.dtype.kind not in "biuf" or not values.size:
                return values
            self._check_columns(view["meta"], *path)
            return self.normalize(values, view["meta"]["component"], *path).astype(np.float32, copy=False)

        new = dict(view)
        for field in sorted(self.fields.intersection(view)):
            if isinstance(view[field], Mapping):
                new[field] = {name: scaled(values, field, name) for name, values in view[field].items()}
            else:
                new[field] = scaled(view[field], field)
        return new

    def _check_columns(self, meta: Mapping[str, Any], *path: str) -> None:
        own, stated = column_names(meta).get(path[-1]), self._found(meta["component"], *path).get("names")
        if own and stated and own != stated:
            raise UsageError(
                f"{self._where}: the columns of {' / '.join(path)} are {stated}, but {own} in {meta['key']}; "
                "run `motionshards stats` on this dataset"
            )

    def _found(self, *path: str) -> Any:
        found = self._statistics
        for depth, name in enumerate(path):
            if not isinstance(found, Mapping) or name not in found:
                there = ", ".join(found) if isinstance(found, Mapping) else ""
                raise UsageError(
                    f"{self._where}: there is no {' / '.join(path[: depth + 1])} (found: {there or 'nothing'}); "
                    "run `motionshards stats` on this dataset"
                )
            found = found[name]
        return found

    def _fitted(self, values: Any, component: str, field: str, name: str | None) -> tuple[Any, Any]:
        """The centre and the spread, as the kind of array that `values` is."""
        path = (component, field) if name is None else (component, field, name)
        first, second = (self._found(*path, key) for key in _METHODS[self.method])
        try:
            first, second = np.array([first, second], float)
            if first.size > 1 and tuple(values.shape[-first.ndim :]) != first.shape:
                raise ValueError(f"they have the shape {first.shape}, and the values {tuple(values.shape)}")
        except (TypeError, ValueError) as error:
            raise UsageError(f"{self._where}: the numbers of {' / '.join(path)} do not fit: {error}") from error
        centre, spread = (first, second) if self.method == "mean_std" else ((first + second) / 2, (second - first) / 2)
        pair = np.stack([np.nan_to_num(centre), np.where(spread > _LEAST_SPREAD, spread, 1)])
        if isinstance(values, torch.Tensor):
            dtype = torch.promote_types(values.dtype, torch.float32)
            return tuple(torch.as_tensor(pair, dtype=dtype, device=values.device))
        return tuple(pair.astype(np.result_type(values, np.float32)))
