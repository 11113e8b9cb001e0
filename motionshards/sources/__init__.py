"""The table of sources. Each is a package here, whose module `source` defines SOURCE."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from motionshards.sources.base import Source

SOURCES = ("frames", "droid", "lerobot", "nuscenes", "egodex", "rlds", "ros", "video")
"""A folder that several recognise goes to the first."""
PLAIN_SOURCE = "video"
"""Its files may also lie among another source's, which then has them."""


def get_source(name: str) -> "Source":
    return importlib.import_module(f"{__name__}.{name}.source").SOURCE
