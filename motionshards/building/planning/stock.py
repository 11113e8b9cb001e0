"""Holds the shard files of a component against dataset.json, before a build adds to them."""

from motionshards import storage
from motionshards.building.job import Job
from motionshards.dataset import layout
from motionshards.dataset.index import Index
from motionshards.dataset.state import read_state
from motionshards.errors import DatasetError, UsageError
from motionshards.storage import uris


def _sizes(job: Job, folder: str, pattern: str) -> dict[str, int]:
    found = storage.glob(uris.join(job.output, folder, job.component), pattern)
    return {uris.below(entry.uri, job.output): entry.size for entry in found}


def shard_files(job: Job) -> dict[str, int]:
    """The size of each, by its path in the dataset, whether dataset.json lists it or not."""
    return _sizes(job, "data", "*/shard-*.tar")


def check_shards(job: Job, index: Index, is_ours: bool) -> None:
    """Raises unless every listed shard is there, and every other one is from a build that did not finish."""
    sizes, listed = shard_files(job), index.shards_of(job.component)
    if sizes and not is_ours:
        data = uris.join(job.output, "data", job.component)
        raise UsageError(f"{data} holds shards that motionshards did not write; choose another --output or --component")
    if job.options.overwrite:
        return
    if strays := sizes.keys() - {shard.path for shard in listed} - read_state(job.files.plan).keys():
        raise UsageError(
            f"{uris.join(job.output, min(strays))} is not listed in {layout.INDEX}, which must have been deleted or "
            "replaced; restore that, choose another --output, or pass --overwrite to remove these shards"
        )
    manifests = _sizes(job, "manifests/shards", "*/shard-*.json") if listed else {}
    for shard in listed:
        if sizes.get(shard.path) != shard.bytes or shard.manifest not in manifests:
            path = shard.path if sizes.get(shard.path) != shard.bytes else shard.manifest
            raise DatasetError(
                f"{uris.join(job.output, path)} is missing or of the wrong size; restore it, or run "
                "motionshards verify --repair and then this build again"
            )
