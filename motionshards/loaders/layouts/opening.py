"""Tells a folder's layout from its files."""

from motionshards import storage, uris
from motionshards.errors import DatasetError
from motionshards.loaders.layouts.built import open_built
from motionshards.loaders.layouts.clips import Clips
from motionshards.loaders.layouts.pointzero import open_pointzero
from motionshards.shards import layout

# The first of these files or folders that exists decides. An unfinished build has `state` and manifests but
# no dataset.json, and must not pass for a PointZero folder.
_OPENERS = {
    layout.INDEX: open_built,
    "state": open_built,
    "manifests/shards": open_pointzero,
}


def open_clips(dataset: str, split: str | None) -> list[Clips]:
    """Every component, even one with no sample in `split`."""
    for name, opener in _OPENERS.items():
        if storage.exists(uris.join(dataset, name)):
            return list(opener(dataset, split))
    raise DatasetError(f"{dataset} has no {layout.INDEX}, and is neither a PointZero folder nor a camera-tars export")
