"""Writes the shards and manifests, then dataset.json, then clears the staged files."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import apache_beam as beam

from motionshards.building.committing.build_report import BuildReport, build_report
from motionshards.building.committing.commit import commit_round, spent_staging
from motionshards.building.committing.packing import WrittenShard, plan_shards, write_shard
from motionshards.building.committing.settling import Settled
from motionshards.building.job import Job
from motionshards.building.planning.episodes import Tally
from motionshards.building.running.staging import Staging

from .gather import Gather


@dataclasses.dataclass
class Pack(beam.PTransform):
    """Settled episodes and Discover's tally to one BuildReport. A --part job only reports."""

    job: Job

    def expand(self, inputs: Any) -> beam.PCollection[BuildReport]:
        job, (settled, tally) = self.job, inputs
        if job.options.part:
            return (settled, tally) | Gather(lambda episodes, tallies: [build_report(tallies[0], episodes)])
        planned = (settled,) | "Plan" >> Gather(functools.partial(plan_shards, job))
        written = planned | "Write" >> _SharedOut(functools.partial(write_shard, job), job)
        committed = (settled, tally, written) | "Commit" >> Gather(functools.partial(_commit, job))
        spent, report = committed | beam.Partition(lambda each, _: int(isinstance(each, BuildReport)), 2)
        _ = spent | "Clear" >> _SharedOut(Staging(job).remove, job)
        return report


@dataclasses.dataclass
class _SharedOut(beam.PTransform):
    """As Map, on all the workers of a cluster. A local build packs in the launcher, on a thread for each worker."""

    function: Callable[[Any], Any]
    job: Job

    def expand(self, elements: beam.PCollection[Any]) -> beam.PCollection[Any]:
        if self.job.local_folder is None:
            return elements | beam.Reshuffle() | "Each" >> beam.Map(self.function)
        return (elements,) | Gather(functools.partial(_on_threads, self.function, self.job.options.workers))


def _on_threads(function: Callable[[Any], Any], threads: int | None, elements: list[Any]) -> list[Any]:
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, elements))


def _commit(
    job: Job, episodes: list[Settled], tallies: list[Tally], written: list[WrittenShard]
) -> Iterator[BuildReport | str]:
    yield build_report(tallies[0], episodes)
    commit_round(job, episodes, written)
    yield from spent_staging(job, episodes)
