"""Episodes to clips."""

import collections
import dataclasses
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import apache_beam as beam

from motionshards.building.job import Job
from motionshards.building.running.decoding import decode_isolated
from motionshards.clip import Clip, Item
from motionshards.processes.isolation import ChildProcess
from motionshards.schema.episode import EpisodeRef

from .items import item_bytes

_EPISODES_AHEAD, _CLIPS_AHEAD, _BYTES_AHEAD = 16, 16, 256 * 2**20
"""How far the decoder may be ahead of a model that runs off the CPU."""


@dataclasses.dataclass
class Decode(beam.PTransform):
    """EpisodeRefs to items: a Clip for each sample still to make, a StagedSample for each made, or a Failure."""

    job: Job

    def expand(self, episodes: beam.PCollection[EpisodeRef]) -> beam.PCollection[Item]:
        count = _EPISODES_AHEAD if self.job.waits_for_models else 1
        batches = episodes | beam.BatchElements(min_batch_size=count, max_batch_size=count)
        return batches | beam.ParDo(_DecodeFn(self.job))


class _DecodeFn(beam.DoFn):
    def __init__(self, job: Job) -> None:
        self._job = job
        self._child = ChildProcess()

    def process(self, refs: Any) -> Iterator[Item]:
        items = (item for ref in refs for item in decode_isolated(self._job, ref, self._child))
        yield from _made_ahead(items) if self._job.waits_for_models else items

    def teardown(self) -> None:
        self._child.close()


def _made_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Keeps some clips in stock, so that the models have work while the passes look at the next episode."""
    thread, stock = ThreadPoolExecutor(1), 1
    coming = collections.deque([thread.submit(next, items, None)])
    try:
        while item := coming.popleft().result():
            if isinstance(item, Clip):
                stock = min(max(_BYTES_AHEAD // item_bytes(item), 1), _CLIPS_AHEAD)
            while len(coming) < stock:
                coming.append(thread.submit(next, items, None))
            yield item
    finally:
        thread.shutdown(wait=False, cancel_futures=True)
