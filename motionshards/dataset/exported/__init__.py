"""Reads back the exports that the loaders can train on, and tells a folder's layout from its files."""

from motionshards import storage
from motionshards.dataset import layout
from motionshards.dataset.clips import Clips, open_built
from motionshards.dataset.exported.camera_tars import MANIFEST, open_camera_tars
from motionshards.dataset.exported.pointzero import open_pointzero
from motionshards.errors import DatasetError
from motionshards.storage import uris

_OPENERS = {layout.INDEX: open_built, "manifests/shards": open_pointzero, MANIFEST: open_camera_tars}
"""The first of these that exists decides."""


def open_clips(dataset: str, split: str | None) -> list[Clips]:
    """Every component, even one with no sample in `split`."""
    for name, opener in _OPENERS.items():
        if storage.exists(uris.join(dataset, name)):
            return list(opener(dataset, split))
    raise DatasetError(f"{dataset} has no {layout.INDEX}, and is neither a PointZero folder nor a camera-tars export")
