"""What features.json says that each record holds, and those values as arrays."""

import dataclasses
import math
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.schema import limits
from motionshards.schema.arrays import Array
from motionshards.sources.rlds.example import BYTES, FLOATS, Values

STEPS = "steps/"
_MAX_STEP_BYTES = 8 * limits.MAX_FRAME_PIXELS


@dataclasses.dataclass(frozen=True)
class Feature:
    """A leaf of the tree of features."""

    key: str
    """Its path, which is its name in a record: `steps/observation/image`."""
    kind: str
    """`image`, `numbers`, `text`, or `other` for a kind that is not read."""
    shape: tuple[int, ...] = ()
    """Of one value; -1 where it varies."""
    dtype: str = "uint8"
    encoding: str = "none"
    """How numbers are stored: `none` for a flat list, or a string for each value, of `bytes` or `zlib`."""
    sequences: int = 0
    """How many sequences enclose it. The steps are one."""
    description: str = ""


def leaves(node: Mapping[str, Any], key: str = "", sequences: int = 0) -> Iterator[Feature]:
    """Raises KeyError, TypeError, ValueError or AttributeError if `node` is not a feature as TFDS writes it."""
    if "featuresDict" in node:
        for name, child in sorted(node["featuresDict"].get("features", {}).items()):
            yield from leaves(child, f"{key}/{name}" if key else name, sequences)
    elif "sequence" in node:
        yield from leaves(node["sequence"]["feature"], key, sequences + 1)
    elif "text" in node or node.get("tensor", {}).get("dtype") in ("string", "str", "object"):
        yield Feature(key, "text", sequences=sequences)
    elif "classLabel" in node:
        yield Feature(key, "numbers", dtype="int64", sequences=sequences)
    elif stated := node.get("image") or node.get("tensor"):
        shape = tuple(int(side) for side in stated.get("shape", {}).get("dimensions", ()))
        dtype, encoding = stated.get("dtype", "uint8"), stated.get("encoding", "none").lower()
        is_known = dtype in np.sctypeDict and np.dtype(dtype).kind in "biuf" and encoding in ("none", "bytes", "zlib")
        kind = "other" if not is_known else "image" if "image" in node else "numbers"
        yield Feature(key, kind, shape, dtype, encoding, sequences, str(node.get("description", "")))
    else:
        yield Feature(key, "other", sequences=sequences)


class Record:
    """One episode's values. Each method raises EpisodeError if they disagree with features.json."""

    def __init__(self, values: Mapping[str, Values], where: str) -> None:
        self._values, self.where = values, where

    def values(self, feature: Feature) -> Values:
        nested = f"{feature.key}/ragged_flat_values" if feature.sequences > 1 else f"{feature.key}/value"
        values = self._values.get(feature.key) or self._values.get(nested)
        if values is None:
            raise EpisodeError(f"{self.where} lacks {feature.key}, which features.json lists")
        is_flat = feature.kind == "numbers" and feature.encoding == "none"
        is_float = values.kind == FLOATS
        if values.spans and ((values.kind != BYTES) != is_flat or (is_flat and is_float != ("float" in feature.dtype))):
            raise EpisodeError(f"{self.where}: {feature.key} is not stored as the type that features.json gives it")
        return values

    def _integers(self, key: str) -> Array:
        values = self._values.get(key)
        return np.empty(0, np.int64) if values is None or values.kind == BYTES else values.numbers().astype(np.int64)

    def shape(self, feature: Feature) -> tuple[int, ...] | None:
        """The shape of each step's value, with at most one -1, or None if it differs between steps."""
        shape = feature.shape
        if feature.kind == "numbers" and shape.count(-1) > 1:  # TFDS then stores each value's shape beside it.
            sides = self._integers(f"{feature.key}/shape")
            shapes = {tuple(sides[at : at + len(shape)].tolist()) for at in range(0, len(sides), len(shape))}
            if len(shapes) != 1:
                return None
            shape = shapes.pop()
        for level in reversed(range(feature.sequences - 1)):
            if len(lengths := np.unique(self._integers(f"{feature.key}/ragged_row_lengths_{level}"))) != 1:
                return None
            shape = (int(lengths[0]), *shape)
        return shape

    def _unpacked(self, feature: Feature, data: bytes) -> Array:
        try:
            if feature.encoding == "zlib":
                inflater = zlib.decompressobj()
                data = inflater.decompress(data, _MAX_STEP_BYTES)
                if not inflater.eof:
                    raise ValueError(f"it is cut short, or larger than {_MAX_STEP_BYTES >> 20} MiB")
            return np.frombuffer(data, feature.dtype)
        except (zlib.error, ValueError) as error:
            raise EpisodeError(f"{self.where}: {feature.key} cannot be unpacked as {feature.dtype}: {error}") from error

    def numbers(self, feature: Feature) -> Array | None:
        """All of a feature's numbers, flat and in its stated type, or None if its values differ in length."""
        values = self.values(feature)
        if feature.encoding == "none":
            return values.numbers().astype(feature.dtype)
        parts, held = [np.empty(0, feature.dtype)], 0
        for index in range(values.count()):
            parts.append(self._unpacked(feature, values.string(index)))
            if (held := held + parts[-1].nbytes) > limits.MAX_TABLE_BYTES:
                raise EpisodeError(f"{self.where}: {feature.key} is past the limit of {limits.MAX_TABLE_BYTES:,} bytes")
        return np.concatenate(parts) if len({len(part) for part in parts[1:]}) < 2 else None

    def arrays(self, feature: Feature, shape: tuple[int, ...], steps: list[int]) -> Iterator[Array]:
        """The values of some steps, one at a time, for a feature that is too large to hold whole."""
        values, length, wanted = self.values(feature), math.prod(shape), set(steps)
        if feature.encoding == "none":
            rows = (row.astype(feature.dtype) for step, row in enumerate(values.rows(length)) if step in wanted)
        else:
            rows = (self._unpacked(feature, values.string(step)) for step in steps)
        for row in rows:
            if len(row) != length:
                raise EpisodeError(f"{self.where}: {feature.key} has {len(row)} numbers in a step, expected {shape}")
            yield row.reshape(shape)
