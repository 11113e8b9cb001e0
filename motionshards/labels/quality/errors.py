"""An error as it is drawn: point by point, in one frame."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from motionshards.schema.arrays import Array

Fields = Mapping[str, Any]
"""A decoded sample, or a clip's fields while it is built."""


@dataclasses.dataclass(frozen=True)
class FrameError:
    value: float
    """The frame's score."""
    found: Array
    """(N,2) pixels: where each point is."""
    sizes: Array
    """(N,) each point's error, in the score's unit."""
    expected: Array | None = None
    """(N,2) pixels: where each point should be, for an error that lies within the picture."""
