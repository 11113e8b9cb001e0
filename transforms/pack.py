"""Writes the shards and manifests, then dataset.json, then clears the staged files."""

import dataclasses
import functools
from collections.abc import Iterator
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
        written = (
            (settled,)
            | "Plan" >> Gather(functools.partial(plan_shards, job))
            | "ShareShards" >> beam.Reshuffle()
            | "Write" >> beam.Map(lambda planned: write_shard(job, planned))
        )
        committed = (settled, tally, written) | "Commit" >> Gather(functools.partial(_commit, job))
        spent, report = committed | beam.Partition(lambda each, _: int(isinstance(each, BuildReport)), 2)
        _ = spent | "ShareStaged" >> beam.Reshuffle() | "Clear" >> beam.Map(Staging(job).remove)
        return report


def _commit(
    job: Job, episodes: list[Settled], tallies: list[Tally], written: list[WrittenShard]
) -> Iterator[BuildReport | str]:
    yield build_report(tallies[0], episodes)
    commit_round(job, episodes, written)
    yield from spent_staging(job, episodes)
