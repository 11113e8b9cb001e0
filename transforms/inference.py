"""The one RunInference handler that every model, the CPU ones too, goes through."""

import dataclasses
import resource
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import apache_beam as beam
import cv2

from motionshards.imports import hidden
from motionshards.models import Role, weights_sha256
from motionshards.models.choice import ModelChoice
from motionshards.schema.clip import Clip, Item
from motionshards.settings import Settings
from transforms.gpu_workers import SharedGpuModel
from transforms.items import METRICS, apply_step, item_bytes
from transforms.overlap import TrailByOne, in_background

# Beam's optional model manager imports torch, which costs every process seconds and half a gigabyte even
# for the CPU models. Beam imports it again if it is ever asked for.
with hidden("apache_beam.ml.inference.model_manager"):
    from apache_beam.ml.inference import base
base.resource = resource  # Beam imports it in the same attempt.

Label = Callable[[Clip, Any, Settings], Clip]
_LAUNCHER = uuid.uuid4().hex


def runs_on_gpu(role: Role, settings: Settings) -> bool:
    return settings.device != "cpu" and settings.is_learned(role)


class LabelHandler(base.ModelHandler[Item, Item, Any]):
    """A CPU model is loaded once in each process. A GPU model is loaded once on each GPU, and its results
    are pending until TrailByOne."""

    def __init__(self, role: Role, label: Label, settings: Settings) -> None:
        super().__init__()
        self.role, self.label, self.settings = role, label, settings
        self.on_gpu = runs_on_gpu(role, settings)
        self._choice = ModelChoice(role, settings, weights_sha256(role, settings))
        self._launcher = _LAUNCHER

    def load_model(self) -> Any:
        cv2.setNumThreads(1)  # Cores are shared out among processes, not threads.
        return SharedGpuModel(self._choice, self._launcher) if self.on_gpu else self._choice.load("cpu")

    def run_inference(self, batch: Sequence[Item], model: Any, inference_args: Any = None) -> list[Item]:
        def step(item: Item) -> Item:
            return apply_step(item, self.role, lambda clip: self.label(clip, model, self.settings))

        return [in_background(step, item) if self.on_gpu else step(item) for item in batch]

    def get_num_bytes(self, batch: Sequence[Item]) -> int:
        return sum(map(item_bytes, batch))

    def get_metrics_namespace(self) -> str:
        return f"{METRICS}.{self.role}"

    def should_skip_batching(self) -> bool:
        """A clip is a batch already, and Beam's batching would hold a second one in memory."""
        return True


@dataclasses.dataclass
class Infer(beam.PTransform):
    """Items to items: `label` is called with each clip and the model of `role`, loaded once per worker."""

    role: Role
    add_label: Label
    settings: Settings

    def expand(self, items: beam.PCollection[Item]) -> beam.PCollection[Item]:
        batches = items | "Batch" >> beam.Map(lambda item: [item]).with_output_types(list[Item])
        handler = LabelHandler(self.role, self.add_label, self.settings)
        labelled = batches | base.RunInference(handler).with_output_types(Item)
        return labelled | beam.ParDo(TrailByOne()).with_output_types(Item) if handler.on_gpu else labelled
