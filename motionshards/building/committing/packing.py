"""Plans the new shards, and writes each with its manifest."""

import collections
import dataclasses
import json
import time
from collections.abc import Iterable, Mapping
from typing import Any

from motionshards import storage
from motionshards.building.committing.fence import fenced
from motionshards.building.committing.settling import Settled
from motionshards.building.job import Job
from motionshards.building.running.staging import Staging
from motionshards.dataset.index import Index, Shard, find_index
from motionshards.dataset.keys import stable_hash
from motionshards.dataset.layout import ComponentFiles, manifest_path, shard_path
from motionshards.dataset.manifest import SampleEntry, parse_manifest
from motionshards.dataset.members import META, json_bytes
from motionshards.dataset.state import read_state
from motionshards.dataset.tar import END_BYTES
from motionshards.dataset.writer import write_shard_files
from motionshards.schema.scores import with_scores
from motionshards.storage import uris

_LISTED = (
    *("key", "episode", "camera", "frame_stride", "quality", "quality_flags"),
    *("language", "role_counts", "pose_source", "metric_scale"),
)
"""Keys of `meta` that the manifest repeats, so that samples can be chosen by them without reading a shard."""


@dataclasses.dataclass(frozen=True)
class PlannedShard:
    split: str
    number: int
    samples: list[tuple[str, str, float | None]]
    """The staged name of each one's episode, its key, and its `camera_disagreement_mm`."""


@dataclasses.dataclass(frozen=True)
class WrittenShard:
    shard: Shard
    seconds: float


def earlier_shards(job: Job, index: Index | None) -> list[Shard]:
    return (index or Index()).shards_of(job.component)[: job.shards_before]


def next_numbers(shards: Iterable[Shard]) -> collections.Counter[str]:
    """For each split, the number after its highest. A repair may have left gaps below that."""
    numbers: collections.Counter[str] = collections.Counter()
    for shard in shards:
        numbers[shard.split] = max(numbers[shard.split], int(uris.stem(shard.path).rpartition("-")[2]) + 1)
    return numbers


def plan_shards(job: Job, episodes: Iterable[Settled]) -> list[PlannedShard]:
    """Fills new shards in the order of the episodes' ids, and saves the plan before any is written."""
    index, staging = find_index(job.output), Staging(job)
    numbers = next_numbers(earlier_shards(job, index))
    planned: list[PlannedShard] = []
    size = 0
    for episode in sorted(
        episodes, key=lambda each: (each.outcome.episode.split, uris.natural_order(each.outcome.episode.id))
    ):
        split, name = episode.outcome.episode.split, staging.name(episode.outcome.episode)
        for key, sample_bytes, disagreement_mm in episode.samples:
            if not planned or planned[-1].split != split or size + sample_bytes > job.options.shard_size:
                planned.append(PlannedShard(split, numbers[split], []))
                numbers[split], size = numbers[split] + 1, END_BYTES
            planned[-1].samples.append((name, key, disagreement_mm))
            size += sample_bytes
    plan = {shard_path(job.component, each.split, each.number): stable_hash(each.samples) for each in planned}
    with fenced(job.fence):
        save_plan(job.files, plan, index)
    return planned


def save_plan(files: ComponentFiles, plan: Mapping[str, str], index: Index | None) -> None:
    """Replaces the plan, a hash of the content of each shard, and removes unlisted shards that differ from it."""
    listed = {shard.path for shard in (index or Index()).shards}
    for path, content in read_state(files.plan).items():
        ours = uris.stays_inside(path, f"data/{files.component}/")
        if ours and path not in listed and plan.get(path) != content:
            for uri in (uris.join(files.output, manifest_path(path)), uris.join(files.output, path)):
                storage.remove(uri)
                storage.remove_unfinished(uris.parent(uri))
    if plan:
        storage.write_bytes(files.plan, json_bytes(plan))
    else:
        storage.remove(files.plan)


def _finished(
    record: Mapping[str, Any], members: dict[str, bytes], disagreement_mm: float | None
) -> tuple[SampleEntry, dict[str, bytes]]:
    meta = with_scores(json.loads(members[META]), {"camera_disagreement_mm": disagreement_mm})
    entry = {name: meta[name] for name in _LISTED if name in meta}
    return entry | {name: record[name] for name in ("first_frame", "frames")}, members | {META: json_bytes(meta)}


def _already_written(job: Job, planned: PlannedShard) -> Shard | None:
    """The manifest is written last, so a shard that has one, with the planned samples, is whole."""
    path = shard_path(job.component, planned.split, planned.number)
    try:
        manifest = parse_manifest(storage.read_bytes(uris.join(job.output, manifest_path(path))))
        size = storage.info(uris.join(job.output, path)).size
    except (FileNotFoundError, ValueError):
        return None
    keys = [sample["key"] for sample in manifest["samples"]]
    if size != manifest["bytes"] or keys != [key for _, key, _ in planned.samples]:
        return None
    return Shard(job.component, planned.split, path, manifest_path(path), len(keys), size, manifest["sha256"])


def write_shard(job: Job, planned: PlannedShard) -> WrittenShard:
    started, staging = time.thread_time(), Staging(job)
    samples = (_finished(*staging.load(name, key), score) for name, key, score in planned.samples)
    with fenced(job.fence):
        shard = _already_written(job, planned) or write_shard_files(
            job.output, job.component, planned.split, planned.number, samples
        )
    return WrittenShard(shard, time.thread_time() - started)
