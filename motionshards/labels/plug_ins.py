"""Turns the classes that --labeller names into rows of the table, and gives every plug-in its version."""

import functools
import hashlib
import inspect
import pkgutil
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from motionshards.clip import Clip, Encoded
from motionshards.errors import EpisodeError, UsageError
from motionshards.labels.labeller import Labeller
from motionshards.models.table import plug_in_class
from motionshards.schema.arrays import Array
from motionshards.schema.fields import ADDED_FIELDS, FIELDS, added_field
from motionshards.settings import Settings

_AXES = ("frame", "pair", "track", "frame,track", "frame,pixel", "pair,pixel", "clip")
_LAST_DIMENSIONS = {
    "values": (),
    "ids": (),
    "controls": (),
    "picture": (),
    "lengths": (),
    "pixel_positions": (2,),
    "pixel_vectors": (2,),
    "camera_vectors": (3,),
    "world_points": (3,),
    "poses": (4, 4),
    "motions": (4, 4),
}
"""The kinds that a user may state, and how the shape of each one ends."""
# Tar members and batches use these names, and a tar header has room for 20 letters after a sample's key.
_RESERVED = re.compile(r"json|has|views|(sample|frame|pair|pixel|track|keypoint|action)_mask")
_NAME = re.compile(r"[a-z][a-z0-9_]{0,19}")


def own_labellers(settings: Settings) -> list[Labeller]:
    """Raises UsageError for a class that cannot be imported or does not keep to the protocol."""
    rows: list[Labeller] = []
    for target in settings.labeller:
        rows.append(_row(target, {*FIELDS, *(name for row in rows for name in row.provides)}))
    return rows


def added_fields(settings: Settings) -> dict[str, Any]:
    """The axis, or the axis and the kind, of each field that the user's labellers provide."""
    return {name: each for target in settings.labeller for name, each in _declared(_imported(target)).items()}


@functools.cache
def _plug_in_version(found: Any) -> str:
    """The class's own `version`, or else a hash of its source file. A class typed into a notebook has neither."""
    if hasattr(found, "version"):
        return str(found.version)
    try:
        return hashlib.sha256(Path(inspect.getfile(found)).read_bytes()).hexdigest()[:16]
    except (OSError, TypeError):
        return "unknown"


def version_of(row: Labeller, settings: Settings) -> str:
    """The labeller's version, followed by its model's if that is a plug-in."""
    plug_in = plug_in_class(row.model, settings) if row.model else None
    return f"{row.version}+{_plug_in_version(plug_in)}" if plug_in else str(row.version)


def _declared(labeller: Any) -> dict[str, Any]:
    """Its `provides`, as JSON would give it back."""
    return {name: list(each) if isinstance(each, tuple) else each for name, each in labeller.provides.items()}


def _imported(target: str) -> Any:
    try:
        return pkgutil.resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"--labeller {target} cannot be imported ({error}): install it or set PYTHONPATH") from error


def _row(target: str, known: set[str]) -> Labeller:
    found, chosen = _imported(target), f"--labeller {target}"
    requires, provides = getattr(found, "requires", None), getattr(found, "provides", None)
    if not callable(getattr(found, "label", None)):
        raise UsageError(f"{chosen} must be a class with a label(sample) method; see docs/api.md")
    if not isinstance(requires, tuple | list):
        raise UsageError(f'{chosen}: `requires` must be a tuple of field names, such as ("tracks",)')
    if unknown := [name for name in requires if name not in known]:
        raise UsageError(f"{chosen} requires {unknown[0]!r}, which is neither a field nor from an earlier --labeller")
    if not isinstance(provides, Mapping) or not provides:
        raise UsageError(f'{chosen}: `provides` must give the axis of each new field, such as {{"speed": "pair"}}')
    for name, declared in provides.items():
        if not _NAME.fullmatch(str(name)):
            raise UsageError(f"{chosen} provides {name!r}; a field's name is up to 20 small letters, digits and '_'")
        if name in known or _RESERVED.fullmatch(name):
            raise UsageError(f"{chosen} provides {name!r}, but that name is taken; choose another")
        _check_declared(f"{chosen} gives {name}", declared)
    by_track = any(added_field(each).dimension("N") is not None for each in provides.values())
    return Labeller(
        name=target,
        version=_plug_in_version(found),
        apply=functools.partial(_apply, chosen),
        provides=tuple(provides),
        requires=(*requires, *("tracks",) * by_track),
        build=functools.partial(_build, chosen, found),
    )


