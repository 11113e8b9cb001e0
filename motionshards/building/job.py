"""One build of one component: everything that a worker needs to know."""

import dataclasses
import json
import os
from collections.abc import Mapping
from typing import Any

from motionshards.labels.needs import uses_depth, wants_flow
from motionshards.models import Role, check_model, describe_model
from motionshards.schema.errors import UsageError
from motionshards.settings import Settings
from motionshards.settings.run import RunOptions
from motionshards.settings.samples import STORABLE
from motionshards.shards.layout import ComponentFiles
from motionshards.sources import get_source
from motionshards.storage import uris


@dataclasses.dataclass(frozen=True)
class Job:
    output: str
    source: str
    settings: Settings
    options: RunOptions
    record: Mapping[str, Any]
    """All that decides a sample's bytes, as JSON values. A resumed build must have the same."""
    shards_before: int = 0
    """How many shards the component had when this build began. A retried step starts from there too."""
    local_folder: str | None = None
    """For the work queue and the progress log, when launcher and workers share a machine."""
    decode_ahead: bool = True
    """Whether a worker's next clip is decoded while it labels one, which takes a second core."""

    @property
    def component(self) -> str:
        return self.options.component or self.source

    @property
    def files(self) -> ComponentFiles:
        return ComponentFiles(self.output, self.component)

    @property
    def roles(self) -> tuple[Role, ...]:
        """The models that a stored field needs."""
        return tuple(self.record["models"])


def _never_given(source_name: str, settings: Settings) -> dict[str, str]:
    """The fields that no episode can give, and why."""
    source = get_source(source_name)
    if settings.depth == "none":
        return dict.fromkeys(("depth", "scene_flow"), "--depth is none")
    if not source.has_depth and ":" not in settings.depth:
        return dict.fromkeys(("depth", "scene_flow"), f"the {source_name} source has no depth")
    return {} if source.has_intrinsics else {"scene_flow": f"the {source_name} source has no intrinsics"}


def _check(source_name: str, settings: Settings, never_given: Mapping[str, str]) -> None:
    source = get_source(source_name)
    for field in settings.store or ():
        if field in never_given:
            raise UsageError(f"--store {field}: {never_given[field]}")
    if (settings.depth == "stereo" and not source.has_depth) or (settings.depth == "zed" and not source.reads_svo):
        raise UsageError(f"--depth {settings.depth}: the {source_name} source has no such recordings")
    if source.cameras and (unknown := sorted(set(settings.cameras or ()) - set(source.cameras))):
        raise UsageError(f"--cameras {unknown[0]}: the {source_name} source has {', '.join(source.cameras)}")


def make_job(
    output: str | os.PathLike[str],
    source: str,
    settings: Settings | None = None,
    options: RunOptions | None = None,
) -> Job:
    """Checks the settings against the source, and hashes the weights and calibration. Writes nothing."""
    settings = settings or Settings()
    never_given = _never_given(source, settings)
    _check(source, settings, never_given)
    needed: dict[Role, bool] = {
        "depth": uses_depth(settings, get_source(source).has_intrinsics) and "depth" not in never_given,
        "flow": wants_flow(settings, with_depth="scene_flow" not in never_given),
        "tracker": settings.stores("tracks"),
    }
    stored = [field for field in STORABLE if settings.stores(field) and field not in never_given]
    record = {
        "source": source,
        "settings": settings.recorded() | {"store": stored},
        "models": {role: describe_model(role, settings) for role in needed if needed[role]},
        "calibration": get_source(source).describe(settings),
    }
    return Job(uris.absolute(output), source, settings, options or RunOptions(), json.loads(json.dumps(record)))


def check_machine(job: Job) -> None:
    """Raises UsageError unless this machine has the packages, weights and GPU that the job needs."""
    get_source(job.source).check_machine(job.settings)
    for role in job.roles:
        check_model(role, job.settings)
