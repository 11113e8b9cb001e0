"""Shares episodes out among the workers."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam

from motionshards.building.job import Job
from motionshards.building.planning.dealing import in_order, ranges_for_cluster
from motionshards.building.running.decoding import run_passes_isolated
from motionshards.schema.episode import EpisodeRef

from .gather import Gather


@dataclasses.dataclass
class Deal(beam.PTransform):
    """EpisodeRefs to the same, under keys that a cluster balances, with a long episode cut into ranges.

    The passes over an episode that is cut run here, once, so that all its ranges find their results saved.
    """

    job: Job

    def expand(self, episodes: beam.PCollection[EpisodeRef]) -> beam.PCollection[EpisodeRef]:
        job = self.job
        if job.local_folder is not None:  # The launcher is the only worker.
            return (episodes,) | Gather(in_order)
        dealt = episodes | "Key" >> beam.FlatMap(_by_group, job.may_cut_episodes)
        if job.passes and job.may_cut_episodes:
            grouped = dealt | "GroupPasses" >> beam.GroupByKey()
            dealt = grouped | "Passes" >> beam.FlatMapTuple(functools.partial(_run_passes, job))
        grouped = dealt | "Type" >> beam.Map(lambda pair: pair).with_output_types(tuple[bytes, Any]) | beam.GroupByKey()
        return grouped | "Take" >> beam.FlatMapTuple(_take)


def _by_group(ref: Any, may_cut: bool) -> Iterator[tuple[bytes, Any]]:
    """Those with one key go to one worker."""
    for each in ranges_for_cluster(ref) if may_cut else [ref]:
        yield ascii((each.group or each.id, each.share)).encode(), each


def _run_passes(job: Job, key: bytes, refs: Iterable[EpisodeRef]) -> Iterator[Any]:
    hand = list(refs)
    run_passes_isolated(job, hand)
    yield from ((key, ref) for ref in hand)


def _take(key: bytes, refs: Iterable[EpisodeRef]) -> list[EpisodeRef]:
    return in_order(refs)
