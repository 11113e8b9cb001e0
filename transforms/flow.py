"""Optical flow, through RunInference."""

import dataclasses

import apache_beam as beam

from motionshards.labels.flow import add_flow
from motionshards.schema.clip import Item
from motionshards.settings import Settings
from transforms.inference import Infer


@dataclasses.dataclass
class AddFlow(beam.PTransform):
    """Items to items: each clip that needs it gets `flow`."""

    settings: Settings

    def expand(self, items: beam.PCollection[Item]) -> beam.PCollection[Item]:
        return items | Infer("flow", add_flow, self.settings)
