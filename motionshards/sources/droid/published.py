"""--droid-calibration: finds the published files by name, and reads them once in each process."""

import dataclasses
import functools
import hashlib
import re
from collections.abc import Callable, Sequence
from typing import Any

from motionshards import storage
from motionshards.errors import EpisodeError, UsageError
from motionshards.sources.base import Folder, Reading
from motionshards.sources.droid import tables
from motionshards.sources.droid.factory import Factory, read_factory
from motionshards.sources.droid.tables import Lens, T, Table, read_table
from motionshards.storage import uris

_INTRINSICS = ("intrinsics.json",)
_EXTRINSICS = ("cam2base_extrinsic_superset.json", "cam2base_extrinsics.json")
_LANGUAGE = ("droid_language_annotations.json", "aggregated-annotations-030724.json")
_TABLES = (*_INTRINSICS, *_EXTRINSICS, *_LANGUAGE)
_FACTORY = re.compile(r"sn(\d+)\.conf")


@dataclasses.dataclass(frozen=True)
class Published:
    """Of several tables, the first that has a value gives it."""

    intrinsics: list[Table[Lens]]
    extrinsics: list[Table[tuple[float, ...]]]
    language: list[Table[str]]
    factory: dict[str, Factory]
    """By serial number."""


def _sha256(uri: str) -> str:
    return hashlib.sha256(storage.read_bytes(uri)).hexdigest()


def _find(uri: str) -> dict[str, str]:
    """The known files at `uri`, in it or one level down, by their name in lower case."""
    files = [storage.info(uri)]
    if files[0].is_folder:
        top = Folder.of(uri, storage.list_folder(uri))
        folders = [top, *(Folder.of(each.uri, storage.list_folder(each.uri)) for each in top.folders.values())]
        files = [file for folder in folders for file in folder.files.values()]
    found: dict[str, str] = {}
    for file in files:
        if (name := file.name.lower()) in _TABLES or _FACTORY.fullmatch(name):
            first = found.setdefault(name, file.uri)
            if first != file.uri and _sha256(first) != _sha256(file.uri):
                raise EpisodeError(f"{first} and {file.uri} differ; keep one")
    if not found:
        raise EpisodeError(f"{uri} has no file named {', '.join(_TABLES)} or SN<serial>.conf")
    return found


@functools.lru_cache(maxsize=1)
def load(uri: str | None) -> Published:
    try:
        files = {} if uri is None else _find(uris.absolute(uri))

        def read(names: Sequence[str], parse: Callable[[dict[str, Any]], dict[str, T]], shape: str) -> list[Table[T]]:
            return [read_table(files[name], parse, shape) for name in names if name in files]

        return Published(
            read(_INTRINSICS, tables.parse_intrinsics, '{"<camera serial>": [fx, cx, fy, cy]}'),
            read(_EXTRINSICS, tables.parse_extrinsics, '{"<camera serial>": [x, y, z, rx, ry, rz]}'),
            read(_LANGUAGE, tables.parse_language, '{"language_instruction1": "<text>"}'),
            {match[1]: read_factory(files[name]) for name in files if (match := _FACTORY.fullmatch(name))},
        )
    except EpisodeError as error:
        raise UsageError(f"--droid-calibration: {error}") from error
    except OSError as error:
        raise UsageError(f"--droid-calibration {uri} cannot be read: {error}") from error


def describe(reading: Reading) -> dict[str, str]:
    """Checks every file, and gives its hash by name."""
    if reading.settings.droid_calibration is None:
        return {}
    load.cache_clear()  # The files may have changed since this process's last build.
    load(reading.settings.droid_calibration)
    files = _find(uris.absolute(reading.settings.droid_calibration))
    return {name: _sha256(files[name]) for name in sorted(files)}
