"""Shares episodes out among the workers."""

import dataclasses
import functools
import os
from collections.abc import Iterator

import apache_beam as beam

from motionshards.building.job import Job
from motionshards.building.queue import fill_queue, take_from_queue
from motionshards.schema.episode import EpisodeRef
from transforms.gather import Gather


@dataclasses.dataclass
class Deal(beam.PTransform):
    """EpisodeRefs to the same, redistributed.

    A cluster balances its own work. Beam's local runner splits it once, blind to cost, so there each worker
    gets one ticket and draws from a shared queue, costliest episode first.
    """

    job: Job

    def expand(self, episodes: beam.PCollection[EpisodeRef]) -> beam.PCollection[EpisodeRef]:
        if self.job.local_folder is None:
            return episodes | beam.Reshuffle()
        queue = os.path.join(self.job.local_folder, "queue")
        return (
            (episodes,)
            | Gather(functools.partial(_tickets, queue, self.job.options.workers or 1))
            | "Key" >> beam.Map(lambda worker: (worker, 0)).with_output_types(tuple[int, int])
            | beam.GroupByKey()
            | "Draw" >> beam.FlatMapTuple(lambda worker, _: take_from_queue(queue, worker))
        )


def _tickets(queue: str, workers: int, episodes: list[EpisodeRef]) -> Iterator[int]:
    fill_queue(queue, episodes)
    yield from range(workers)
