"""TFRecord files. A record is a length, the length's checksum, the data, and the data's checksum.

A shard has no index, so a record is found by hopping from header to header. The offsets are remembered, and reading a
record fetches the next header with it, so a shard that is read in order is read once.
"""

import functools
import re
import struct
import tempfile
from typing import IO

import google_crc32c

from motionshards import storage
from motionshards.errors import EpisodeError
from motionshards.processes.isolation import still_working
from motionshards.storage import Entry

_HEADER = struct.Struct("<QI")
_CHECKSUM_BYTES = 4
_PIECE_BYTES = 8 * 2**20
"""A record is fetched in pieces of this size, and one that is larger waits in a temporary file."""
_MAYBE_HEADER = re.compile(rb"(?=(?!\0{4}).{4}\0{4}.{4}\n)", re.DOTALL)
"""A length below 4 GiB, any checksum, and the byte with which every Example starts."""


def _masked(crc: int) -> int:
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _length(header: bytes) -> int | None:
    """The length that a header states, unless the header is damaged."""
    if len(header) < _HEADER.size:
        return None
    length, checksum = _HEADER.unpack_from(header)
    return length if _masked(google_crc32c.value(header[:8])) == checksum else None


class Shard:
    """A file that dataset_info.json says holds `count` records."""

    def __init__(self, file: Entry, count: int) -> None:
        self._file, self._count = file, count
        self._spans: list[tuple[int, int] | None] = []
        """Where the data of each record so far starts and ends. It is None for a record that damage hides."""
        self._next = 0
        self._next_header: bytes | None = None

    def _bytes(self, start: int, end: int) -> bytes:
        return storage.read_bytes(self._file.uri, start, min(end, self._file.size))

    def _hop(self) -> tuple[int, int] | None:
        """Moves past one record. Returns None, and stays, if its header is damaged."""
        header, self._next_header = self._next_header or self._bytes(self._next, self._next + _HEADER.size), None
        if (length := _length(header)) is None:
            return None
        start = self._next + _HEADER.size
        self._next = start + length + _CHECKSUM_BYTES
        return start, start + length

    def _skip_damage(self) -> None:
        """Moves to the next whole header, or to the file's end."""
        for start in range(self._next + 1, self._file.size, _PIECE_BYTES):
            still_working()
            piece = self._bytes(start, start + _PIECE_BYTES + _HEADER.size)
            for match in _MAYBE_HEADER.finditer(piece):
                if _length(piece[match.start() : match.start() + _HEADER.size]) is not None:
                    self._next = start + match.start()
                    return
        self._next = self._file.size

    def _number_past_damage(self) -> None:
        """Finds the records after a damaged header, and gives them their numbers where those are certain."""
        rest: list[tuple[int, int] | None] = []
        while self._next < self._file.size:
            rest.append(self._hop())
            if rest[-1] is None:
                self._skip_damage()
        left = self._count - len(self._spans)
        if len(rest) != left:  # The damage hides several records, so only those after all of it can be counted back.
            is_whole = len(rest) < left and self._next == self._file.size
            rest = rest[len(rest) - rest[::-1].index(None) :] if is_whole and None in rest else []
        self._spans += [None] * (left - len(rest)) + rest

    def _span(self, number: int) -> tuple[int, int]:
        while len(self._spans) <= number and self._next < self._file.size:
            if span := self._hop():
                self._spans.append(span)
            else:
                self._number_past_damage()
        uri = self._file.uri
        if number >= len(self._spans):
            raise EpisodeError(
                f"{uri} ends after {len(self._spans)} records, but shardLengths in dataset_info.json says {self._count}"
            )
        if (span := self._spans[number]) is None:
            raise EpisodeError(f"{uri} is damaged or cut short: the header of record {number} cannot be found")
        if span[1] + _CHECKSUM_BYTES > self._file.size:
            raise EpisodeError(f"{uri} is cut short in record {number}")
        if number == self._count - 1 and _length(self._bytes(self._next, self._next + _HEADER.size)) is not None:
            raise EpisodeError(
                f"{uri} holds more than the {self._count} records that shardLengths in dataset_info.json says; "
                "correct that number, or the others would be lost"
            )
        return span

    def read(self, number: int) -> IO[bytes]:
        """A file that holds one record's data, which has passed its checksum. The caller closes it."""
        start, end = self._span(number)
        record, crc, tail = tempfile.SpooledTemporaryFile(_PIECE_BYTES), 0, b""  # noqa: SIM115
        for at in range(start, max(end, start + 1), _PIECE_BYTES):
            still_working()
            wanted = min(_PIECE_BYTES, end - at)
            following = _CHECKSUM_BYTES + _HEADER.size if at + wanted == end else 0
            piece = self._bytes(at, at + wanted + following)
            piece, tail = piece[:wanted], piece[wanted:]
            crc = google_crc32c.extend(crc, piece)
            record.write(piece)
        if self._next == end + _CHECKSUM_BYTES:
            self._next_header = tail[_CHECKSUM_BYTES:]
        if tail[:_CHECKSUM_BYTES] != _masked(crc).to_bytes(_CHECKSUM_BYTES, "little"):
            record.close()
            raise EpisodeError(f"{self._file.uri} is damaged: record {number} fails its CRC checksum")
        return record


@functools.lru_cache(maxsize=256)
def open_shard(file: Entry, count: int) -> Shard:
    """This process's one Shard for a file. A file that has changed has another entry."""
    return Shard(file, count)
