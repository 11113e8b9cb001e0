"""A shard's manifest, and reading single members through its offsets."""

import contextlib
import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import deflate

from motionshards import storage
from motionshards.dataset.index import Shard
from motionshards.dataset.keys import sample_key
from motionshards.dataset.layout import manifest_path, owner_of
from motionshards.dataset.members import META, json_bytes
from motionshards.errors import DatasetError, StoreError
from motionshards.schema.fields import FIELDS
from motionshards.storage import uris
from motionshards.storage.threads import read_ahead

SampleEntry = Mapping[str, Any]
"""One of a manifest's `samples`. Its `members` maps each name to offset, size and CRC-32."""

_UNSIGNED = {"sha256", "bytes", "trajectories", "samples"}
_LARGEST_GAP = 65_536
_LARGEST_REMOTE_GAP = 2**20
"""Members that lie this close are fetched by one read. A request to a store costs as much as a megabyte."""
_LISTED = (
    *("key", "episode", "camera", "frame_stride", "quality", "quality_flags"),
    *("language", "role_counts", "pose_source", "metric_scale", "agent_found", "moved_objects"),
    "warnings",
)


def listed_of(meta: Mapping[str, Any]) -> dict[str, Any]:
    """What a manifest repeats of a sample's `meta`, so that samples can be chosen without reading a shard."""
    return {name: meta[name] for name in _LISTED if name in meta}


@contextlib.contextmanager
def reading(uri: str) -> Iterator[None]:
    """A file that is missing is damage. One that cannot be read may be sound, so that is the store's fault."""
    try:
        yield
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError) as error:
        raise DatasetError(f"{uri} is missing") from error
    except OSError as error:
        raise StoreError(f"{uri} cannot be read: {error.strerror or error}") from error


def manifest_bytes(shard: Shard, samples: Sequence[SampleEntry]) -> bytes:
    """The first key is `checksum`: the SHA-256 of the bytes after that key, its value and its comma."""
    body = json_bytes({"sha256": shard.sha256, "bytes": shard.bytes, "trajectories": len(samples), "samples": samples})
    return _opening(body[1:]) + body[1:]


def _opening(rest: bytes) -> bytes:
    return b'{"checksum":"%s",' % hashlib.sha256(rest).hexdigest().encode()


def parse_manifest(data: bytes) -> dict[str, Any]:
    """Raises ValueError for a damaged one."""
    manifest, split_at = json.loads(data), len(_opening(b""))
    if not isinstance(manifest, dict) or (
        manifest.keys() != _UNSIGNED and data[:split_at] != _opening(data[split_at:])
    ):
        raise ValueError("it fails its checksum")
    return manifest


def _check_unsigned(component: str, sample: SampleEntry) -> None:
    """Release 0.2 wrote no checksum, but a key is a hash of most of an entry, and its members' names are known."""
    if sample["key"] != sample_key(component, sample["episode"], sample["camera"], sample["first_frame"]):
        raise ValueError(f"the key {sample['key']} does not match its episode, camera and first frame")
    others = {name for name in sample["members"] if not name.startswith("rgb.")}
    images = sorted(sample["members"].keys() - others)
    known = {META, *(f"{name}.{'npy' if field.encoding == 'npy' else 'npz'}" for name, field in FIELDS.items())}
    frames = [f"rgb.{t:04d}.{name[-3:]}" for name in images[:1] for t in range(sample["frames"])]
    if not {META, "time.npy", "frame_index.npy"} <= others <= known or images != frames:
        raise ValueError(f"the members of {sample['key']} are not those of a sample of {sample['frames']} frames")


def read_manifest(dataset: str, shard: Shard) -> list[SampleEntry]:
    uri = uris.join(dataset, shard.manifest)
    try:
        with reading(uri):
            manifest = parse_manifest(storage.read_bytes(uri))
        counts = {manifest["trajectories"], len(manifest["samples"]), shard.samples}
        if (manifest["sha256"], manifest["bytes"]) != (shard.sha256, shard.bytes) or len(counts) > 1:
            raise ValueError("its checksum, size or count differs from dataset.json's")
        for sample in () if "checksum" in manifest else manifest["samples"]:
            _check_unsigned(shard.component, sample)
    except (DatasetError, ValueError, KeyError, TypeError) as error:
        raise DatasetError(f"{uri}, the manifest of {shard.path}, is missing or damaged: {error}") from error
    return manifest["samples"]


def read_manifests(dataset: str, shards: Iterable[Shard]) -> Iterator[tuple[Shard, list[SampleEntry]]]:
    """Each shard with its samples. Several manifests are read at once."""
    return read_ahead(lambda shard: (shard, read_manifest(dataset, shard)), shards)


def shard_by_manifest(dataset: str, path: str) -> Shard | None:
    """The shard at `path` as its own manifest describes it. A manifest is written last, so such a shard is whole."""
    try:
        manifest = parse_manifest(storage.read_bytes(uris.join(dataset, manifest_path(path))))
        size = storage.info(uris.join(dataset, path)).size
    except (FileNotFoundError, ValueError):
        return None
    if size != manifest["bytes"]:
        return None
    return Shard(*owner_of(path), path, manifest_path(path), len(manifest["samples"]), size, manifest["sha256"])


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
        with reading(uri):
            data = storage.read_bytes(uri, start=start, end=sum(places[run[-1]][:2]))
        for name in run:
            offset, size, crc = places[name]
            member = data[offset - start : offset - start + size]
            if len(member) != size or deflate.crc32(member) != crc:
                raise DatasetError(f"{uri} is damaged: {sample['key']}.{name} fails its checksum")
            members.append((name, member))
    return members
