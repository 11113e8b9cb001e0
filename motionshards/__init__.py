"""Recordings as WebDataset shards labelled with motion. Importing this loads neither Beam nor torch."""

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from motionshards.building.in_memory import label
    from motionshards.dataset.episodes import open_episodes
    from motionshards.dataset.reader import open_dataset
    from motionshards.dataset.web import as_webdataset

__all__ = ["as_webdataset", "label", "open_dataset", "open_episodes"]
__version__ = "0.3.0"
_MODULES = {
    "as_webdataset": "dataset.web",
    "label": "building.in_memory",
    "open_dataset": "dataset.reader",
    "open_episodes": "dataset.episodes",
}


def __getattr__(name: str) -> Any:
    # NumPy and OpenCV wait until they are needed, so that --help is quick.
    if name in _MODULES:
        return pkgutil.resolve_name(f"{__name__}.{_MODULES[name]}:{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
