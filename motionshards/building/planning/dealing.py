"""Divides episodes among workers. An episode's cost is the size of its files, since its length is not known yet."""

import dataclasses
import heapq
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

from motionshards.schema.episode import EpisodeRef
from motionshards.storage import uris

BYTES_WORTH_A_WORKER = 4_000_000
"""Less video than this is labelled in about the time that a worker takes to start."""
_CLUSTER_RANGE_BYTES = 500_000_000


def cost(source_bytes: int) -> int:
    return source_bytes + 1


def in_order(refs: Iterable[EpisodeRef]) -> list[EpisodeRef]:
    """By id, with the episodes of one file together."""
    return sorted(refs, key=lambda ref: (ref.group, uris.natural_order(ref.id), ref.share))


def _ranges(ref: EpisodeRef, count: int) -> list[EpisodeRef]:
    return [dataclasses.replace(ref, share=(share, count)) for share in range(count)]


def ranges_for_cluster(ref: EpisodeRef) -> list[EpisodeRef]:
    """Only a plain file is split, since the size of anything else says little of its length."""
    return _ranges(ref, math.ceil(cost(ref.source_bytes) / _CLUSTER_RANGE_BYTES)) if ref.is_one_file else [ref]


def _units(refs: Sequence[EpisodeRef], workers: int) -> Iterator[tuple[float, list[EpisodeRef]]]:
    """Runs of episodes that go to one worker, with their costs. None is larger than a worker's fair share."""
    fair = sum(cost(ref.source_bytes) for ref in refs) / workers
    for _, members in itertools.groupby(in_order(refs), key=lambda ref: ref.group or id(ref)):
        run: list[EpisodeRef] = []
        spent = 0
        for ref in members:
            own = cost(ref.source_bytes)
            if own > 1.2 * fair:
                yield from ((own / workers, [each]) for each in _ranges(ref, workers))
                continue
            if run and spent + own > fair / 2:
                yield spent, run
                run, spent = [], 0
            run.append(ref)
            spent += own
        if run:
            yield spent, run


def deal(refs: Sequence[EpisodeRef], workers: int) -> list[list[EpisodeRef]]:
    """A hand for each worker: the costliest unit that is left always goes to the worker that has least."""
    hands: list[list[EpisodeRef]] = [[] for _ in range(workers)]
    loads = [(0.0, worker) for worker in range(workers)]
    for spent, unit in sorted(_units(refs, workers), key=lambda each: -each[0]):
        load, worker = loads[0]
        hands[worker] += unit
        heapq.heapreplace(loads, (load + spent, worker))
    return hands
