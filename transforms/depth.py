"""Depth from stereo or a plug-in, through RunInference."""

import dataclasses

import apache_beam as beam

from motionshards.labels.depth import add_depth
from motionshards.schema.clip import Item
from motionshards.settings import Settings
from transforms.inference import Infer


@dataclasses.dataclass
class AddDepth(beam.PTransform):
    """Items to items: each clip that can have depth gets `depth_m`, within the range asked for."""

    settings: Settings

    def expand(self, items: beam.PCollection[Item]) -> beam.PCollection[Item]:
        return items | Infer("depth", add_depth, self.settings)
