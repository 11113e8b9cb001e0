"""NumPy files. A header is read, and can be judged, before the values that it describes."""

import dataclasses
import io
import math
import zipfile
import zlib
from collections.abc import Callable, Sequence
from typing import IO

import numpy as np

from motionshards import storage
from motionshards.errors import EpisodeError
from motionshards.schema import limits
from motionshards.schema.arrays import Array
from motionshards.storage.text import read_limited

_HEADER_BYTES = 16_384


@dataclasses.dataclass(frozen=True)
class ArrayFile:
    """An array that has not been read yet."""

    uri: str
    shape: tuple[int, ...]
    dtype: np.dtype
    by_columns: bool
    read_range: Callable[[int, int], bytes]
    """The bytes of its values from a start up to an end."""

    def _values(self, start: int, shape: tuple[int, ...]) -> Array:
        size = math.prod(shape) * self.dtype.itemsize
        if size > limits.MAX_TABLE_BYTES:
            raise EpisodeError(f"{self.uri} is larger than the limit of {limits.MAX_TABLE_BYTES >> 20} MiB")
        data = self.read_range(start, start + size)
        if len(data) < size:
            raise EpisodeError(f"{self.uri} is cut short: it does not hold the {self.shape} values of its header")
        values = np.frombuffer(data, self.dtype).reshape(shape, order="F" if self.by_columns else "C")
        return values.astype(self.dtype.newbyteorder("="), order="C")

    def whole(self) -> Array:
        return self._values(0, self.shape)

    def row(self, index: int) -> Array:
        if self.by_columns:
            return self.whole()[index]
        return self._values(index * math.prod(self.shape[1:]) * self.dtype.itemsize, self.shape[1:])


def _described(uri: str, file: IO[bytes], read_range: Callable[[int, int], bytes]) -> ArrayFile:
    try:
        is_first = np.lib.format.read_magic(file) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0
        shape, by_columns, dtype = read_header(file)
    except Exception as error:  # NumPy evaluates the header as Python, and lets many kinds of error through.
        raise EpisodeError(f"{uri} cannot be read as a numeric .npy file: {error}") from error
    if dtype.kind not in "biuf" or min(shape, default=0) < 0:
        raise EpisodeError(f"{uri} holds {dtype} of shape {shape}, not an array of numbers")
    offset = file.tell()
    return ArrayFile(uri, shape, dtype, by_columns, lambda start, end: read_range(offset + start, offset + end))


def open_npy(uri: str) -> ArrayFile:
    head = storage.read_bytes(uri, 0, _HEADER_BYTES)
    return _described(
        uri,
        io.BytesIO(head),
        lambda start, end: head[start:end] if end <= len(head) else storage.read_bytes(uri, start, end),
    )


def open_npz(uri: str, names: Sequence[str]) -> ArrayFile:
    """The file's only array, or else the first of `names` that it has."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(read_limited(uri, limits.MAX_TABLE_BYTES)))
        held = [name.removesuffix(".npy") for name in archive.namelist()]
        chosen = held if len(held) == 1 else [name for name in names if name in held]
        if not chosen:
            raise EpisodeError(f"{uri} must hold one array, or one named {names[0]}; it has {', '.join(held):.200}")
        member = archive.open(archive.namelist()[held.index(chosen[0])])
    except (zipfile.BadZipFile, NotImplementedError, RuntimeError) as error:
        raise EpisodeError(f"{uri} cannot be read as a .npz file: {error}") from error

    def read_range(start: int, end: int) -> bytes:
        try:
            member.seek(start)
            return member.read(end - start)
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise EpisodeError(f"{uri} is damaged: {error}") from error

    return _described(uri, member, read_range)
