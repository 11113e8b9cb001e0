"""episode.json, checked key by key, and the files that it names."""

import dataclasses
import difflib
import itertools
import math
import posixpath
import re
from collections.abc import Callable, Collection, Sequence
from decimal import Decimal
from typing import Any

from motionshards import storage
from motionshards.schema import limits
from motionshards.schema.errors import EpisodeError
from motionshards.storage import Entry, uris
from motionshards.storage.text import read_json

DESCRIPTION = "episode.json"
_STRAY = ("thumbs.db", "desktop.ini")


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < math.inf


def _is_rows(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(row, list) and len(row) == 3 and all(map(_is_number, row)) for row in value
    )


def _decimal_order(file: Entry) -> list[Decimal | str]:
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?)", file.uri)
    return [Decimal(part) if index % 2 else part for index, part in enumerate(parts)]


def _key(expected: str, check: Callable[[Any], bool]) -> Any:
    return dataclasses.field(default=None, metadata={"expected": expected, "check": check})


def _path() -> Any:
    return _key("a path or glob", lambda value: isinstance(value, str) and bool(value.strip()))


def _positive(below: float) -> Any:
    return _key(f"a number above 0 and below {below:g}", lambda value: _is_number(value) and 0 < value < below)


@dataclasses.dataclass(frozen=True)
class CameraDescription:
    where: str
    """The file and camera, for errors."""
    folder: str
    frames: str = _path()
    right: str | None = _path()
    depth: str | None = _path()
    cam_to_world: str | None = _path()
    fps: float | None = _positive(1e6)
    baseline_m: float | None = _positive(20)  # Larger ones are millimetres, typed by mistake.
    depth_scale_m: float | None = _positive(10)  # Larger ones are units a metre, as in 1000 or 5000.
    intrinsics: Sequence[Sequence[float]] | None = _key("three rows of three numbers", _is_rows)
    queries: Sequence[Sequence[float]] | None = _key("rows of frame, x and y", _is_rows)
    calibrated_on: str | None = _key('"stored" or "upright"', lambda value: value in ("stored", "upright"))

    def files(self, key: str) -> list[Entry]:
        """What a path or glob names, in natural order."""
        pattern = getattr(self, key).strip().replace("\\", "/")
        folder = "/" if pattern.startswith("/") and not uris.is_remote(self.folder) else self.folder
        rest = posixpath.normpath(pattern).lstrip("/")
        while rest.startswith("../"):
            folder, rest = uris.parent(folder), rest.removeprefix("../")
        found = [each for each in storage.glob(folder, rest) if not each.is_folder and each.name.lower() not in _STRAY]
        if not found:
            raise EpisodeError(f'{self.where}: "{key}" matches no file: {pattern}')
        found.sort(key=lambda file: uris.natural_order(file.uri))
        for first, second in itertools.pairwise(found):
            if _decimal_order(first) > _decimal_order(second):
                raise EpisodeError(
                    f'{self.where}: the order of "{key}" is unclear: {first.name} comes before {second.name} in '
                    "natural order, but after it as a decimal number; pad the names with zeros to equally many "
                    "digits after the point"
                )
        return found


@dataclasses.dataclass(frozen=True)
class Description:
    language: str | None
    cameras: dict[str, CameraDescription]


def _known(given: Any, keys: Collection[str], where: str) -> dict[str, Any]:
    """The object's values other than null."""
    if not isinstance(given, dict):
        raise EpisodeError(f"{where} must be a JSON object")
    for key in given.keys() - {*keys}:
        close = difflib.get_close_matches(key.lower(), keys, n=1)
        hint = f'did you mean "{close[0]}"?' if close else f"the keys are {', '.join(keys)}"
        raise EpisodeError(f'{where} has the unknown key "{key}"; {hint}')
    return {key: value for key, value in given.items() if value is not None}


def _camera(uri: str, name: str, given: Any) -> CameraDescription:
    where = f'{uri}: camera "{name}"'
    rules = {field.name: field.metadata for field in dataclasses.fields(CameraDescription) if field.metadata}
    values = _known(given, rules, where)
    for key, value in values.items():
        if not rules[key]["check"](value):
            raise EpisodeError(f'{where}: "{key}" must be {rules[key]["expected"]}, found {value!r:.80}')
    for key in ("frames", *("baseline_m",) * ("right" in values)):
        if key not in values:
            raise EpisodeError(f'{where} needs "{key}"')
    if len(values.get("queries", ())) > limits.MAX_QUERIES:
        raise EpisodeError(f"{where} has {len(values['queries'])} queries, past the limit of {limits.MAX_QUERIES:,}")
    return CameraDescription(where, uris.parent(uri), **values)


def read_description(uri: str) -> Description:
    values = _known(read_json(uri), ("language", "cameras"), uri)
    if not isinstance(values.get("cameras"), dict) or not values["cameras"]:
        raise EpisodeError(f'{uri} needs "cameras": an object with an entry for each camera')
    if not isinstance(values.get("language", ""), str):
        raise EpisodeError(f'{uri}: "language" must be text')
    return Description(
        values.get("language"), {name: _camera(uri, name, each) for name, each in values["cameras"].items()}
    )
