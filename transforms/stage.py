"""Encodes and stores each sample, so that only small records go on."""

import dataclasses
from collections.abc import Iterator

import apache_beam as beam

from motionshards.building.job import Job
from motionshards.building.running.faults import as_failure
from motionshards.building.running.progress_log import log_progress
from motionshards.building.running.staging import Staging
from motionshards.clip import Clip, Failure, Item, StagedSample

from .items import METRICS


@dataclasses.dataclass
class Stage(beam.PTransform):
    """Items to items without pixels: each Clip becomes a StagedSample."""

    job: Job

    def expand(self, items: beam.PCollection[Item]) -> beam.PCollection[Item]:
        return items | beam.ParDo(_StageFn(self.job))


class _StageFn(beam.DoFn):
    """Markers are written here, not after the shuffle, so that they survive a build killed midway.

    If a runner spreads an episode's clips over workers it gets no marker, and resumes sample by sample.
    """

    def __init__(self, job: Job) -> None:
        self._job, self._staging = job, Staging(job)

    def start_bundle(self) -> None:
        self._unfinished: dict[str, dict[str, StagedSample]] = {}

    def process(self, item: Item) -> Iterator[Item]:
        tag = item.episode
        if isinstance(item, Clip):
            try:
                item = self._staging.stage(item)
            except Exception as error:
                item = as_failure(tag, "encode", error)
        if isinstance(item, Failure) and item.kind == "rejected":
            self._staging.write_marker(tag, [item])
        if isinstance(item, StagedSample):
            _count(item)
            samples = self._unfinished.setdefault(tag.id, {})
            samples[item.key] = item
            if len(samples) == tag.samples:
                self._staging.write_marker(tag, list(self._unfinished.pop(tag.id).values()))
        log_progress(self._job, item)
        yield item


def _count(sample: StagedSample) -> None:
    metrics = beam.metrics.Metrics
    metrics.counter(METRICS, "samples_reused" if sample.reused else "samples_computed").inc()
    if not sample.reused:
        metrics.counter(METRICS, "frames").inc(sample.frames)
        metrics.counter(METRICS, "bytes_staged").inc(sample.bytes)
        for stage, seconds in sample.seconds.items():
            metrics.distribution(METRICS, f"{stage}_ms").update(round(seconds * 1000))
