"""Plans the new shards, and writes each with its manifest."""

import collections
import dataclasses
import json
import time
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

from motionshards import storage
from motionshards.building.committing.settling import Settled
from motionshards.building.job import Job
from motionshards.building.running.staging import Staging
from motionshards.quality.flags import with_scores
from motionshards.shards.index import Index, Shard, find_index
from motionshards.shards.keys import stable_hash
from motionshards.shards.layout import manifest_path, shard_path
from motionshards.shards.members import META, json_bytes
from motionshards.shards.state import read_state
from motionshards.shards.tar import END_BYTES, TarWriter
from motionshards.storage import uris

_ALSO_LISTED = ("language", "role_counts", "pose_source", "metric_scale")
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


def plan_shards(job: Job, episodes: Iterable[Settled]) -> list[PlannedShard]:
    """Fills new shards in the order of the episodes' ids, and saves the plan before any is written."""
    index, staging = find_index(job.output), Staging(job)
    numbers = collections.Counter(shard.split for shard in earlier_shards(job, index))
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
    save_plan(
        job,
        {shard_path(job.component, each.split, each.number): stable_hash(each.samples) for each in planned},
        index,
    )
    return planned


def save_plan(job: Job, plan: Mapping[str, str], index: Index | None) -> None:
    """Replaces the plan, a hash of the content of each shard, and removes unlisted shards that differ from it."""
    listed = {shard.path for shard in (index or Index()).shards}
    for path, content in read_state(job.files.plan).items():
        ours = uris.stays_inside(path, f"data/{job.component}/")
        if ours and path not in listed and plan.get(path) != content:
            for uri in (uris.join(job.output, manifest_path(path)), uris.join(job.output, path)):
                storage.remove(uri)
                storage.remove_unfinished(uris.parent(uri))
    if plan:
        storage.write_bytes(job.files.plan, json_bytes(plan))
    else:
        storage.remove(job.files.plan)


def _add_sample(
    tar: TarWriter, record: Mapping[str, Any], members: dict[str, bytes], disagreement_mm: float | None
) -> dict[str, Any]:
    meta = with_scores(json.loads(members[META]), {"camera_disagreement_mm": disagreement_mm})
    members[META] = json_bytes(meta)
    return {
        **{name: meta[name] for name in ("key", "episode", "camera", "frame_stride", "quality", "quality_flags")},
        **{name: meta[name] for name in _ALSO_LISTED if name in meta},
        "first_frame": record["first_frame"],
        "frames": record["frames"],
        "members": {
            name: (tar.add(f"{meta['key']}.{name}", data), len(data), zlib.crc32(data))
            for name, data in members.items()
        },
    }


def write_shard(job: Job, planned: PlannedShard) -> WrittenShard:
    """The manifest is written last, so a shard that has one is whole and is not written again."""
    started, staging = time.thread_time(), Staging(job)
    path = shard_path(job.component, planned.split, planned.number)
    manifest_uri = uris.join(job.output, manifest_path(path))
    if storage.exists(manifest_uri) and storage.exists(uris.join(job.output, path)):
        manifest = json.loads(storage.read_bytes(manifest_uri))
    else:
        with storage.writing(uris.join(job.output, path)) as file:
            tar = TarWriter(file)
            samples = [_add_sample(tar, *staging.load(name, key), score) for name, key, score in planned.samples]
            manifest = {
                "sha256": tar.finish(),
                "bytes": tar.size,
                "trajectories": len(samples),
                "samples": samples,
            }
        storage.write_bytes(manifest_uri, json_bytes(manifest))
    counts = manifest["trajectories"], manifest["bytes"], manifest["sha256"]
    return WrittenShard(
        Shard(job.component, planned.split, path, manifest_path(path), *counts), time.thread_time() - started
    )
