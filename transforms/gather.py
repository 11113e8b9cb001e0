"""Brings small records to one worker."""

import dataclasses
import pickle
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import apache_beam as beam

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
            each
            | f"Batch{number}" >> beam.BatchElements(min_batch_size=_BATCH, max_batch_size=_BATCH)
            | f"Compress{number}" >> beam.Map(_compressed, number)
            for number, each in enumerate([*inputs, always])
        )
        return batches | beam.Flatten() | beam.GroupByKey() | beam.FlatMap(_call, self.use, len(inputs))


def _compressed(batch: Any, number: int) -> tuple[int, tuple[int, bytes]]:
    """All batches have one key, and each carries the number of its input."""
    return 0, (number, zlib.compress(pickle.dumps(batch), 1))


def _call(group: Any, use: Callable[..., Iterable[Any]], count: int) -> Iterator[Any]:
    lists: list[list[Any]] = [[] for _ in range(count + 1)]
    for number, batch in group[1]:
        lists[number] += pickle.loads(zlib.decompress(batch))
    yield from use(*lists[:count])
