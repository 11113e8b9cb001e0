"""Groups the small records by episode."""

from collections.abc import Iterable

import apache_beam as beam

from motionshards.building.committing.settling import Settled, settle
from motionshards.clip import Item

from .items import METRICS


class Settle(beam.PTransform):
    """Staged items to one Settled for each episode: written whole, rejected or failed."""

    def expand(self, items: beam.PCollection[Item]) -> beam.PCollection[Settled]:
        return items | beam.Map(_by_episode) | beam.GroupByKey() | beam.Map(_settle)


def _by_episode(item: Item) -> tuple[bytes, Item]:
    return ascii(item.episode.id).encode(), item  # A file's name need not be valid UTF-8.


def _settle(group: tuple[bytes, Iterable[Item]]) -> Settled:
    settled = settle(group[1])
    beam.metrics.Metrics.counter(METRICS, f"episodes_{settled.outcome.kind}").inc()
    return settled
