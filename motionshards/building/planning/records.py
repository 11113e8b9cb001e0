"""Holds a job against the record of the build that it continues, which may be an older release's."""

import dataclasses
import json
from collections.abc import Iterator, Mapping
from typing import Any

from motionshards.building.job import Job, as_json, make_job
from motionshards.errors import UsageError
from motionshards.schema.declare import flag_name, flags_of
from motionshards.settings import Settings

_INHERITED = "inherited_settings"
"""The settings that the first build's release did not have, and whose default has not applied since."""
_FIRST_RELEASE_WITHOUT_3D = ("lerobot",)
"""Sources that have depth now, but had none in the releases that recorded no `labellers`."""


def _differences(old: Any, new: Any, name: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys(), key=lambda key: (key != "settings", key)):
            label = flag_name(key) if name == "settings" else f"{name} {key}".strip()
            yield from _differences(old.get(key), new.get(key), label)
    elif old != new:
        yield f"{name} was {json.dumps(old)}, now {json.dumps(new)}"


def _inheriting(job: Job, earlier: Mapping[str, Any]) -> Job:
    """The job with the values that match what the dataset holds, for the settings that its release did not have."""
    values = {
        name: flag.before
        for name, flag in flags_of(Settings).items()
        if flag.recorded
        and flag.before != flag.default
        and job.settings.left_open(name)
        and (name not in earlier["settings"] or name in earlier.get(_INHERITED, ()))
    }
    if values:
        other = make_job(job.output, job.source, dataclasses.replace(job.settings, **values), job.options)
        job = dataclasses.replace(job, settings=other.settings, record=other.record)
    inherited = sorted({*values, *earlier.get(_INHERITED, ())})
    return dataclasses.replace(job, record={**job.record, _INHERITED: inherited}) if inherited else job


def _comparable(record: Mapping[str, Any], roles: set[str], ignored_fields: set[str]) -> dict[str, Any]:
    """Newer versions of the labellers may continue a dataset, since each sample names its own."""
    before = {name: flag.before for name, flag in flags_of(Settings).items() if flag.recorded}
    settings = as_json(before) | record["settings"]
    return {
        "source": record["source"],
        "settings": settings | {"store": sorted(set(settings["store"]) - ignored_fields)},
        "models": {role: record["models"][role] for role in roles},
        "calibration": record["calibration"],
        "added fields": record.get("added_fields", {}),
    }


def continuing(job: Job, earlier: Mapping[str, Any]) -> Job:
    """The job that adds to what `earlier` describes. Raises UsageError if its settings or files differ."""
    job = _inheriting(job, earlier)
    roles = set(earlier["models"]) & set(job.record["models"])
    gained = "labellers" not in earlier and job.source in _FIRST_RELEASE_WITHOUT_3D
    old, new = (
        _comparable(each, roles, {"depth", "scene_flow"} if gained else set()) for each in (earlier, job.record)
    )
    if differences := list(_differences(old, new)):
        raise UsageError(
            f"component {job.component} of {job.output} was built with other settings: {'; '.join(differences)}. "
            "Repeat them, name another --component, or pass --overwrite"
        )
    return job
