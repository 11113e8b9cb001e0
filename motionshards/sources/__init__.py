"""The table of sources. Each is a module of this package that defines SOURCE."""

import importlib.util
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from motionshards.sources.base import Source

_PLANNED = ("frames", "droid", "lerobot", "nuscenes", "egodex", "video")
SOURCES = tuple(name for name in _PLANNED if importlib.util.find_spec(f"{__name__}.{name}"))
"""A folder that several recognise goes to the first."""


def get_source(name: str) -> "Source":
    return importlib.import_module(f"{__name__}.{name}").SOURCE
