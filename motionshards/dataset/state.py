"""Reads the small JSON files that builds keep for themselves."""

import json
from typing import Any

from motionshards import storage
from motionshards.errors import DatasetError


def read_state(uri: str) -> dict[str, Any]:
    """Empty if there is no such file."""
    try:
        return dict(json.loads(storage.read_bytes(uri)))
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError) as error:
        raise DatasetError(f"{uri} is damaged ({error}); delete it and run the command again") from error
