"""A file's checksum, which is the same on every store."""

import base64
import functools
import re

import google_crc32c

from motionshards import storage
from motionshards.processes.isolation import still_working
from motionshards.schema.entry import Entry
from motionshards.storage import local_copies

_CHUNK_BYTES = 16 * 2**20
_LISTED_CRC = re.compile(r"[A-Za-z0-9+/]{6}==")


@functools.lru_cache(maxsize=64)  # Many episodes may lie in one file.
def crc32c(file: Entry) -> int:
    """GCS lists it for each object. Any other file is read."""
    if file.uri.startswith(("gs://", "gcs://")) and _LISTED_CRC.fullmatch(file.stamp):
        return int.from_bytes(base64.b64decode(file.stamp))
    uri, crc, start = local_copies.nearest(file.uri), 0, 0
    while True:
        chunk = storage.read_bytes(uri, start=start, end=start + _CHUNK_BYTES)
        crc = google_crc32c.extend(crc, chunk)
        still_working()
        if len(chunk) < _CHUNK_BYTES:
            return crc
        start += _CHUNK_BYTES
