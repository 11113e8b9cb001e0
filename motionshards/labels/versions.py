"""Which version of an algorithm labels a sample."""

import functools
import hashlib
import inspect
from pathlib import Path
from typing import Any

from motionshards.labels.labeller import Labeller
from motionshards.models.table import plug_in_class
from motionshards.settings import Settings


@functools.cache
def plug_in_version(found: Any) -> str:
    """The class's own `version`, or else a hash of its source file. A class typed into a notebook has neither."""
    if hasattr(found, "version"):
        return str(found.version)
    try:
        return hashlib.sha256(Path(inspect.getfile(found)).read_bytes()).hexdigest()[:16]
    except (OSError, TypeError):
        return "unknown"


def version_of(row: Labeller, settings: Settings) -> str:
    """The labeller's version, followed by its model's if that is a plug-in."""
    plug_in = plug_in_class(row.model, settings) if row.model else None
    return f"{row.version}+{plug_in_version(plug_in)}" if plug_in else str(row.version)
