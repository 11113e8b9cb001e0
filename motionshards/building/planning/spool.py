"""A long list of small records, held compressed. A million episodes would take a gigabyte as objects.

Each pass unpickles every record, and that is several times slower for a dataclass with `slots`.
"""

import pickle
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
_BATCH = 256


class Spool(Sequence[T]):
    def __init__(self, records: Iterable[T] = ()) -> None:
        self._full: list[bytes] = []
        self._rest: list[T] = []
        self.extend(records)

    def append(self, record: T) -> None:
        self._rest.append(record)
        if len(self._rest) == _BATCH:
            self._full.append(zlib.compress(pickle.dumps(self._rest), 1))
            self._rest = []

    def extend(self, records: Iterable[T]) -> None:
        for record in records:
            self.append(record)

    def _batch(self, number: int) -> list[T]:
        return pickle.loads(zlib.decompress(self._full[number])) if number < len(self._full) else self._rest

    def __len__(self) -> int:
        return _BATCH * len(self._full) + len(self._rest)

    def __iter__(self) -> Iterator[T]:
        for number in range(len(self._full) + 1):
            yield from self._batch(number)

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice):
            return list(self)[position]
        number, place = divmod(range(len(self))[position], _BATCH)
        return self._batch(number)[place]
