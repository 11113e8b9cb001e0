"""What a job on a cluster needs besides its graph: checks before it is submitted, and an end when it is interrupted."""

import shlex
import sys
from collections.abc import Sequence

import apache_beam as beam
from apache_beam.options.pipeline_options import GoogleCloudOptions

from beam_pipeline.placement import SPLIT_EXPERIMENT
from beam_pipeline.progress import plain_errors, wait_for
from beam_pipeline.runners import Runner
from motionshards.building.job import Job
from motionshards.building.planning.search import Found
from motionshards.schema.episode import EpisodeRef
from motionshards.schema.errors import UsageError
from motionshards.settings.declare import flag_name, flags_of
from motionshards.shards.keys import stable_hash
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
    return runner.cluster_pipeline(f"motionshards-{stable_hash(job.output, job.options.part)[:16]}")


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def run_on_cluster(pipeline: beam.Pipeline, runner: Runner) -> None:
    """Shows where the job can be watched, and cancels it on an interruption."""
    cloud = pipeline.options.view_as(GoogleCloudOptions)
    try:
        with plain_errors():
            result = pipeline.run()
    except KeyboardInterrupt:
        _say(f"interrupted while submitting; if the cluster shows a job named {cloud.job_name}, cancel it there")
        raise
    by_hand = f"cancel the job {cloud.job_name} on the cluster"
    if runner.name == "DataflowRunner":
        job_id = result.job_id()
        _say(
            f"Dataflow job {job_id}: https://console.cloud.google.com/dataflow/jobs/{cloud.region}/{job_id}?project={cloud.project}"
        )
        words = [
            "gcloud",
            "dataflow",
            "jobs",
            "cancel",
            job_id,
            f"--region={cloud.region}",
            f"--project={cloud.project}",
        ]
        by_hand = f"run: {shlex.join(words)}"
    try:
        wait_for(result)
    except KeyboardInterrupt:
        _say(f"cancelling the job. Unless that is confirmed below, it runs on and is billed until you {by_hand}")
        try:
            result.cancel()
            _say("the cluster has accepted the cancellation")
        except Exception as error:  # Each runner has errors of its own.
            _say(f"the job could not be cancelled: {error}")
        raise
