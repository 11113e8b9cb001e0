"""Reads the small text files that people write: JSON and lists. Errors name the file and the cause."""

import json
from typing import Any

from motionshards import storage
from motionshards.errors import EpisodeError
from motionshards.schema import limits
from motionshards.storage import uris


def read_limited(uri: str, limit: int) -> bytes:
    """A remote file costs one request; a local one is measured first."""
    if uris.is_remote(uri):
        data = storage.read_bytes(uri, start=0, end=limit + 1)
        if len(data) <= limit:
            return data
    elif storage.info(uri).size <= limit:
        return storage.read_bytes(uri)
    raise EpisodeError(f"{uri} is larger than the limit of {limit >> 20} MiB")


def read_text(uri: str, limit: int = limits.MAX_METADATA_BYTES) -> str:
    try:
        return read_limited(uri, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise EpisodeError(f"{uri} is not UTF-8 text ({error.reason}); save it as UTF-8") from error


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key!r} is given twice")
        found[key] = value
    return found


def read_json(uri: str, limit: int = limits.MAX_METADATA_BYTES) -> dict[str, Any]:
    """A JSON object."""
    try:
        value = json.loads(read_limited(uri, limit), object_pairs_hook=_distinct)
    except UnicodeDecodeError as error:
        raise EpisodeError(f"{uri} is not UTF-8 text ({error.reason}); save it as UTF-8") from error
    except (ValueError, RecursionError) as error:
        raise EpisodeError(f"{uri} is not valid JSON: {error}") from error
    if not isinstance(value, dict):
        raise EpisodeError(f"{uri} must hold one JSON object, not a {type(value).__name__}")
    return value


def without_nan(value: Any) -> Any:
    """JSON values with null for each NaN and infinity, which recorders write and a sample's strict JSON cannot hold."""
    return json.loads(json.dumps(value), parse_constant=lambda _: None)


def printable(text: str) -> str:
    """The text with its control characters spelt out, so that a file's name cannot steer a terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
