"""Inputs to the episodes that are still to do."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam

from motionshards.building.committing.commit import commit_moves
from motionshards.building.job import Job
from motionshards.building.messages import write_messages
from motionshards.building.planning.episodes import Plan, Tally, plan_episodes
from motionshards.building.planning.inputs import resolve_inputs
from motionshards.building.planning.search import Finder, Found
from motionshards.schema.episode import EpisodeRef

from .gather import Gather
from .items import METRICS


@dataclasses.dataclass
class Discover(beam.PTransform):
    """Takes inputs as the command line does, or what a Finder has made of them, and searches on the workers.

    Gives the EpisodeRefs to build, and the one Tally that Pack needs. A launcher that has planned the build
    already gives its Plan as the one input.
    """

    job: Job

    def expand(self, inputs: beam.PCollection[str | Found | Plan]) -> Any:
        found = inputs | beam.Reshuffle() | "Search" >> beam.FlatMap(_search, self.job)
        planned = (found,) | "Plan" >> Gather(functools.partial(_plan, self.job))
        episodes, tally = planned | beam.Partition(lambda each, _: int(isinstance(each, Tally)), 2)
        return episodes, tally


def _search(seed: Any, job: Job) -> Iterable[Any]:
    if isinstance(seed, EpisodeRef | Plan):
        return [seed]
    inputs = resolve_inputs([seed], job.output, job.options.root) if isinstance(seed, str) else [[seed]]
    return Finder(job.settings).expand(job.source, [search for searches in inputs for search in searches])


def _plan(job: Job, found: list[Any]) -> Iterator[EpisodeRef | Tally]:
    plan = found[0] if found and isinstance(found[0], Plan) else plan_episodes(job, found)
    commit_moves(job, plan.moved)
    if job.later_rounds:
        plan, *later = plan.rounds()
        write_messages(job.later_rounds, later)
    beam.metrics.Metrics.counter(METRICS, "episodes_to_do").inc(plan.tally.to_do)
    beam.metrics.Metrics.counter(METRICS, "episodes_finished_before").inc(plan.tally.finished)
    yield from plan.to_do
    yield plan.tally
