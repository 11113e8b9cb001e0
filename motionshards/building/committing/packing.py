"""Plans the new shards, and writes each with its manifest."""

import collections
import dataclasses
import json
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from motionshards.building.committing.change import announce, next_numbers
from motionshards.building.committing.settling import Settled
from motionshards.building.job import Job
from motionshards.building.lease import fenced
from motionshards.building.running.staging import Staging
from motionshards.dataset.index import Index, Shard, find_index
from motionshards.dataset.layout import ComponentFiles, shard_path
from motionshards.dataset.manifest import SampleEntry, listed_of, shard_by_manifest
from motionshards.dataset.members import META, json_bytes
from motionshards.dataset.tar import END_BYTES
from motionshards.dataset.writer import write_shard_files
from motionshards.hashing import stable_hash
from motionshards.labels.finishing import finished_meta
from motionshards.storage import uris


@dataclasses.dataclass(frozen=True)
class PlannedShard:
    path: str
    samples: list[Any]
    """For each, JSON values that say where it comes from and that decide its bytes."""


@dataclasses.dataclass(frozen=True)
class WrittenShard:
    shard: Shard
    seconds: float


def fill_shards(
    files: ComponentFiles, index: Index, samples: Iterable[tuple[str, int, Any]], shard_size: int
) -> list[PlannedShard]:
    """Plans and announces new shards. Each sample is its split, its size in a tar, and what its shard's plan lists."""
    numbers = next_numbers(index.shards_of(files.component))
    planned: list[PlannedShard] = []
    filling: dict[str, PlannedShard] = {}
    sizes: collections.Counter[str] = collections.Counter()
    for split, size, sample in samples:
        if split not in filling or sizes[split] + size > shard_size:
            filling[split] = PlannedShard(shard_path(files.component, split, numbers[split]), [])
            planned.append(filling[split])
            numbers[split] += 1
            sizes[split] = END_BYTES
        filling[split].samples.append(sample)
        sizes[split] += size
    announce(files, index, {each.path: stable_hash(each.samples) for each in planned})
    return planned


def plan_shards(job: Job, episodes: Iterable[Settled]) -> list[PlannedShard]:
    """Fills new shards in the order of the episodes' ids."""
    staging = Staging(job)

    def samples() -> Iterator[tuple[str, int, Any]]:
        for episode in sorted(episodes, key=lambda each: uris.natural_order(each.outcome.episode.id)):
            tag = episode.outcome.episode
            name = staging.name(tag)
            for key, size, comparison in episode.samples:
                yield tag.split, size, (name, key, comparison)

    with fenced(job.fence):
        return fill_shards(job.files, find_index(job.output) or Index(), samples(), job.options.shard_size)


def _finished(
    record: Mapping[str, Any], members: dict[str, bytes], comparison: Any
) -> tuple[SampleEntry, dict[str, bytes]]:
    meta = finished_meta(json.loads(members[META]), comparison)
    entry = listed_of(meta) | {"first_frame": record["first_frame"], "frames": record["frames"]}
    return entry, members | {META: json_bytes(meta)}


def write_shard(job: Job, planned: PlannedShard) -> WrittenShard:
    """A shard that a killed build had finished is taken as it is."""
    started, staging = time.thread_time(), Staging(job)
    samples = (_finished(*staging.load(name, key), comparison) for name, key, comparison in planned.samples)
    with fenced(job.fence):
        shard = shard_by_manifest(job.output, planned.path) or write_shard_files(job.output, planned.path, samples)
    return WrittenShard(shard, time.thread_time() - started)
