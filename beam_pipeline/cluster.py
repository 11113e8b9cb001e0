"""What a job on a cluster needs besides its graph: checks before it is submitted, and an end when it is interrupted."""

import shlex
import sys
from collections.abc import Callable, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import GoogleCloudOptions

from beam_pipeline.flink import JobManager
from beam_pipeline.placement import SPLIT_EXPERIMENT
from beam_pipeline.progress import plain_errors, wait_for
from beam_pipeline.runners import Runner
from motionshards.building.job import Job
from motionshards.building.planning.search import Found
from motionshards.errors import UsageError
from motionshards.hashing import stable_hash
from motionshards.schema.declare import flag_name, flags_of
from motionshards.schema.episode import EpisodeRef
from motionshards.storage import uris

_FILES = ("URI", "DIR", "FILE")
"""How a flag that names a file or a folder shows its value."""


def _refuse_local_files(job: Job, found: Sequence[Found]) -> None:
    for uri in (job.output, *(each.location if isinstance(each, EpisodeRef) else each.folder for each in found)):
        if not uris.is_remote(uri):
            raise UsageError(f"Dataflow's workers cannot reach {uri}; use a bucket")
    for group in (job.settings, job.options):
        for name, flag in flags_of(group).items():
            value = getattr(group, name)
            is_folder_of_weights = name in job.roles and str(value).startswith("/")
            names_a_file = value and (is_folder_of_weights or (flag.metavar or "").startswith(_FILES))
            if names_a_file and not uris.is_remote(value) and not value.startswith("file://"):
                raise UsageError(
                    f"{flag_name(name)} {value}: Dataflow's workers cannot reach this machine's files; copy it to a "
                    "bucket, or write it as file://PATH if the image has it at the same path"
                )


def cluster_pipeline(job: Job, found: Sequence[Found], runner: Runner) -> beam.Pipeline:
    if runner.name == "DataflowRunner" and not runner.only_describes:
        _refuse_local_files(job, found)
    if runner.placement.split and runner.placement.accelerator and job.settings.depth == "zed":
        raise UsageError(f"--depth zed needs a GPU for decoding; drop --experiments={SPLIT_EXPERIMENT}")
    # Dataflow refuses a second job of the same name, which guards the output once its launcher is gone.
    pipeline = runner.cluster_pipeline(f"motionshards-{stable_hash(job.output, job.options.part)[:16]}")
    if flink := _flink_of(pipeline, runner):
        flink.running(_job_name(pipeline))  # A wrong address shows here, before --overwrite removes anything.
    return pipeline


def _flink_of(pipeline: beam.Pipeline, runner: Runner) -> JobManager | None:
    return JobManager.named_in(pipeline.options) if runner.name == "FlinkRunner" else None


def _job_name(pipeline: beam.Pipeline) -> str:
    return str(pipeline.options.view_as(GoogleCloudOptions).job_name)


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _submit(pipeline: beam.Pipeline, runner: Runner) -> tuple[Any, Callable[[], object], str, str]:
    """Returns the job's result, a way to cancel it, how the user can do that, and where it can be watched."""
    name, flink = _job_name(pipeline), _flink_of(pipeline, runner)
    others = flink.running(name) if flink else set()
    result = pipeline.run()
    if runner.name == "DataflowRunner":
        cloud, job_id = pipeline.options.view_as(GoogleCloudOptions), result.job_id()
        link = f"https://console.cloud.google.com/dataflow/jobs/{cloud.region}/{job_id}?project={cloud.project}"
        where = shlex.join([job_id, f"--region={cloud.region}", f"--project={cloud.project}"])
        return result, result.cancel, f"run: gcloud dataflow jobs cancel {where}", f"Dataflow job {job_id}: {link}"
    if not flink:
        return result, result.cancel, f"cancel the job {name} on the cluster", f"submitted the job {name}"
    # Beam keeps Flink's id for the job to itself, so the job is known as the new one of its name.
    new, by_hand = flink.running(name) - others, f"cancel the job {name} at {flink.url}"
    if len(new) != 1:  # It has ended already, or another launcher uses the same --job_name.
        return result, result.cancel, by_hand, f"Flink job {name}: {flink.url}"
    [job_id] = new
    return result, lambda: flink.cancel(job_id), by_hand, f"Flink job {job_id}: {flink.link(job_id)}"


def run_on_cluster(pipeline: beam.Pipeline, runner: Runner) -> None:
    """Shows where the job can be watched, and cancels it on an interruption."""
    try:
        with plain_errors():
            result, cancel, by_hand, announcement = _submit(pipeline, runner)
    except KeyboardInterrupt:
        _say(f"interrupted while submitting; if the cluster shows a job named {_job_name(pipeline)}, cancel it there")
        raise
    try:
        _say(announcement)  # In here, so that a Ctrl-C right after it cancels the job.
        wait_for(result)
    except KeyboardInterrupt:
        _say(f"cancelling the job. Unless that is confirmed below, it runs on and is billed until you {by_hand}")
        try:
            cancel()
            _say("the cluster has accepted the cancellation")
        except Exception as error:  # Each runner has errors of its own.
            _say(f"the job could not be cancelled: {error}")
        raise
