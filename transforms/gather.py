"""Brings small records to one worker."""

import dataclasses
import pickle
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

_BATCH = 100


@dataclasses.dataclass
class Gather(beam.PTransform):
    """Takes a tuple of PCollections, and calls `use` once with a list of each, even if all are empty.

    Records cross the shuffle in small compressed batches: no element grows with the dataset, and the local
    runner, which holds several copies of a shuffle, needs a fraction of the memory.
    """

    use: Callable[..., Iterable[Any]]

    def expand(self, inputs: Any) -> beam.PCollection[Any]:
        always = inputs[0].pipeline | beam.Impulse()
        batches = tuple(
            each | f"Batch{number}" >> beam.ParDo(_BatchFn(number)) for number, each in enumerate([*inputs, always])
        )
        return batches | beam.Flatten() | beam.GroupByKey() | beam.FlatMap(_call, self.use, len(inputs))


@beam.typehints.with_output_types(tuple[int, tuple[int, bytes]])
class _BatchFn(beam.DoFn):
    """Records to compressed batches, all under one key, that carry the number of their input."""

    def __init__(self, number: int) -> None:
        self._number = number

    def start_bundle(self) -> None:
        self._batch: list[Any] = []

    def process(self, record: Any) -> Iterator[Any]:
        self._batch.append(record)
        if len(self._batch) == _BATCH:
            yield self._take()

    def finish_bundle(self) -> Iterator[Any]:
        if self._batch:
            yield GlobalWindows.windowed_value(self._take())

    def _take(self) -> tuple[int, tuple[int, bytes]]:
        batch, self._batch = self._batch, []
        return 0, (self._number, zlib.compress(pickle.dumps(batch), 1))


def _call(
    group: tuple[int, Iterable[tuple[int, bytes]]], use: Callable[..., Iterable[Any]], count: int
) -> Iterator[Any]:
    lists: list[list[Any]] = [[] for _ in range(count + 1)]
    for number, batch in group[1]:
        lists[number] += pickle.loads(zlib.decompress(batch))
    yield from use(*lists[:count])
