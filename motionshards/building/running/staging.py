"""Holds finished samples until their shards are safe.

Each sample is one file: a line of JSON, then its members. An episode's marker follows its last sample. What its passes
found lies beside its samples. Every file starts with the checksum of the rest.
"""

import contextlib
import dataclasses
import functools
import io
import json
import re
import time
import zlib
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from motionshards import storage
from motionshards.building.job import Job
from motionshards.building.lease import fenced
from motionshards.clip import Clip, EpisodeTag, Failure, Item, StagedSample
from motionshards.dataset.layout import ComponentFiles
from motionshards.dataset.members import encode_members, json_bytes
from motionshards.dataset.tar import tar_size
from motionshards.errors import StagingError
from motionshards.hashing import stable_hash
from motionshards.labels.running import stored_fields
from motionshards.schema.fields import ATTACHMENTS
from motionshards.storage import uris
from motionshards.storage.threads import read_ahead

_MARKER = ".json"
_CHECKSUM_BYTES = 4
_LEARNT_BY_OPENING = ("digest", "sketch", "samples")


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(_CHECKSUM_BYTES)


def _plain(item: Item) -> dict[str, Any]:
    return {name: value for name, value in vars(item).items() if name not in ("episode", "reused")}


def _reused(tag: EpisodeTag, plain: Mapping[str, Any]) -> StagedSample:
    lists = {name: tuple(plain.get(name, ())) for name in ("fields", "warnings")}
    return StagedSample(tag, **{**plain, **lists}, reused=True)


def episode_prefix(episode_id: str) -> str:
    """How the names of an episode's staged folders start, whatever version of its files they are of."""
    return stable_hash(episode_id)[:20]


def staged_names(files: ComponentFiles) -> dict[str, bool]:
    """Every staged episode's name, and whether it has its marker."""
    listed = {entry.name for entry in storage.list_folder(files.staging)}
    names = {name.removesuffix(_MARKER) for name in listed}
    return {name: name + _MARKER in listed for name in names if re.fullmatch("[0-9a-f]{20}-[0-9a-f]{12}", name)}


def remove_staged(files: ComponentFiles, name: str) -> None:
    folder = uris.join(files.staging, name)
    storage.remove(folder + _MARKER)
    for entry in storage.list_folder(folder):
        storage.remove(entry.uri)
    storage.remove_unfinished(folder)


def clear_staged(files: ComponentFiles, episode_ids: Iterable[str] | None = None) -> None:
    """Removes what is staged of these episodes, or else of all."""
    names = list(staged_names(files))
    if episode_ids is not None:
        prefixes = set(map(episode_prefix, episode_ids))
        names = [name for name in names if name.partition("-")[0] in prefixes]
    list(read_ahead(functools.partial(remove_staged, files), names))
    storage.remove_unfinished(files.staging)


class Staging:
    def __init__(self, job: Job) -> None:
        self.job = job
        self._record_hash = stable_hash(job.record)

    def name(self, tag: EpisodeTag) -> str:
        """Changed files, settings or algorithms give another name, so that two versions are never mixed."""
        return f"{episode_prefix(tag.id)}-{stable_hash(tag.fingerprint, self._record_hash)[:12]}"

    def _write(self, path: str, data: bytes) -> None:
        with fenced(self.job.fence), storage.writing(uris.join(self.job.files.staging, path)) as file:
            file.writelines([_checksum(data), data])

    def _read(self, path: str) -> bytes:
        uri = uris.join(self.job.files.staging, path)
        with contextlib.suppress(FileNotFoundError):
            saved = storage.read_bytes(uri)
            checksum, data = saved[:_CHECKSUM_BYTES], saved[_CHECKSUM_BYTES:]
            if data and checksum == _checksum(data):
                return data
        raise StagingError(f"{uri} is damaged or gone; run the build again")

    def findings(self, tag: EpisodeTag, camera: str, name: str, make: Callable[[], bytes]) -> bytes:
        """What the pass of this name found in another range or an interrupted build, or else what `make` gives."""
        path = f"{self.name(tag)}/findings-{stable_hash(camera, name)[:16]}"
        with contextlib.suppress(StagingError):
            return self._read(path)
        data = make()
        self._write(path, data)
        return data

    def stage(self, clip: Clip) -> StagedSample:
        started, settings = time.thread_time(), self.job.settings
        fields = stored_fields(clip, settings)
        files = {name: np.frombuffer(data, np.uint8) for name, data in clip.attachments.items()}
        members = encode_members(fields | ({ATTACHMENTS: files} if files else {}), settings)
        sample = StagedSample(
            clip.episode,
            key=clip.key,
            camera=clip.camera,
            first_frame=int(fields["frame_index"][0]),
            frames=len(clip.rgb),
            bytes=tar_size(map(len, members.values())),
            fields=tuple(sorted(fields.keys() - {"meta"})),
            absent=clip.absent,
            warnings=tuple(clip.meta.get("warnings", ())),
            outcomes=clip.meta.get("outcomes", {}),
            probe=clip.probe,
            reuse=clip.reuse,
            seconds={**clip.seconds, "encode": time.thread_time() - started},
        )
        header = {"sample": _plain(sample), "members": [(name, len(data)) for name, data in members.items()]}
        self._write(f"{self.name(clip.episode)}/{clip.key}", b"".join([json_bytes(header), b"\n", *members.values()]))
        return sample

    def load(self, name: str, key: str) -> tuple[dict[str, Any], dict[str, bytes]]:
        """A staged sample's record and members."""
        file = io.BytesIO(self._read(f"{name}/{key}"))
        header = json.loads(file.readline())
        return header["sample"], {member: file.read(size) for member, size in header["members"]}

    def samples_of(self, tag: EpisodeTag, keys: Container[str]) -> dict[str, StagedSample]:
        """What an interrupted build had staged of these samples of an episode, by key."""
        name, samples = self.name(tag), {}
        for entry in storage.list_folder(uris.join(self.job.files.staging, name)):
            if entry.name in keys:
                with contextlib.suppress(StagingError):  # It is made again.
                    samples[entry.name] = _reused(tag, self.load(name, entry.name)[0])
        return samples

    def write_marker(self, tag: EpisodeTag, items: Sequence[Item]) -> None:
        """Says that the episode needs no more work: `items` are all its samples, or its rejection."""
        marker = {
            "tag": {name: getattr(tag, name) for name in _LEARNT_BY_OPENING},
            "items": [_plain(item) for item in items],
        }
        self._write(self.name(tag) + _MARKER, json_bytes(marker))

    def read_marker(self, tag: EpisodeTag) -> list[Item]:
        try:
            marker = json.loads(self._read(self.name(tag) + _MARKER))
        except StagingError:  # Each sample is then looked at, and the marker is written anew.
            return []
        tag = dataclasses.replace(tag, **marker["tag"])
        return [Failure(tag, **plain) if "reason" in plain else _reused(tag, plain) for plain in marker["items"]]

    def forget_markers(self) -> None:
        """Makes the next run look at each staged sample before it counts on it."""
        with fenced(self.job.fence):
            for name in staged_names(self.job.files):
                storage.remove(uris.join(self.job.files.staging, name + _MARKER))

    def remove(self, name: str) -> None:
        with fenced(self.job.fence):
            remove_staged(self.job.files, name)
