"""Reads a large file from start to end by ranged requests, each of which is retried like any other."""

import io
from collections.abc import Callable
from typing import Any

from motionshards import storage
from motionshards.storage import uris

_CHUNK_BYTES = 8 * 2**20


class _Ranges(io.RawIOBase):
    def __init__(self, uri: str, on_read: Callable[[bytes], object]) -> None:
        self._uri, self._size, self._offset, self._on_read = uri, storage.info(uri).size, 0, on_read

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._offset = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._offset, io.SEEK_END: self._size}[whence]
        return self._offset

    def readinto(self, buffer: Any) -> int:
        data = storage.read_bytes(self._uri, start=self._offset, end=min(self._size, self._offset + len(buffer)))
        buffer[: len(data)], self._offset = data, self._offset + len(data)
        self._on_read(data)
        return len(data)


def open_stream(uri: str, on_read: Callable[[bytes], object] = len) -> io.BufferedReader:
    """`on_read` is given each piece of the file as it arrives."""
    return io.BufferedReader(_Ranges(uri, on_read), _CHUNK_BYTES)


def open_seekable(uri: str) -> io.BufferedReader:
    """For a reader that skips about in the file, so a local one is not read ahead."""
    return io.BufferedReader(_Ranges(uri, len), _CHUNK_BYTES // 2 if uris.is_remote(uri) else io.DEFAULT_BUFFER_SIZE)
