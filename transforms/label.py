"""Runs any labeller: through RunInference if it has a learned model, and otherwise as a DoFn."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import apache_beam as beam
import cv2

from motionshards.labels.running import load
from motionshards.labels.table import labellers
from motionshards.models import is_learned
from motionshards.schema.clip import Item
from motionshards.settings import Settings
from transforms.items import label_item


@dataclasses.dataclass
class Label(beam.PTransform):
    """Items to items: the labeller of this name is applied to each clip whose plan asks for it."""

    name: str
    settings: Settings = dataclasses.field(default_factory=Settings)

    def default_label(self) -> str:
        return f"Label({self.name})"

    @property
    def is_learned(self) -> bool:
        role = labellers(self.settings)[self.name].model
        return role is not None and is_learned(role, self.settings)

    @property
    def on_gpu(self) -> bool:
        return self.is_learned and self.settings.device != "cpu"

    def expand(self, items: beam.PCollection[Item]) -> beam.PCollection[Item]:
        if not self.is_learned:
            return items | beam.ParDo(_LabelFn(self.name, self.settings))
        from transforms.inference import Infer  # Beam's inference module imports torch.

        return items | Infer(self.name, self.settings)


class _LabelFn(beam.DoFn):
    def __init__(self, name: str, settings: Settings) -> None:
        self._name, self._settings = name, settings
        self._model: Any = None

    def setup(self) -> None:
        cv2.setNumThreads(1)  # Cores are shared out among processes, not threads.
        self._model = load(labellers(self._settings)[self._name], self._settings)

    def process(self, item: Item) -> Iterator[Item]:
        yield label_item(item, self._name, self._model, self._settings)


AddDepth = functools.partial(Label, "depth")
AddFlow = functools.partial(Label, "flow")
AddTracks = functools.partial(Label, "tracks")
AddSceneFlow = functools.partial(Label, "scene_flow")
AddQuality = functools.partial(Label, "quality")
