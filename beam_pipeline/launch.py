"""What the launcher does around the graph: check everything, take the output, run, and read the report."""

import dataclasses
import pickle
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam

from beam_pipeline.graph import build_graph
from beam_pipeline.progress import run_pipeline
from beam_pipeline.runners import Runner
from motionshards import storage, uris
from motionshards.building.committing import BuildReport
from motionshards.building.job import Job, check_machine
from motionshards.building.planning import plan_episodes, tag_episode
from motionshards.building.progress_log import cost
from motionshards.building.resuming import begin, check_output
from motionshards.building.search import Found
from motionshards.building.staging import Staging


@dataclasses.dataclass(frozen=True)
class Workload:
    """What a local launcher knows beforehand."""

    episodes: int
    unstaged: int
    cost: int


def survey(job: Job, found: Sequence[Any]) -> Workload:
    """Writes nothing. Raises UsageError if the job cannot add to its output or cannot run on this machine."""
    job = check_output(job)
    to_do, _ = plan_episodes(job, found)
    staging = Staging(job)
    marked = {} if job.options.overwrite else staging.names()
    unstaged = sum(not marked.get(staging.name(tag_episode(job, ref))) for ref in to_do)
    return Workload(len(to_do), unstaged, sum(cost(ref.source_bytes) for ref in to_do))


def _read_found(uri: str, job_to_check: Job | None) -> Iterator[Found]:
    """The first step on a worker. The inputs come by file, since a job's graph has a size limit."""
    if job_to_check:
        check_machine(job_to_check)
    yield from pickle.loads(storage.read_bytes(uri))


def _write_report(report: BuildReport, uri: str) -> None:
    storage.write_bytes(uri, pickle.dumps(report))


def launch(job: Job, found: Sequence[Found], runner: Runner, local_folder: str) -> BuildReport | None:
    """Runs the job; the caller holds the output's lease. None means that the runner only described it."""
    job = begin(job)
    workload = survey(job, found) if runner.is_local else None
    if workload:
        workers = min(job.options.workers or runner.cores, max(1, workload.episodes))
        options = dataclasses.replace(job.options, workers=workers)
        job = dataclasses.replace(job, options=options, local_folder=tempfile.mkdtemp(dir=local_folder))
    scratch = job.local_folder or uris.join(job.output, "state", ".scratch")
    found_uri, report_uri = (uris.join(scratch, f"{name}-{uuid.uuid4().hex}") for name in ("found", "report"))
    storage.write_bytes(found_uri, pickle.dumps(list(found)))

    pipeline = runner.pipeline(job.options.workers or 1)
    inputs = pipeline | beam.Create([found_uri]) | beam.FlatMap(_read_found, None if workload else job)
    reports = build_graph(inputs, job, label=workload is None or workload.unstaged > 0)
    _ = reports | beam.Map(_write_report, report_uri)
    run_pipeline(pipeline, job.component, job.local_folder, workload.cost if workload else 0)

    if not storage.exists(report_uri):
        return None
    report: BuildReport = pickle.loads(storage.read_bytes(report_uri))
    # A whole build holds the output alone, so other scratch files are those of killed builds.
    alone = not workload and not job.options.part
    for uri in [entry.uri for entry in storage.list_folder(scratch)] if alone else (found_uri, report_uri):
        storage.remove(uri)
    if not job.options.part:
        for folder in (scratch, job.files.staging, uris.parent(job.files.staging)):
            storage.remove_unfinished(folder)
    return report
