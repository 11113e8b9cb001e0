"""A tf.train.Example in a file, read a value at a time.

An RLDS record is a whole episode, and may be gigabytes. A protobuf library would hold all of it in memory, so this
notes only where each feature's values lie.
"""

import dataclasses
import os
from collections.abc import Iterator
from typing import IO

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.schema.arrays import Array

BYTES, FLOATS, INTEGERS = 1, 2, 3
"""The kinds of list, by their field numbers in a Feature."""
_FIXED_BYTES = {1: 8, 5: 4}
_LONGEST_VARINT = 10
_PIECE_BYTES = 2**18

Span = tuple[int, int]


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The value at `at`, and where it ends."""
    value = 0
    for place, byte in enumerate(data[at : at + _LONGEST_VARINT]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, at + place + 1
    raise ValueError("a number has no end")


def _varints(data: bytes) -> tuple[Array, bytes]:
    """All the whole int64 values in `data`, and the bytes that are left over."""
    raw = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(raw < 0x80)
    lengths = np.diff(ends, prepend=-1)
    values = raw[ends].astype(np.uint64)
    for back in range(1, min(_LONGEST_VARINT, lengths.max(initial=0))):
        values = np.where(lengths > back, values << np.uint64(7) | raw.take(ends - back, mode="clip") & 0x7F, values)
    return values.view(np.int64), data[lengths.sum() :][:_LONGEST_VARINT]


@dataclasses.dataclass(frozen=True)
class Values:
    """One feature's list."""

    file: IO[bytes]
    kind: int
    spans: list[Span]
    """Each string of a list of bytes, or each packed run of a list of numbers."""

    @property
    def stored_bytes(self) -> int:
        return sum(end - start for start, end in self.spans)

    def string(self, index: int) -> bytes:
        return _read(self.file, self.spans[index])

    def _pieces(self) -> Iterator[Array]:
        rest = b""
        for start, end in self.spans:
            for at in range(start, end, _PIECE_BYTES):
                data = rest + _read(self.file, (at, min(end, at + _PIECE_BYTES)))
                if self.kind == FLOATS:
                    numbers, rest = np.frombuffer(data, "<f4", len(data) // 4), data[len(data) // 4 * 4 :]
                else:
                    numbers, rest = _varints(data)
                yield numbers

    def numbers(self) -> Array:
        """The whole list, as float32 or int64."""
        return np.concatenate([np.empty(0, np.float32 if self.kind == FLOATS else np.int64), *self._pieces()])

    def count(self) -> int:
        if self.kind == BYTES:
            return len(self.spans)
        return self.stored_bytes // 4 if self.kind == FLOATS else sum(map(len, self._pieces()))

    def rows(self, length: int) -> Iterator[Array]:
        """The list's numbers, `length` at a time."""
        held: list[Array] = []
        for piece in self._pieces():
            held.append(piece)
            if (count := sum(map(len, held))) >= length:
                rows, rest = np.split(np.concatenate(held), [count - count % length])
                held = [rest]
                yield from rows.reshape(-1, length)


def _read(file: IO[bytes], span: Span) -> bytes:
    file.seek(span[0])
    return file.read(span[1] - span[0])


def _fields(file: IO[bytes], span: Span) -> Iterator[tuple[int, Span]]:
    """The number of each field of the message in `span`, and where its value lies."""
    at, end = span
    while at < end:
        head = _read(file, (at, at + 2 * _LONGEST_VARINT))
        tag, start = _varint(head, 0)
        if (wire_type := tag & 7) == 2:
            length, start = _varint(head, start)
        elif wire_type == 0:
            length = _varint(head, start)[1] - start
        elif wire_type in _FIXED_BYTES:
            length = _FIXED_BYTES[wire_type]
        else:
            raise ValueError(f"a field has the wire type {wire_type}")
        start, at = at + start, at + start + length
        if at > end:
            raise ValueError("a field runs past the end of its message")
        yield tag >> 3, (start, at)


def _repeated(file: IO[bytes], span: Span) -> list[Span]:
    """Each level of an Example keeps its content in field 1."""
    return [value for number, value in _fields(file, span) if number == 1]


def read_example(file: IO[bytes], where: str) -> dict[str, Values]:
    """The features by name. They read from `file` for as long as they are used."""
    features = {}
    try:
        for feature_map in _repeated(file, (0, file.seek(0, os.SEEK_END))):
            for entry in _repeated(file, feature_map):
                parts = dict(_fields(file, entry))
                lists = [each for each in _fields(file, parts.get(2, (0, 0))) if each[0] in (BYTES, FLOATS, INTEGERS)]
                kind, span = lists[-1] if lists else (BYTES, (0, 0))
                features[_read(file, parts.get(1, (0, 0))).decode()] = Values(file, kind, _repeated(file, span))
    except ValueError as error:
        raise EpisodeError(f"{where} is not a tf.train.Example: {error}") from error
    return features
