"""Which steps of the graph ask the runner for a GPU."""

import dataclasses
from collections.abc import Sequence

import apache_beam as beam

from beam_pipeline.steps.label import Label

SPLIT_EXPERIMENT = "shuffle_around_models"


@dataclasses.dataclass(frozen=True)
class Placement:
    accelerator: str | None = None
    """Beam's resource hint. None leaves GPUs to the cluster, where every worker has one or none does."""
    split: bool = False
    """Keeps decoding and encoding off the GPUs' machines, at the price of shuffling every clip twice."""

    def on_gpu(self, step: beam.PTransform) -> beam.PTransform:
        return step.with_resource_hints(accelerator=self.accelerator) if self.accelerator else step

    def place(self, plain: Sequence[beam.PTransform], decodes_on_gpu: bool = False) -> list[beam.PTransform]:
        """The steps to apply, from those that handle pixels. A pass with a model puts decoding on the GPUs too."""
        models = [index for index, step in enumerate(plain) if isinstance(step, Label) and step.on_gpu]
        if decodes_on_gpu or not self.split:
            # One hint for all, since a runner may fuse only the steps whose hints are equal.
            return [self.on_gpu(step) for step in plain]
        if not models:
            return list(plain)
        first, last = models[0], models[-1] + 1
        return [
            *plain[:first],
            "ToGpus" >> beam.Reshuffle(),
            *map(self.on_gpu, plain[first:last]),
            "FromGpus" >> beam.Reshuffle(),
            *plain[last:],
        ]
