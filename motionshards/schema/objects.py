"""The objects of a camera: what they are called, and how they were pointed out."""

import dataclasses
from collections.abc import Callable

from motionshards.schema.arrays import Array, Size

MAX_OBJECTS = 255
"""An id is one byte."""


@dataclasses.dataclass(frozen=True)
class Prompt:
    """Points out one object in one frame, by a box, by points on it, or by both."""

    id: int
    """The object's value in the masks, from 1 up."""
    frame: int
    points: Array
    """(P,2) pixels, x then y, that lie on the object. There may be none if there is a box."""
    box: Array | None = None
    """(4,) pixels: x0, y0, x1, y1."""


@dataclasses.dataclass(frozen=True)
class Objects:
    """What the user has said about a camera's objects. Frames and pixels are those of the opened camera."""

    names: tuple[str, ...] = ()
    """Id n is `names[n - 1]`."""
    prompts: tuple[Prompt, ...] = ()
    read_masks: Callable[[Array, Size], Array] | None = None
    """Gives the user's own masks, (T,H,W) uint8 ids, for some source frames at a size."""
    roles: tuple[str | None, ...] = ()
    """For each name, the role that the user has stated, as it is called in ROLES. It may be empty."""
