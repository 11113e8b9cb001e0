"""Keeps a pass's findings beside the episode's staged samples, for its other ranges and for a resumed build."""

import contextlib
import hashlib
from collections.abc import Callable

from motionshards import storage
from motionshards.building.job import Job
from motionshards.building.lease import fenced
from motionshards.building.running.staging import Staging
from motionshards.clip import EpisodeTag
from motionshards.hashing import stable_hash
from motionshards.storage import uris

_HASH_BYTES = 32


def saved_or_made(job: Job, tag: EpisodeTag, camera: str, name: str, make: Callable[[], bytes]) -> bytes:
    """The findings of the pass of this name. If they are missing or damaged, they are made and saved."""
    uri = uris.join(job.files.staging, Staging(job).name(tag), f"findings-{stable_hash(camera, name)[:16]}")
    with contextlib.suppress(FileNotFoundError):
        saved = storage.read_bytes(uri)
        if hashlib.sha256(saved[_HASH_BYTES:]).digest() == saved[:_HASH_BYTES]:
            return saved[_HASH_BYTES:]
    data = make()
    with fenced(job.fence):
        storage.write_bytes(uri, hashlib.sha256(data).digest() + data)
    return data
