"""Holds a job against what its output already has, and readies the output, before any work starts."""

import dataclasses
from collections.abc import Sequence

from motionshards import storage
from motionshards.building.committing.change import Revision, commit, discard
from motionshards.building.committing.ledger import ledger_uri, read_ledger
from motionshards.building.job import Job
from motionshards.building.lease import HELD, fenced
from motionshards.building.planning.episodes import removed_episodes
from motionshards.building.planning.records import differences
from motionshards.building.running.reusing import describe_old
from motionshards.building.running.staging import clear_staged, staged_names
from motionshards.dataset import layout
from motionshards.dataset.index import Index, find_index
from motionshards.dataset.layout import ComponentFiles
from motionshards.dataset.state import read_state, write_state
from motionshards.errors import DatasetError, UsageError
from motionshards.storage import uris


def _sizes(files: ComponentFiles, folder: str, pattern: str) -> dict[str, int]:
    found = storage.glob(uris.join(files.output, folder, files.component), pattern)
    return {uris.below(entry.uri, files.output): entry.size for entry in found}


def stray_shards(files: ComponentFiles, index: Index) -> set[str]:
    """The paths of the shards that dataset.json does not list, and that no unfinished command announced."""
    known = {shard.path for shard in index.shards} | read_state(files.plan).keys()
    return _sizes(files, "data", "*/shard-*.tar").keys() - known


def _check_listed_shards(files: ComponentFiles, index: Index) -> None:
    sizes, manifests = _sizes(files, "data", "*/shard-*.tar"), _sizes(files, "manifests/shards", "*/shard-*.json")
    for shard in index.shards_of(files.component):
        if sizes.get(shard.path) != shard.bytes or shard.manifest not in manifests:
            path = shard.path if sizes.get(shard.path) != shard.bytes else shard.manifest
            raise DatasetError(
                f"{uris.join(files.output, path)} is missing or of the wrong size; restore it, or run "
                "motionshards verify --repair and then this build again"
            )
    for outcome in read_ledger(files.output, index, files.component):
        if outcome.kind == "written" and not outcome.episode.location:
            raise UsageError(
                f"nothing in {files.state} says where episode {outcome.episode.id} came from, so episodes would be "
                "added twice; restore that folder, name another --component, or pass --overwrite"
            )


def check_output(job: Job) -> Job:
    """Raises UsageError unless the job can add to its output. Writes nothing."""
    if storage.exists(job.output) and not storage.info(job.output).is_folder:
        raise UsageError(f"--output {job.output} is a file, not a folder")
    if job.options.reuse:
        job = dataclasses.replace(job, old=describe_old(job.options.reuse, job.output, job.component))
    index = find_index(job.output) or Index()
    has_shards = bool(index.shards_of(job.component))
    earlier = index.components[job.component] if has_shards else read_state(job.files.record)
    strays = stray_shards(job.files, index)
    if strays and not earlier:
        data = uris.join(job.output, "data", job.component)
        raise UsageError(f"{data} holds shards that motionshards did not write; choose another --output or --component")
    if job.options.overwrite:
        return job
    if strays:
        raise UsageError(
            f"{uris.join(job.output, min(strays))} is not listed in {layout.INDEX}, which must have been deleted or "
            "replaced; restore that, choose another --output, or pass --overwrite to remove these shards"
        )
    if earlier and (has_shards or staged_names(job.files)) and (changed := differences(earlier, job.record)):
        raise UsageError(
            f"component {job.component} of {job.output} was built with other settings: {'; '.join(changed)}. "
            "Repeat them, name another --component, or pass --overwrite"
        )
    if has_shards:
        _check_listed_shards(job.files, index)
    return job


def state_of(job: Job) -> str:
    """Changes whenever what dataset.json says of the job's component does."""
    index = find_index(job.output) or Index()
    return ledger_uri(job.output, index, job.component) if job.component in index.components else ""


def overwrite(jobs: Sequence[Job]) -> None:
    """Empties all the jobs' components in one change. The episodes that the user removed stay out."""
    output = jobs[0].output
    index, revisions = find_index(output) or Index(), []
    with fenced(HELD.get(output)):
        for job in jobs:
            clear_staged(job.files)
            discard(job.files, index, stray_shards(job.files, index))
            if job.component in index.components:
                removed = removed_episodes(output, index, job.component)
                revisions.append(Revision(job.component, index.components[job.component], [], removed))
        commit(output, index, revisions)


def begin(job: Job) -> Job:
    """Readies the output of a job from `make_job`, and returns the job to give to the transforms."""
    job = dataclasses.replace(check_output(job), fence=HELD.get(job.output))
    if job.options.overwrite:
        overwrite([job])
    if not (find_index(job.output) or Index()).shards_of(job.component):
        with fenced(job.fence):
            storage.remove(job.files.seconds)
            write_state(job.files.record, job.record)
    return without_overwrite(job)


def without_overwrite(job: Job) -> Job:
    return dataclasses.replace(job, options=dataclasses.replace(job.options, overwrite=False))