def _check_declared(what: str, declared: Any) -> None:
    is_pair = isinstance(declared, tuple | list) and len(declared) == 2
    axis, kind = declared if is_pair else (declared, "values")
    if axis not in _AXES:
        raise UsageError(f"{what} the axis {axis!r}; expected one of {', '.join(map(repr, _AXES))}")
    if not isinstance(kind, str) or kind not in _LAST_DIMENSIONS:
        raise UsageError(f"{what} the kind {kind!r}; expected one of {', '.join(map(repr, _LAST_DIMENSIONS))}")
    if kind == "picture" and axis != "frame,pixel":
        raise UsageError(f"{what} the kind 'picture', whose axis must be 'frame,pixel'")
    if kind == "motions" and axis != "frame":
        raise UsageError(f"{what} the kind 'motions', whose axis must be 'frame'")


def _build(chosen: str, found: Any, settings: Settings) -> Any:
    try:
        return found(settings)
    except Exception as error:  # A plug-in may raise anything.
        raise UsageError(f"{chosen} cannot be loaded: {error!r}") from error


def _read_only(value: Any) -> Any:
    """So that a labeller cannot change what is stored, or what the next one reads."""
    if isinstance(value, Mapping):
        return {name: _read_only(each) for name, each in value.items()}
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value


def _apply(chosen: str, clip: Clip, labeller: Any, settings: Settings) -> Clip:
    exact = {name: value for name, value in clip.fields.items() if not isinstance(value, Encoded)}
    result = labeller.label(_read_only({**exact, "rgb": clip.rgb, "meta": clip.meta}))
    if not isinstance(result, Mapping) or result.keys() != labeller.provides.keys():
        found = sorted(map(str, result)) if isinstance(result, Mapping) else type(result).__name__
        raise EpisodeError(f"{chosen} returned {found}; expected a dictionary of {sorted(labeller.provides)}")
    arrays = {
        name: _checked(f"{chosen} returned {name}", result[name], labeller.provides[name], clip) for name in result
    }
    return clip.with_fields(**arrays).with_meta(
        **{ADDED_FIELDS: {**clip.meta.get(ADDED_FIELDS, {}), **_declared(labeller)}}
    )


def _checked(what: str, value: Any, declared: Any, clip: Clip) -> Array:
    array = np.array(value)
    if array.dtype.kind not in "biuf":
        raise EpisodeError(f"{what} of type {array.dtype}; expected numbers or booleans")
    field, (frames, height, width) = added_field(declared), clip.rgb.shape[:3]
    lengths = {"T": frames, "T-1": frames - 1, "N": len(clip.fields.get("queries", ())), "H": height, "W": width}
    start = tuple(lengths[letter] for letter in field.shape.split(",")[:-1])
    if array.shape[: len(start)] != start:
        raise EpisodeError(f"{what} of shape {array.shape}; as {declared!r} its shape must start with {start}")
    if field.kind and not field.is_dense and array.shape[1:3] == (height, width):
        raise EpisodeError(f"{what} with a value for each pixel; its axis must be 'frame,pixel' or 'pair,pixel'")
    end = _LAST_DIMENSIONS.get(field.kind or "values", ())
    if end and array.shape[len(start) :][-len(end) :] != end:
        raise EpisodeError(f"{what} of shape {array.shape}; as {declared!r} its shape must end with {end}")
    if (end or field.kind == "lengths") and array.dtype.kind != "f":  # Whole numbers would be rounded at every move.
        return array.astype(np.float32)
    return array
