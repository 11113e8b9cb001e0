"""How items travel between fused steps, and how a step treats one."""

import dataclasses
import pickle
import time
from typing import Any

import apache_beam as beam

from motionshards.building.running.faults import as_failure
from motionshards.clip import Clip, Item
from motionshards.labels.running import apply_labeller
from motionshards.labels.table import labellers
from motionshards.settings import Settings

METRICS = "motionshards"


class ItemCoder(beam.coders.Coder):
    """Beam samples element sizes on fused edges too, by encoding them unless the coder can estimate."""

    def encode(self, item: Item) -> bytes:
        return pickle.dumps(item, pickle.HIGHEST_PROTOCOL)

    def decode(self, data: bytes) -> Item:
        return pickle.loads(data)

    def estimate_size(self, item: Item) -> int:
        return item_bytes(item)

    def to_type_hint(self) -> type[Item]:
        return Item


beam.coders.registry.register_coder(Item, ItemCoder)


def item_bytes(item: Item) -> int:
    """Roughly: the large arrays, and a little for the rest."""
    if not isinstance(item, Clip):
        return 1000
    arrays = [item.label_rgb, item.right, item.depth_m, *item.fields.values()]
    flow = [item.flow.forward, item.flow.backward] if item.flow else []
    return 1000 + sum(getattr(array, "nbytes", 0) for array in arrays + flow)


def label_item(item: Item, name: str, model: Any, settings: Settings) -> Item:
    """Applies and times a labeller on a clip; an error fails its episode. Other items pass."""
    if not isinstance(item, Clip):
        return item
    row, started = labellers(settings)[name], time.perf_counter()
    try:
        clip = apply_labeller(row, item, model, settings)
    except Exception as error:
        return as_failure(item.episode, row.stage, error)
    if clip is item:
        return item
    spent = clip.seconds.get(row.stage, 0) + time.perf_counter() - started
    return dataclasses.replace(clip, seconds={**clip.seconds, row.stage: spent})
