"""Shares episodes out among the workers."""

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam

from motionshards.building.job import Job
from motionshards.building.planning.dealing import deal, in_order, ranges_for_cluster
from motionshards.building.running.decoding import run_passes_isolated
from motionshards.processes.isolation import ChildProcess
from motionshards.schema.episode import EpisodeRef

from .gather import Gather

Dealt = tuple[bytes, EpisodeRef]
"""An episode or a range of one, and the key of the worker that is to take it."""


@dataclasses.dataclass
class Deal(beam.PTransform):
    """EpisodeRefs to the same, redistributed, with a long episode cut into ranges.

    A cluster balances the keys of a GroupByKey by itself. Beam's local runner hands them to its workers in turn,
    so there each worker has one key, and the keys have episodes of equal total cost.

    The passes over an episode that is cut run here, once, so that all its ranges find their results saved.
    """

    job: Job

    def expand(self, episodes: beam.PCollection[EpisodeRef]) -> beam.PCollection[EpisodeRef]:
        job = self.job
        if job.local_folder is None:
            dealt = episodes | "Key" >> beam.FlatMap(_by_group, job.may_cut_episodes)
        else:
            dealt = (episodes,) | Gather(functools.partial(_by_worker, job))
        is_alone = job.local_folder is not None and (job.options.workers or 1) == 1
        if job.passes and job.may_cut_episodes and not is_alone:
            grouped = dealt | "KeyPasses" >> beam.ParDo(_KeyPassesFn(job)) | "GroupPasses" >> beam.GroupByKey()
            dealt = grouped | "Passes" >> beam.FlatMapTuple(functools.partial(_run_passes, job))
        grouped = dealt | "Type" >> beam.Map(lambda pair: pair).with_output_types(tuple[bytes, Any]) | beam.GroupByKey()
        return grouped | "Take" >> beam.FlatMapTuple(_take)


def _by_group(ref: Any, may_cut: bool) -> Iterator[Dealt]:
    for each in ranges_for_cluster(ref) if may_cut else [ref]:
        yield ascii((each.group or each.id, each.share)).encode(), each


def _by_worker(job: Job, refs: list[EpisodeRef]) -> Iterator[Dealt]:
    for worker, hand in enumerate(deal(refs, job.options.workers or 1, job.may_cut_episodes)):
        yield from ((b"%d" % worker, ref) for ref in hand)


def _is_first_range(ref: EpisodeRef) -> bool:
    return ref.share[0] == 0 and ref.share[1] > 1


class _KeyPassesFn(beam.DoFn):
    """One local worker often has the first range of every episode, so their passes go to the workers in turn."""

    def __init__(self, job: Job) -> None:
        self._job = job

    def start_bundle(self) -> None:
        self._workers = itertools.cycle(range(self._job.options.workers or 1))

    def process(self, dealt: Any) -> Iterator[tuple[bytes, Any]]:
        key, ref = dealt
        if self._job.local_folder is not None and _is_first_range(ref):
            key = b"%d" % next(self._workers)
        yield key, dealt


def _run_passes(job: Job, key: bytes, hand: Iterable[Dealt]) -> Iterator[Any]:
    with contextlib.closing(ChildProcess()) as child:
        for dealt in hand:
            if _is_first_range(dealt[1]):
                run_passes_isolated(job, dealt[1], child)
            yield dealt


def _take(key: bytes, refs: Iterable[EpisodeRef]) -> list[EpisodeRef]:
    return in_order(refs)
