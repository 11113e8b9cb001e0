"""Divides episodes among workers. An episode's cost is the size of its files, since its length is not known yet."""

import dataclasses
import heapq
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

from motionshards.media.video import VIDEO_SUFFIXES
from motionshards.schema.episode import EpisodeRef
from motionshards.storage import uris

BYTES_WORTH_A_WORKER = 4_000_000
"""Less video than this is labelled in about the time that a worker takes to start."""
_CLUSTER_RANGE_BYTES = 500_000_000
_EVEN_ENOUGH = 1.1
"""The most that the busiest worker should get, as a multiple of a fair share."""


def cost(source_bytes: int) -> int:
    return source_bytes + 1


def in_order(refs: Iterable[EpisodeRef]) -> list[EpisodeRef]:
    """By id, with the episodes of one file together."""
    return sorted(refs, key=lambda ref: (ref.group, uris.natural_order(ref.id), ref.share))


def _ranges(ref: EpisodeRef, count: int) -> list[EpisodeRef]:
    return [dataclasses.replace(ref, share=(share, count)) for share in range(count)]


def is_first_range(ref: EpisodeRef) -> bool:
    return ref.share[0] == 0 and ref.share[1] > 1


def ranges_for_cluster(ref: EpisodeRef) -> list[EpisodeRef]:
    """Only a plain video is cut, since the size of anything else says little of its length."""
    is_video = ref.is_one_file and uris.suffix(ref.location) in VIDEO_SUFFIXES
    return _ranges(ref, math.ceil(cost(ref.source_bytes) / _CLUSTER_RANGE_BYTES)) if is_video else [ref]


def _units(refs: Sequence[EpisodeRef], workers: int, cuts: int) -> Iterator[tuple[float, list[EpisodeRef]]]:
    """Runs of episodes that go to one worker, with their costs.

    An episode that costs more than one part in `cuts` of a fair share is cut into ranges that do not. 0 cuts none.
    """
    total = sum(cost(ref.source_bytes) for ref in refs)
    for _, members in itertools.groupby(in_order(refs), key=lambda ref: ref.group or id(ref)):
        run: list[EpisodeRef] = []
        spent = 0
        for ref in members:
            own = cost(ref.source_bytes)
            if (count := math.ceil(own * workers * cuts / total)) > 1:
                yield from ((own / count, [each]) for each in _ranges(ref, count))
                continue
            if run and spent + own > total / workers / 2:
                yield spent, run
                run, spent = [], 0
            run.append(ref)
            spent += own
        if run:
            yield spent, run


def _hands(units: Iterable[tuple[float, list[EpisodeRef]]], workers: int) -> tuple[float, list[list[EpisodeRef]]]:
    """The greatest load, and the hands. The costliest unit that is left always goes to the worker that has least."""
    hands: list[list[EpisodeRef]] = [[] for _ in range(workers)]
    loads = [(0.0, worker) for worker in range(workers)]
    for spent, unit in sorted(units, key=lambda each: -each[0]):
        load, worker = loads[0]
        hands[worker] += unit
        heapq.heapreplace(loads, (load + spent, worker))
    return max(loads)[0], hands


def deal(refs: Sequence[EpisodeRef], workers: int, may_cut: bool = True) -> list[list[EpisodeRef]]:
    """A hand for each worker. Each range opens its episode anew, so episodes are cut no finer than balance needs."""
    fair, tried = sum(cost(ref.source_bytes) for ref in refs) / workers, []
    for cuts in (0, 1, 2, 4):
        load, hands = _hands(_units(refs, workers, cuts), workers)
        tried.append((load, hands))
        if not may_cut or load <= _EVEN_ENOUGH * fair:
            break
    return min(tried, key=lambda each: each[0])[1]
