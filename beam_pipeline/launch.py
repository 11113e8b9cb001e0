"""What the launcher does around the graph: check everything, take the output, run, and read the report."""

import contextlib
import dataclasses
import functools
import sys
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam

import motionshards
from beam_pipeline.cluster import cluster_pipeline, run_on_cluster
from beam_pipeline.graph import build_graph, pack_items
from beam_pipeline.placement import Placement
from beam_pipeline.progress import run_to_the_end, with_progress
from beam_pipeline.runners import Runner
from beam_pipeline.workers import Workers, read_items
from motionshards import storage
from motionshards.building.committing.build_report import BuildReport
from motionshards.building.committing.commit import commit_moves
from motionshards.building.job import Job, check_files, check_machine
from motionshards.building.messages import read_messages, write_messages
from motionshards.building.planning.dealing import BYTES_WORTH_A_WORKER, cost
from motionshards.building.planning.episodes import Plan, plan_episodes, tag_episode
from motionshards.building.planning.search import Found
from motionshards.building.resuming import begin, check_output, state_of, without_overwrite
from motionshards.building.running.staging import Staging, staged_names
from motionshards.dataset import layout
from motionshards.errors import StagingError, StoreError, UsageError
from motionshards.models.devices import workers_that_fit
from motionshards.schema.episode import EpisodeRef
from motionshards.storage import uris


@dataclasses.dataclass(frozen=True)
class Work:
    """One component's build, as far as the launcher knows it before the graph runs."""

    job: Job
    found: Sequence[Found]
    plan: Plan | None
    """None if the workers are to finish the search, and to plan."""
    state: str
    """That of the component when the plan was made."""


def needs_models(job: Job, plan: Plan | None) -> bool:
    """False if every episode is known to be staged already."""
    staging = Staging(job)
    marked = {} if job.options.overwrite else staged_names(job.files)
    return not plan or any(not marked.get(staging.name(tag_episode(job, ref))) for ref in plan.to_do)


def survey(job: Job, found: Sequence[Any]) -> Work:
    """Writes nothing. Raises UsageError if the job cannot add to its output."""
    job, state = check_output(job), state_of(job)
    plan = plan_episodes(job, found) if all(isinstance(each, EpisodeRef) for each in found) else None
    return Work(job, found, plan, state)


def _check_worker(found_uri: str, job: Job, label: bool, version: str) -> str:
    """The first step on a cluster. It sits where the models will, and all other work waits for it."""
    if motionshards.__version__ != version:
        raise UsageError(
            f"the workers have motionshards {motionshards.__version__} and the launcher {version}; rebuild their image"
        )
    if label:
        check_files(job)
        check_machine(job)
    return found_uri


def _read_found(uri: str) -> Iterator[Found | Plan]:
    """The inputs come by file, since a job's graph has a size limit."""
    try:
        yield from read_messages(uri)
    except FileNotFoundError as error:
        raise StoreError(
            f"a worker cannot find {uri}: --output must be on storage that all workers share, "
            "and the job must be started by motionshards build, not from a template"
        ) from error


def _scratch(job: Job) -> str:
    return job.local_folder or uris.join(job.output, layout.STATE, ".scratch")


def _scratch_file(job: Job, name: str) -> str:
    return uris.join(_scratch(job), f"{name}-{uuid.uuid4().hex}")


def _write_report(report: BuildReport, uri: str) -> None:
    write_messages(uri, [report])


def _add_graph(pipeline: beam.Pipeline, job: Job, runner: Runner, label: bool, found_uri: str, report_uri: str) -> None:
    """The graph takes its inputs from the first file, and leaves its report in the second."""
    placement = runner.placement if label else Placement()
    start = pipeline | beam.Create([found_uri])
    if not runner.is_local:
        start |= "CheckWorker" >> placement.on_gpu(beam.Map(_check_worker, job, label, motionshards.__version__))
    reports = build_graph(start | "ReadInputs" >> beam.FlatMap(_read_found), job, label=label, placement=placement)
    _ = reports | "WriteReport" >> beam.Map(_write_report, report_uri)


def describe(work: Work, runner: Runner) -> None:
    """Has the runner make its template or dry run. It needs no lease, since the output is only read."""
    pipeline = cluster_pipeline(work.job, work.found, runner)
    _add_graph(pipeline, work.job, runner, True, _scratch_file(work.job, "found"), _scratch_file(work.job, "report"))
    run_to_the_end(pipeline)
    print(f"component {work.job.component}: the job was described, not started", file=sys.stderr)


