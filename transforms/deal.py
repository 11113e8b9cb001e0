"""Shares episodes out among the workers."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam

from motionshards.building.job import Job
from motionshards.building.planning.dealing import deal, in_order, ranges_for_cluster
from motionshards.schema.episode import EpisodeRef

from .gather import Gather


@dataclasses.dataclass
class Deal(beam.PTransform):
    """EpisodeRefs to the same, redistributed, with a long episode cut into ranges.

    A cluster balances the keys of a GroupByKey by itself. Beam's local runner hands them to its workers in turn,
    so there each worker has one key, and the keys have episodes of equal total cost.
    """

    job: Job

    def expand(self, episodes: beam.PCollection[EpisodeRef]) -> beam.PCollection[EpisodeRef]:
        if self.job.local_folder is None:
            keyed = episodes | "Key" >> beam.FlatMap(_by_group, self.job.may_cut_episodes)
        else:
            keyed = (episodes,) | Gather(functools.partial(_by_worker, self.job))
        grouped = keyed | "Type" >> beam.Map(lambda pair: pair).with_output_types(tuple[bytes, Any]) | beam.GroupByKey()
        return grouped | "Take" >> beam.FlatMapTuple(_take)


def _by_group(ref: Any, may_cut: bool) -> Iterator[tuple[bytes, EpisodeRef]]:
    for each in ranges_for_cluster(ref) if may_cut else [ref]:
        yield ascii((each.group or each.id, each.share)).encode(), each


def _by_worker(job: Job, refs: list[EpisodeRef]) -> Iterator[tuple[bytes, EpisodeRef]]:
    for worker, hand in enumerate(deal(refs, job.options.workers or 1, job.may_cut_episodes)):
        yield from ((b"%d" % worker, ref) for ref in hand)


def _take(key: bytes, refs: Iterable[EpisodeRef]) -> list[EpisodeRef]:
    return in_order(refs)
