"""An .npz for noisy bytes, from which part of an array can be read without inflating the rest.

Deflate's search for repeated strings is slow on noise and makes it larger. `zipfile` cannot turn that search
off, so the few records of a zip file are written here.

Each array is deflated in pieces of equal size, with a full flush before each, so that inflating can start at any
piece. The pieces' offsets stand in an extra field of the zip's directory, which other readers skip.
"""

import functools
import io
import math
import struct
import zipfile
import zlib
from collections.abc import Mapping

import deflate
import numpy as np

from motionshards.schema.arrays import Array
from motionshards.wording import counted

_VERSION, _DEFLATE, _FIRST_OF_1980 = 20, 8, 33
_PIECES_TAG = b"MS"
"""Names our extra field, which holds 32-bit numbers: the bytes in a piece, and then where each piece starts."""
_PIECE_BYTES = 32_768
_MOST_PIECES = 16_000
"""An extra field holds at most 65,535 bytes."""
_LAST_BLOCK = b"\3\0"
"""An empty block that ends a deflate stream."""


def huffman_npz(arrays: Mapping[str, Array]) -> bytes:
    """A file that `np.load` reads. Its bytes depend only on the arrays."""
    members, directory = b"", b""
    for name, array in arrays.items():
        stream = io.BytesIO()
        np.save(stream, np.asarray(array, order="C"), allow_pickle=False)
        raw, path = stream.getbuffer(), f"{name}.npy".encode()
        if len(members) + 1.01 * len(raw) >= 2**32:
            raise ValueError("a field of over 4 GB cannot be stored; use a smaller --clip-frames or --size")
        packed, extra = _in_pieces(raw, len(raw) - array.nbytes)
        entry = struct.pack("<5H", _VERSION, 0, _DEFLATE, 0, _FIRST_OF_1980)
        entry += struct.pack("<3IH", deflate.crc32(raw), len(packed), len(raw), len(path))
        directory += b"PK\1\2" + struct.pack("<H", _VERSION) + entry
        directory += struct.pack("<4H2I", len(extra), 0, 0, 0, 0, len(members)) + path + extra
        members += b"PK\3\4" + entry + struct.pack("<H", 0) + path + packed
    end = struct.pack("<4H2IH", 0, 0, len(arrays), len(arrays), len(directory), len(members), 0)
    return members + directory + b"PK\5\6" + end


def _in_pieces(raw: memoryview, header: int) -> tuple[bytes, bytes]:
    """An .npy file deflated, and its extra field. The file's header comes before the first piece."""
    deflater = zlib.compressobj(wbits=-15, strategy=zlib.Z_RLE)
    size = max(_PIECE_BYTES, math.ceil(len(raw) / _MOST_PIECES))
    if len(raw) - header <= size:
        return deflater.compress(raw) + deflater.flush(), b""
    pieces = [raw[:header], *(raw[start : start + size] for start in range(header, len(raw), size))]
    packed = [deflater.compress(piece) + deflater.flush(zlib.Z_FULL_FLUSH) for piece in pieces]
    numbers = np.array([size, *np.cumsum(list(map(len, packed)))], "<u4").tobytes()
    return b"".join(packed) + deflater.flush(), _PIECES_TAG + struct.pack("<H", len(numbers)) + numbers


class StoredArray:
    """One array of a deflated .npz, whoever wrote it. Only the pieces that a call needs are inflated."""

    def __init__(self, data: bytes, info: zipfile.ZipInfo) -> None:
        start = info.header_offset + 30 + sum(struct.unpack_from("<2H", data, info.header_offset + 26))
        self._info, self._packed = info, memoryview(data)[start : start + info.compress_size]
        self._pieces: list[int] = []
        if info.extra.startswith(_PIECES_TAG):
            self._piece_bytes, *self._pieces = np.frombuffer(info.extra, "<u4", offset=4).tolist()
            header = zlib.decompressobj(-15).decompress(self._packed[: self._pieces[0]])
        else:
            header = bytes(self._whole[:_PIECE_BYTES])
        self.shape, self.dtype = _described(header[: 10 + int.from_bytes(header[8:10], "little")])

    @functools.cached_property
    def _whole(self) -> bytearray:
        return _inflated(self._packed, self._info.file_size)

    def flat(self, start: int = 0, end: int | None = None) -> Array:
        """The values from `start` up to `end` of the flattened array."""
        count, width = math.prod(self.shape), self.dtype.itemsize
        end = count if end is None else end
        if not 0 <= start <= end <= count:
            raise ValueError(f"{self._info.filename} has {counted(count, 'value')}, and {start} to {end} are needed")
        if start == end:
            return np.empty(0, self.dtype)
        if not self._pieces:
            return np.frombuffer(self._whole, self.dtype, end - start, self._info.file_size - (count - start) * width)
        size = self._piece_bytes
        first, last = start * width // size, -(-end * width // size)
        packed = b"".join([self._packed[self._pieces[first] : self._pieces[last]], _LAST_BLOCK])
        raw = _inflated(packed, min(last * size, count * width) - first * size)
        return np.frombuffer(raw, self.dtype, end - start, start * width - first * size)

    def rows(self, rows: Array | None = None) -> Array:
        """The whole array, or these entries of its first axis, which must increase."""
        if rows is None:
            return self.flat().reshape(self.shape)
        size = math.prod(self.shape[1:])
        parts = [self.flat(start * size, end * size) for start, end in runs_of(rows)]
        return np.concatenate([np.empty(0, self.dtype), *parts]).reshape(len(rows), *self.shape[1:])


def open_npz(data: bytes) -> dict[str, StoredArray]:
    """The arrays of a deflated .npz. Their checksums are not read, since a manifest has one for the whole file."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {info.filename.removesuffix(".npy"): StoredArray(data, info) for info in archive.infolist()}


def runs_of(rows: Array) -> list[tuple[int, int]]:
    """The start and the end of each run of consecutive numbers."""
    runs = np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1)
    return [(int(run[0]), int(run[-1]) + 1) for run in runs if len(run)]


def _inflated(packed: bytes | memoryview, size: int) -> bytearray:
    try:
        return deflate.deflate_decompress(packed, size)
    except deflate.DeflateError as error:
        raise ValueError(f"an array cannot be inflated: {error}") from error


def _described(header: bytes) -> tuple[tuple[int, ...], np.dtype]:
    stream = io.BytesIO(header)
    np.lib.format.read_magic(stream)
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(stream)
    if by_column:
        raise ValueError("an array is stored in Fortran's order")
    return shape, dtype
