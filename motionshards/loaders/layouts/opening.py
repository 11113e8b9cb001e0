"""Tells a folder's layout from its files."""

from motionshards import storage
from motionshards.dataset import layout
from motionshards.errors import DatasetError
from motionshards.exports.camera_tars import MANIFEST
from motionshards.loaders.layouts.built import open_built
from motionshards.loaders.layouts.camera_tars import open_camera_tars
from motionshards.loaders.layouts.clips import Clips
from motionshards.loaders.layouts.pointzero import open_pointzero
from motionshards.storage import uris

_OPENERS = {layout.INDEX: open_built, "manifests/shards": open_pointzero, MANIFEST: open_camera_tars}
"""The first of these that exists decides."""


def open_clips(dataset: str, split: str | None) -> list[Clips]:
    """Every component, even one with no sample in `split`."""
    for name, opener in _OPENERS.items():
        if storage.exists(uris.join(dataset, name)):
            return list(opener(dataset, split))
    raise DatasetError(f"{dataset} has no {layout.INDEX}, and is neither a PointZero folder nor a camera-tars export")
