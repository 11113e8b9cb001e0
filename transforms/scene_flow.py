"""Scene flow and 3D tracks, on the CPU."""

import dataclasses

import apache_beam as beam

from motionshards.labels.scene_flow import add_scene_flow
from motionshards.schema.clip import Item
from motionshards.settings import Settings
from transforms.items import apply_step


@dataclasses.dataclass
class AddSceneFlow(beam.PTransform):
    """Items to items: each clip with depth and intrinsics gets `scene_flow` and `tracks_3d`."""

    settings: Settings

    def expand(self, items: beam.PCollection[Item]) -> beam.PCollection[Item]:
        return items | beam.Map(_lift, self.settings)


def _lift(item: Item, settings: Settings) -> Item:
    return apply_step(item, "scene_flow", lambda clip: add_scene_flow(clip, settings))
