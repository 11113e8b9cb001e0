"""Quality scores."""

import apache_beam as beam

from motionshards.labels.quality import add_quality
from motionshards.schema.clip import Item
from transforms.items import apply_step


class AddQuality(beam.PTransform):
    """Items to items: each clip gets scores for the labels that it has by now."""

    def expand(self, items: beam.PCollection[Item]) -> beam.PCollection[Item]:
        return items | beam.Map(_score)


def _score(item: Item) -> Item:
    return apply_step(item, "quality", add_quality)