def _local_job(job: Job, plan: Plan, runner: Runner, local_folder: str) -> Job:
    """By default no more workers are started than there is work for. A long episode is work for several."""
    cores = job.options.workers or runner.cores
    worth = sum(max(1, ref.source_bytes // BYTES_WORTH_A_WORKER) for ref in plan.to_do)
    workers = min(cores, cores if job.options.workers and plan.to_do else max(1, worth))
    if job.needs_gpu and workers > 1 and not job.options.workers:
        workers = min(workers, workers_that_fit(job.settings.device))
    return dataclasses.replace(
        job,
        options=dataclasses.replace(job.options, workers=workers),
        local_folder=tempfile.mkdtemp(dir=local_folder),
        decode_ahead=workers < cores,
    )


def _run_on_workers(workers: Workers, job: Job, plan: Plan, pipeline: beam.Pipeline, report_uri: str) -> None:
    """The workers run the steps that handle pixels, and `pipeline` the rest."""
    files = workers.label(plan.to_do)
    workers.close()
    items = pipeline | "Files" >> beam.Create(files) | beam.FlatMap(read_items)
    _ = pack_items(items, pipeline | "Tally" >> beam.Create([plan.tally]), job) | beam.Map(_write_report, report_uri)
    run_to_the_end(pipeline)


def _run_locally(job: Job, plan: Plan, name: str, runner: Runner, found_uri: str, report_uri: str) -> None:
    pipeline, label = runner.local_pipeline(), needs_models(job, plan)
    with contextlib.closing(Workers(job)) as workers:
        if label and job.options.workers != 1:
            run = functools.partial(_run_on_workers, workers, job, plan, pipeline, report_uri)
        else:
            write_messages(found_uri, [plan])
            _add_graph(pipeline, job, runner, label, found_uri, report_uri)
            run = functools.partial(run_to_the_end, pipeline)
        with_progress(run, name, str(job.local_folder), sum(cost(ref.source_bytes) for ref in plan.to_do))


def _run_graph(job: Job, inputs: Sequence[Any], name: str, runner: Runner, local_folder: str) -> BuildReport:
    """One run of the graph, which ends in one commit. The inputs are one Plan, or what has been found so far."""
    plan = inputs[0] if isinstance(inputs[0], Plan) else None
    if plan and runner.is_local:
        job = _local_job(job, plan, runner, local_folder)
    found_uri, report_uri = _scratch_file(job, "found"), _scratch_file(job, "report")
    if plan and runner.is_local:
        _run_locally(job, plan, name, runner, found_uri, report_uri)
    else:
        write_messages(found_uri, inputs)
        pipeline = cluster_pipeline(job, (), runner)
        _add_graph(pipeline, job, runner, needs_models(job, plan), found_uri, report_uri)
        run_on_cluster(pipeline, runner)
    [report] = read_messages(report_uri)
    storage.remove(found_uri)
    storage.remove(report_uri)
    return report


def _run_round(job: Job, inputs: Sequence[Any], name: str, runner: Runner, local_folder: str) -> BuildReport:
    """A staged sample shows its damage only as it is packed. The second run looks at each, and makes those again."""
    try:
        return _run_graph(job, inputs, name, runner, local_folder)
    except StagingError:
        Staging(job).forget_markers()
        return _run_graph(job, inputs, name, runner, local_folder)


def launch(work: Work, runner: Runner, local_folder: str) -> BuildReport:
    """Runs the job, a round for each commit; the caller holds the output's lease, and has done any --overwrite."""
    job = begin(without_overwrite(work.job))
    if state_of(job) != work.state:  # Another command ended before this one got the lease.
        work = survey(job, work.found)
    reports: list[BuildReport] = []
    if work.plan:
        commit_moves(job, work.plan.moved)
        rounds = work.plan.rounds()
    else:
        later = _scratch_file(job, "rounds")
        first = dataclasses.replace(job, later_rounds=later)
        reports.append(_run_round(first, work.found, job.component, runner, local_folder))
        rounds = list(read_messages(later))
        storage.remove(later)
    total = len(reports) + len(rounds)
    for plan in rounds:
        name = job.component
        if total > 1:
            name += f" (commit {len(reports) + 1} of {total})"
        reports.append(_run_round(job, [plan], name, runner, local_folder))
    if not job.options.part:
        # A whole build holds the output alone, so other scratch files are those of killed builds.
        for entry in storage.list_folder(_scratch(job)):
            storage.remove(entry.uri)
        for folder in (_scratch(job), job.files.staging, uris.parent(job.files.staging)):
            storage.remove_unfinished(folder)
    return functools.reduce(BuildReport.followed_by, reports)
