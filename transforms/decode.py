"""Episodes to clips."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from motionshards.building.job import Job
from motionshards.building.running.decoding import decode_isolated
from motionshards.clip import Item
from motionshards.processes.isolation import ChildProcess
from motionshards.schema.episode import EpisodeRef


@dataclasses.dataclass
class Decode(beam.PTransform):
    """EpisodeRefs to items: a Clip for each sample still to make, a StagedSample for each made, or a Failure."""

    job: Job

    def expand(self, episodes: beam.PCollection[EpisodeRef]) -> beam.PCollection[Item]:
        return episodes | beam.ParDo(_DecodeFn(self.job))


class _DecodeFn(beam.DoFn):
    def __init__(self, job: Job) -> None:
        self._job = job
        self._child = ChildProcess()

    def process(self, ref: Any) -> Iterator[Item]:
        yield from decode_isolated(self._job, ref, self._child)

    def teardown(self) -> None:
        self._child.close()
