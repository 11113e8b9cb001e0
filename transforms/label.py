"""Runs any labeller: through RunInference if it has a learned model, and otherwise as a DoFn."""

import dataclasses
from collections.abc import Iterator
from typing import Any, ClassVar

import apache_beam as beam
import cv2

from motionshards.clip import Clip, Item
from motionshards.labels.running import load
from motionshards.labels.table import labellers
from motionshards.models.table import takes_device
from motionshards.settings import Settings

from .items import label_item


@dataclasses.dataclass
class Label(beam.PTransform):
    """Items to items: the labeller of this name is applied to each clip whose plan asks for it."""

    name: str
    settings: Settings

    def default_label(self) -> str:
        return f"Label({self.name})"

    @property
    def infers(self) -> bool:
        row = labellers(self.settings)[self.name]
        return row.model is not None and not row.whole_episode and takes_device(row.model, self.settings)

    @property
    def on_gpu(self) -> bool:
        return self.infers and self.settings.device != "cpu"

    def expand(self, items: beam.PCollection[Item]) -> beam.PCollection[Item]:
        if not self.infers:
            return items | beam.ParDo(_LabelFn(self.name, self.settings))
        from .inference import Infer  # Beam's inference module imports torch.

        return items | Infer(self.name, self.settings)


class _LabelFn(beam.DoFn):
    def __init__(self, name: str, settings: Settings) -> None:
        self._name, self._settings = name, settings
        self._model: Any = None

    def setup(self) -> None:
        cv2.setNumThreads(1)  # Cores are shared out among processes, not threads.
        row = labellers(self._settings)[self._name]
        if not row.whole_episode:
            self._model = load(row, self._settings)

    def process(self, item: Item) -> Iterator[Item]:
        yield label_item(item, self._name, self._model, self._settings)


class _Add(beam.PTransform):
    """One labeller in a user's own pipeline, after the passes that come before it in the table."""

    labeller: ClassVar[str]

    def __init__(self, settings: Settings | None = None) -> None:
        super().__init__()
        self.settings = settings or Settings()

    def expand(self, items: beam.PCollection[Item]) -> beam.PCollection[Item]:
        items |= beam.Map(_without_provenance)
        for row in labellers(self.settings).values():
            if row.name == self.labeller:
                break
            if row.whole_episode:
                items |= Label(row.name, self.settings)
        return items | Label(self.labeller, self.settings)


def _without_provenance(item: Item) -> Item:
    """A step of the user's may have changed the clip, so --reuse must neither give it labels nor take them."""
    if isinstance(item, Clip):
        return dataclasses.replace(item, fingerprints={}, reused={})
    return item


class AddDepth(_Add):
    labeller = "depth"


class AddFlow(_Add):
    labeller = "flow"


class AddTracks(_Add):
    labeller = "tracks"


class AddSceneFlow(_Add):
    labeller = "scene_flow"


class AddQuality(_Add):
    labeller = "quality"
