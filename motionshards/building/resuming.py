"""Holds a job against what its output already has, before any work starts."""

import dataclasses
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from motionshards import storage
from motionshards.building.committing.fence import HELD, fenced
from motionshards.building.committing.ledger import read_ledger
from motionshards.building.committing.packing import save_plan
from motionshards.building.job import Job
from motionshards.building.planning.records import differences
from motionshards.building.planning.search import LISTING_THREADS
from motionshards.building.planning.stock import check_shards, shard_files
from motionshards.building.running.reusing import describe_old
from motionshards.building.running.staging import Staging
from motionshards.dataset import layout
from motionshards.dataset.card import write_card
from motionshards.dataset.failures import replace_failures
from motionshards.dataset.index import Index, find_index
from motionshards.dataset.members import json_bytes
from motionshards.dataset.state import read_state
from motionshards.errors import UsageError
from motionshards.storage import uris


def _earlier_record(job: Job, index: Index) -> Mapping[str, Any]:
    return index.components[job.component] if index.shards_of(job.component) else read_state(job.files.record)


def check_output(job: Job) -> Job:
    """Raises UsageError unless the job can add to its output. Writes nothing."""
    if storage.exists(job.output) and not storage.info(job.output).is_folder:
        raise UsageError(f"--output {job.output} is a file, not a folder")
    if job.options.reuse:
        job = dataclasses.replace(job, old=describe_old(job.options.reuse, job.output, job.component))
    index = find_index(job.output) or Index()
    earlier, shards = _earlier_record(job, index), len(index.shards_of(job.component))
    check_shards(job, index, is_ours=bool(earlier))
    if job.options.overwrite:
        return job
    if earlier and (shards or Staging(job).names()) and (changed := differences(earlier, job.record)):
        raise UsageError(
            f"component {job.component} of {job.output} was built with other settings: {'; '.join(changed)}. "
            "Repeat them, name another --component, or pass --overwrite"
        )
    if shards:
        written = sum(outcome.kind == "written" for outcome in read_ledger(job.files, shards))
        if written != index.components[job.component]["episodes"]["written"]:
            raise UsageError(
                f"{job.files.ledger} is missing or incomplete, so episodes would be added twice; "
                "restore it or pass --overwrite"
            )
    return dataclasses.replace(job, shards_before=shards)


def _remove_component(job: Job) -> None:
    """Unlists the shards before removing them, so that no reader meets a missing one."""
    index = find_index(job.output)
    listed = [shard.path for shard in (index or Index()).shards_of(job.component)]
    save_plan(job.files, read_state(job.files.plan) | dict.fromkeys((*listed, *shard_files(job)), ""), index)
    if index is not None and job.component in index.components:
        index = index.replacing(job.component, None, [])
        write_card(job.output, index)
        storage.write_bytes(uris.join(job.output, layout.INDEX), index.to_bytes())
    if index is not None:
        replace_failures(job.output, job.component, [])
    save_plan(job.files, {}, index)
    staging = Staging(job)
    with ThreadPoolExecutor(LISTING_THREADS) as pool:
        list(pool.map(staging.remove, staging.names()))
    storage.remove(job.files.ledger)
    storage.remove(job.files.seconds)


def begin(job: Job) -> Job:
    """Readies the output of a job from `make_job`, and returns the job to give to the transforms."""
    job = dataclasses.replace(check_output(job), fence=HELD.get(job.output))
    with fenced(job.fence):
        if job.options.overwrite:
            _remove_component(job)
        if not job.shards_before and read_state(job.files.record) != job.record:
            storage.remove(job.files.ledger)  # Rejections under other settings no longer hold.
            storage.write_bytes(job.files.record, json_bytes(job.record))
    return dataclasses.replace(job, options=dataclasses.replace(job.options, overwrite=False))
