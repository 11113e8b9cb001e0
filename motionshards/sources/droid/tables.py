"""The published tables of intrinsics, extrinsics and language, each keyed by an episode's uuid."""

import dataclasses
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from motionshards.errors import EpisodeError
from motionshards.schema import limits
from motionshards.schema.arrays import Size
from motionshards.sources.keys import is_json_number
from motionshards.storage import uris
from motionshards.storage.text import read_json

T = TypeVar("T")
Lens = tuple[tuple[float, ...], Size | None]
"""fx, cx, fy, cy, and the image size that they are for, if it is stated."""


@dataclasses.dataclass(frozen=True)
class Table(Generic[T]):
    uri: str
    entries: dict[str, dict[str, T]]
    faults: dict[str, str]
    """A malformed entry costs only its own episode."""

    @property
    def name(self) -> str:
        return uris.name(self.uri)

    def of(self, uuid: str) -> dict[str, T]:
        if uuid in self.faults:
            raise EpisodeError(self.faults[uuid])
        return self.entries.get(uuid, {})


def read_table(uri: str, parse: Callable[[dict[str, Any]], dict[str, T]], shape: str) -> Table[T]:
    """Keeps only what `parse` takes from each entry, since every worker holds the table."""
    table: Table[T] = Table(uri, {}, {})
    for uuid, entry in read_json(uri, limits.MAX_TABLE_BYTES).items():
        try:
            if not isinstance(entry, dict | None):
                raise ValueError(f"found {entry!r:.80}")
            if entry and uuid.strip().isdecimal():
                raise ValueError("that is a camera's serial number, not an episode's uuid")
            if values := parse({key.strip(): value for key, value in (entry or {}).items()}):
                table.entries[uuid.strip()] = values
        except ValueError as error:
            table.faults[uuid.strip()] = f"{uri}: the entry of {uuid}: {error}"
    if table.faults and not table.entries:
        raise EpisodeError(f'{next(iter(table.faults.values()))}; the file must be like {{"<episode uuid>": {shape}}}')
    return table


def _numbers(value: Any, count: int, what: str) -> tuple[float, ...]:
    if not (isinstance(value, list) and len(value) == count and all(map(is_json_number, value))):
        raise ValueError(f"expected {count} numbers for {what}, found {value!r:.80}")
    return tuple(value)


def parse_intrinsics(entry: dict[str, Any]) -> dict[str, Lens]:
    lenses: dict[str, Lens] = {}
    for serial, value in entry.items():
        if not serial.isdecimal() or value is None:
            continue
        stated = value if isinstance(value, dict) else {"cameraMatrix": value}
        numbers = _numbers(stated.get("cameraMatrix"), 4, f"fx, cx, fy, cy of camera {serial}")
        size = [stated.get("width") or 0, stated.get("height") or 0]
        width, height = map(int, _numbers(size, 2, f"width and height of camera {serial}"))
        if any(numbers):
            lenses[serial] = numbers, (width, height) if min(width, height) > 0 else None
    return lenses


def parse_extrinsics(entry: dict[str, Any]) -> dict[str, tuple[float, ...]]:
    """Beside the serial numbers, an entry has quality metrics and a path."""
    poses = {
        key: _numbers(value, 6, f"the pose of camera {key}")
        for key, value in entry.items()
        if key.isdecimal() and value is not None
    }
    return {serial: pose for serial, pose in poses.items() if any(pose)}


def parse_language(entry: dict[str, Any]) -> dict[str, str]:
    texts = {key: entry[key] for key in sorted(entry) if key.startswith("language_instruction")}
    if (entry and not texts) or not all(isinstance(text, str | None) for text in texts.values()):
        raise ValueError(f"expected language_instruction1 to 3 as text, found {entry!r:.80}")
    return {key: text.strip() for key, text in texts.items() if text and text.strip()}
