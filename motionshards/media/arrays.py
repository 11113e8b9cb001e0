"""NumPy files. A header is read, and can be judged, before the values that it describes."""

import io
import math
import zipfile
import zlib
from collections.abc import Sequence
from typing import IO

import numpy as np

from motionshards import storage
from motionshards.errors import EpisodeError
from motionshards.schema import limits
from motionshards.schema.arrays import Array
from motionshards.storage.streams import open_seekable

_HEADER_BYTES = 16_384
_SMALL_ARCHIVE_BYTES = 8 * 2**20
"""One frame's archive is fetched whole, since skipping about in it costs several requests."""


class ArrayFile:
    """An array that has not been read yet."""

    def __init__(self, uri: str, file: IO[bytes]) -> None:
        self.uri, self._file = uri, file
        head = io.BytesIO(self._bytes(0, _HEADER_BYTES))
        try:
            is_first = np.lib.format.read_magic(head) == (1, 0)
            read_header = np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0
            self.shape, self._by_columns, self.dtype = read_header(head)
        except Exception as error:  # NumPy evaluates the header as Python, and lets many kinds of error through.
            raise EpisodeError(f"{uri} cannot be read as a numeric .npy file: {error}") from error
        if self.dtype.kind not in "biuf" or min(self.shape, default=0) < 0:
            raise EpisodeError(f"{uri} holds {self.dtype} of shape {self.shape}, not an array of numbers")
        self._values_start = head.tell()

    def _bytes(self, start: int, size: int) -> bytes:
        try:
            self._file.seek(start)
            return self._file.read(size)
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise EpisodeError(f"{self.uri} is damaged: {error}") from error

    def _values(self, start: int, shape: tuple[int, ...]) -> Array:
        size = math.prod(shape) * self.dtype.itemsize
        if size > limits.MAX_TABLE_BYTES:
            raise EpisodeError(f"{self.uri} is larger than the limit of {limits.MAX_TABLE_BYTES >> 20} MiB")
        data = self._bytes(self._values_start + start, size)
        if len(data) < size:
            raise EpisodeError(f"{self.uri} is cut short: it does not hold the {self.shape} values of its header")
        values = np.frombuffer(data, self.dtype).reshape(shape, order="F" if self._by_columns else "C")
        return values.astype(self.dtype.newbyteorder("="), order="C")

    def whole(self) -> Array:
        return self._values(0, self.shape)

    def row(self, index: int) -> Array:
        if self._by_columns:
            return self.whole()[index]
        return self._values(index * math.prod(self.shape[1:]) * self.dtype.itemsize, self.shape[1:])


def open_npy(uri: str) -> ArrayFile:
    return ArrayFile(uri, open_seekable(uri))


def open_npz(uri: str, names: Sequence[str]) -> ArrayFile:
    """The file's only array, or else the first of `names` that it has."""
    is_small = storage.info(uri).size <= _SMALL_ARCHIVE_BYTES
    file = io.BytesIO(storage.read_bytes(uri)) if is_small else open_seekable(uri)
    try:
        archive = zipfile.ZipFile(file)
        held = [name.removesuffix(".npy") for name in archive.namelist()]
        chosen = held if len(held) == 1 else [name for name in names if name in held]
        if not chosen:
            raise EpisodeError(f"{uri} must hold one array, or one named {names[0]}; it has {', '.join(held):.200}")
        member = archive.open(archive.namelist()[held.index(chosen[0])])
    except (zipfile.BadZipFile, NotImplementedError, RuntimeError, OSError, ValueError) as error:
        raise EpisodeError(f"{uri} cannot be read as a .npz file: {error}") from error
    return ArrayFile(uri, member)
