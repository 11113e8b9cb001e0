"""One build of one component: everything that a worker needs to know."""

import dataclasses
import json
import os
from collections.abc import Mapping
from typing import Any

from motionshards.building.reading import inputs_of_source, reading_of
from motionshards.dataset.layout import ComponentFiles
from motionshards.errors import UsageError
from motionshards.labels.labeller import Labeller
from motionshards.labels.plug_ins import added_fields, version_of
from motionshards.labels.table import labellers, plan_labels
from motionshards.models.table import Role, check_model, describe_model, takes_device
from motionshards.robots.loading import describe_robot
from motionshards.schema.fields import ADDED_FIELDS, STORABLE
from motionshards.settings import Settings
from motionshards.settings.run import RunOptions
from motionshards.sources import get_source
from motionshards.storage import uris


@dataclasses.dataclass(frozen=True)
class Job:
    output: str
    source: str
    settings: Settings
    options: RunOptions
    record: Mapping[str, Any]
    """All that decides a sample's bytes, as JSON values."""
    local_folder: str | None = None
    """For the progress log, when launcher and workers share a machine."""
    decode_ahead: bool = True
    """Whether a worker's next clip is decoded while it labels one, which takes a second core."""
    old: Mapping[str, Any] | None = None
    """The dataset in --reuse: its `uri`, and this component's `settings` and `models` there."""
    fence: str | None = None
    """The file that is there for as long as this build holds its lease, if it took one."""
    later_rounds: str | None = None
    """Where workers that plan the build leave the episodes after the first commit, for the launcher to go on with."""

    @property
    def component(self) -> str:
        return self.options.component or self.source

    @property
    def files(self) -> ComponentFiles:
        return ComponentFiles(self.output, self.component)

    @property
    def labellers(self) -> list[Labeller]:
        """Those that some episode may need, in the order in which they run."""
        return [row for name, row in labellers(self.settings).items() if name in self.record["labellers"]]

    @property
    def passes(self) -> list[Labeller]:
        return [row for row in self.labellers if row.whole_episode]

    @property
    def needs_gpu(self) -> bool:
        return self.settings.device != "cpu" and self.waits_for_models

    @property
    def waits_for_models(self) -> bool:
        """Whether some model may work off the CPU, as a learned one or a plug-in does, and so leave a core free."""
        return any(takes_device(role, self.settings) for role in self.roles)

    @property
    def passes_need_gpu(self) -> bool:
        return self.settings.device != "cpu" and any(row.model for row in self.passes)

    @property
    def may_cut_episodes(self) -> bool:
        """False if what is made of a frame depends on all the frames before it, so that no range can start midway."""
        return not self.settings.depth_needs_earlier_frames

    @property
    def roles(self) -> tuple[Role, ...]:
        """The models that a stored field needs."""
        return tuple(self.record["models"])


def as_json(value: Any) -> Any:
    """The value as it is read back from dataset.json."""
    return json.loads(json.dumps(value))


def _check(source_name: str, settings: Settings, never_given: Mapping[str, str]) -> None:
    for name, why in never_given.items():
        if name in (settings.store or ()):
            raise UsageError(f"--store {name}: {why}")
        if name not in STORABLE:
            raise UsageError(f"--labeller cannot provide {name}: {why}")
    get_source(source_name).check_reading(source_name, reading_of(settings))


def _version(row: Labeller, settings: Settings) -> str:
    """A cluster's launcher need not have the plug-ins. The workers' first check reports one that they lack too."""
    try:
        return version_of(row, settings)
    except UsageError:
        return f"{row.version}+unknown"


def _calibration(source: str, settings: Settings) -> dict[str, Any]:
    reading = reading_of(settings)
    return as_json(
        {**get_source(source).describe(reading), **reading.calibration.describe(), **describe_robot(settings.robot)}
    )


def make_job(
    output: str | os.PathLike[str],
    source: str,
    settings: Settings | None = None,
    options: RunOptions | None = None,
) -> Job:
    """Checks the settings against the source, and hashes the weights and calibration. It writes nothing.

    Args:
        output: The dataset's folder, local or remote.
        source: One of `motionshards.sources.SOURCES`.
        settings: What a sample holds and how it is labelled.
        options: What to build and how to run it.
    """
    settings = settings or Settings()
    plan = plan_labels(settings, inputs_of_source(source, get_source(source), settings.calibration is not None))
    _check(source, settings, plan.absent)
    rows = [labellers(settings)[name] for name in plan.labellers]
    stored = [name for name in STORABLE if settings.stores(name) and name in plan.wanted]
    record = {
        "source": source,
        "settings": settings.recorded() | {"store": stored},
        "stores_all": "all" in (settings.store or ()),
        "labellers": {row.name: _version(row, settings) for row in rows},
        "models": {row.model: describe_model(row.model, settings) for row in rows if row.model},
        "calibration": _calibration(source, settings),
        ADDED_FIELDS: added_fields(settings),
    }
    return Job(uris.absolute(output), source, settings, options or RunOptions(), as_json(record))


def check_files(job: Job) -> None:
    """Raises UsageError unless this worker sees the same calibration files as the launcher did."""
    if _calibration(job.source, job.settings) != job.record["calibration"]:
        raise UsageError(
            "a worker's calibration files differ from the launcher's; put them where all workers share them"
        )


def check_machine(job: Job) -> None:
    """Raises UsageError unless this machine has the packages, weights and GPU that the job needs."""
    get_source(job.source).check_machine(reading_of(job.settings))
    for role in job.roles:
        check_model(role, job.settings)
    for row in job.labellers:
        if row.build:
            row.build(job.settings)
