"""The small JSON files of a dataset, and the checksum by which each shows that it is as it was written."""

import json
from collections.abc import Mapping
from typing import Any

from motionshards import storage
from motionshards.errors import DatasetError
from motionshards.hashing import stable_hash

CHECKSUM = "checksum"


def signed(value: Mapping[str, Any]) -> dict[str, Any]:
    """The checksum is of the values, so a file keeps it when its line endings or indentation change."""
    return {**value, CHECKSUM: stable_hash(value)}


def checked(value: Any) -> dict[str, Any]:
    """What was given to `signed`. Raises ValueError if it has changed since."""
    if not isinstance(value, dict) or value.pop(CHECKSUM, None) != stable_hash(value):
        raise ValueError("it fails its checksum")
    return value


def read_state(uri: str) -> dict[str, Any]:
    """Empty if there is no such file. Releases up to 0.3 wrote no checksum."""
    try:
        value = dict(json.loads(storage.read_bytes(uri)))
        return checked(value) if CHECKSUM in value else value
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError) as error:
        raise DatasetError(f"{uri} is damaged ({error}); delete it and run the command again") from error


def write_state(uri: str, value: Mapping[str, Any]) -> None:
    storage.write_bytes(uri, json.dumps(signed(value), sort_keys=True).encode())
