"""The RunInference handler that every learned model and model plug-in goes through."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import apache_beam as beam
import cv2
from apache_beam.ml.inference.base import ModelHandler, RunInference

from motionshards.clip import Item
from motionshards.labels.table import labellers
from motionshards.models.choice import ModelChoice
from motionshards.models.table import weights_sha256
from motionshards.settings import Settings

from .items import METRICS, item_bytes, label_item


class LabelHandler(ModelHandler[Item, Item, Any]):
    """Labels clips with the process's own copy of a model.

    Beam could share one copy among processes, but only through a port that any user of the machine can send code to.
    """

    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__()
        self._name, self._settings = name, settings
        self._role = str(labellers(settings)[name].model)
        self._choice = ModelChoice(self._role, settings, weights_sha256(self._role, settings))

    def load_model(self) -> Any:
        cv2.setNumThreads(1)  # Cores are shared out among processes, not threads.
        return self._choice.load()

    def run_inference(self, batch: Sequence[Item], model: Any, inference_args: Any = None) -> list[Item]:
        return [label_item(item, self._name, model, self._settings) for item in batch]

    def get_num_bytes(self, batch: Sequence[Item]) -> int:
        return sum(map(item_bytes, batch))

    def get_metrics_namespace(self) -> str:
        return f"{METRICS}.{self._role}"

    def should_skip_batching(self) -> bool:
        """A clip is a batch already, and Beam's batching would hold a second one in memory."""
        return True


@dataclasses.dataclass
class Infer(beam.PTransform):
    """Items to items, through the labeller of this name."""

    name: str
    settings: Settings

    def expand(self, items: beam.PCollection[Item]) -> beam.PCollection[Item]:
        batches = items | "Batch" >> beam.Map(lambda item: [item]).with_output_types(list[Item])
        return batches | RunInference(LabelHandler(self.name, self.settings)).with_output_types(Item)
