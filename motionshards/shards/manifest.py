"""A shard's manifest, and reading single members through its offsets."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import deflate

from motionshards import storage
from motionshards.schema.errors import DatasetError
from motionshards.shards.index import Shard
from motionshards.storage import uris

SampleEntry = Mapping[str, Any]
"""One of a manifest's `samples`. Its `members` maps each name to offset, size and CRC-32."""

_LARGEST_GAP = 65_536
_LARGEST_REMOTE_GAP = 2**20
"""Members that lie this close are fetched by one read. A request to a store costs as much as a megabyte."""


def read_manifest(dataset: str, shard: Shard) -> list[SampleEntry]:
    uri = uris.join(dataset, shard.manifest)
    try:
        manifest = json.loads(storage.read_bytes(uri))
        counts = {manifest["trajectories"], len(manifest["samples"]), shard.samples}
        if (manifest["sha256"], manifest["bytes"]) != (shard.sha256, shard.bytes) or len(counts) > 1:
            raise ValueError("its checksum, size or count differs from dataset.json's")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise DatasetError(f"{uri}, the manifest of {shard.path}, is missing or damaged: {error}") from error
    return manifest["samples"]


def read_members(dataset: str, shard: Shard, sample: SampleEntry, names: Iterable[str]) -> list[tuple[str, bytes]]:
    """The named members of one sample, in the shard's order, each held against its checksum."""
    uri, places = uris.join(dataset, shard.path), sample["members"]
    gap = _LARGEST_REMOTE_GAP if uris.is_remote(uri) else _LARGEST_GAP
    runs: list[list[str]] = []
    for name in sorted(names, key=places.__getitem__):
        if not runs or places[name][0] - sum(places[runs[-1][-1]][:2]) > gap:
            runs.append([])
        runs[-1].append(name)
    members = []
    for run in runs:
        start = places[run[0]][0]
        try:
            data = storage.read_bytes(uri, start=start, end=sum(places[run[-1]][:2]))
        except OSError as error:
            raise DatasetError(f"{uri} cannot be read: {error}") from error
        for name in run:
            offset, size, crc = places[name]
            member = data[offset - start : offset - start + size]
            if len(member) != size or deflate.crc32(member) != crc:
                raise DatasetError(f"{uri} is damaged: {sample['key']}.{name} fails its checksum")
            members.append((name, member))
    return members
