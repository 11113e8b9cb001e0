"""Brings small records to one worker."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import apache_beam as beam


@dataclasses.dataclass
class Gather(beam.PTransform):
    """Calls `use` once, with a list of each input's elements, even if all are empty. Emits what it yields.

    Each record crosses the shuffle by itself, so no element grows with the dataset.
    """

    use: Callable[..., Iterable[Any]]

    def expand(self, inputs: Any) -> beam.PCollection[Any]:
        always = inputs[0].pipeline | beam.Impulse()
        numbered = [
            each | f"Number{number}" >> beam.Map(_numbered, number) for number, each in enumerate([*inputs, always])
        ]
        return tuple(numbered) | beam.Flatten() | beam.GroupByKey() | beam.FlatMap(_call, self.use, len(inputs))


def _numbered(element: Any, number: int) -> tuple[int, tuple[int, Any]]:
    return 0, (number, element)


def _call(group: tuple[int, Iterable[tuple[int, Any]]], use: Callable[..., Iterable[Any]], count: int) -> Iterator[Any]:
    lists: list[list[Any]] = [[] for _ in range(count + 1)]
    for number, element in group[1]:
        lists[number].append(element)
    yield from use(*lists[:count])
