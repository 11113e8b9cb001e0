"""Which steps of the graph ask the runner for a GPU."""

import dataclasses
from collections.abc import Sequence

import apache_beam as beam

SPLIT_EXPERIMENT = "shuffle_around_models"


@dataclasses.dataclass(frozen=True)
class Placement:
    accelerator: str | None = None
    """Beam's resource hint. None leaves GPUs to the cluster, where every worker has one or none does."""
    split: bool = False
    """Keeps decoding and encoding off the GPUs' machines, at the price of shuffling every clip twice."""

    def on_gpu(self, step: beam.PTransform) -> beam.PTransform:
        return step.with_resource_hints(accelerator=self.accelerator) if self.accelerator else step

    def place(self, steps: Sequence[tuple[beam.PTransform, bool]]) -> list[beam.PTransform]:
        """The steps to apply, from each step that handles pixels and whether it runs a model on a GPU."""
        plain = [step for step, _ in steps]
        models = [index for index, (_, needs_gpu) in enumerate(steps) if needs_gpu]
        if not self.split:
            # One hint for all, since a runner may fuse only the steps whose hints are equal.
            return [self.on_gpu(step) for step in plain]
        if not models:
            return plain
        first, last = models[0], models[-1] + 1
        return [
            *plain[:first],
            "ToGpus" >> beam.Reshuffle(),
            *map(self.on_gpu, plain[first:last]),
            "FromGpus" >> beam.Reshuffle(),
            *plain[last:],
        ]
