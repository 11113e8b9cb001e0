"""Holds a job against the record of the build that it continues, which may be an older release's."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from motionshards.schema.declare import flag_name

Record = Mapping[str, Any]
"""What dataset.json says of one component."""


def _differences(old: Any, new: Any, name: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys(), key=lambda key: (key != "settings", key)):
            label = flag_name(key) if name == "settings" else f"{name} {key}".strip()
            yield from _differences(old.get(key), new.get(key), label)
    elif old != new:
        yield f"{name} was {json.dumps(old)}, now {json.dumps(new)}"


def _comparable(record: Record, other: Record) -> dict[str, Any]:
    """Only the settings and models that both records have. Labellers' versions may differ: a sample names its own."""
    settings = {name: value for name, value in record["settings"].items() if name in other["settings"]}
    # A later release may give more fields for --store all, and the first recorded only those that it could give.
    both_store_all = record.get("stores_all", False) and other.get("stores_all", True)
    if both_store_all or ("labellers" in record and "labellers" not in other):
        settings["store"] = [name for name in settings["store"] if name in other["settings"]["store"]]
    if settings.get("poses") == "check":
        # Earlier releases took every pose as given. A sample says whether its own was checked.
        settings["poses"] = "given"
    settings["store"] = sorted(settings["store"])
    # What a release knows of a model's licence changes no sample.
    models = {
        role: {key: value for key, value in model.items() if key not in ("licence", "commercial_use")}
        for role, model in record["models"].items()
        if role in other["models"]
    }
    return {
        "source": record["source"],
        "settings": settings,
        "models": models,
        "calibration": record["calibration"],
        "added fields": record.get("added_fields", {}),
    }


def differences(earlier: Record, now: Record) -> list[str]:
    """Why samples made as `now` says cannot join those made as `earlier` says; nothing if they can."""
    return list(_differences(_comparable(earlier, now), _comparable(now, earlier)))
