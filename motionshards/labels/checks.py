"""Checks on what a model returns, since a plug-in may be wrong."""

from typing import Any

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.schema.arrays import Array

_KINDS: dict[type, str] = {np.float32: "fiu", np.int64: "iu", bool: "b"}
"""The kinds of array that may stand for each type."""


def checked_array(result: Any, name: str, shape: tuple[int, ...], dtype: type, model: str) -> Array:
    """The attribute `name` of a model's result, as finite `dtype` of that shape."""
    found = getattr(result, name, None)
    if not isinstance(found, np.ndarray):
        raise EpisodeError(
            f"{model} returned {type(result).__name__}, whose `{name}` is not a NumPy array; "
            "see motionshards.models.interfaces"
        )
    if found.shape != shape:
        raise EpisodeError(f"{model} returned `{name}` of shape {found.shape}; expected {shape}")
    if found.dtype.kind not in _KINDS[dtype]:
        raise EpisodeError(f"{model} returned `{name}` of type {found.dtype}; expected {np.dtype(dtype)}")
    with np.errstate(over="ignore"):
        array: Array = np.ascontiguousarray(found, dtype)
    if not all(np.isfinite(frame).all() for frame in array):
        raise EpisodeError(f"{model} returned `{name}` with values that are not finite")
    return array
