"""What the search for the agent and the objects is told about a stretch of frames, and what it finds there."""

import dataclasses
from collections.abc import Sequence

from motionshards.schema.arrays import Array

BEYOND_REACH, WITHIN_REACH, ON_BONE = range(3)


@dataclasses.dataclass(frozen=True)
class Seed:
    """An object that is known in one frame, from the user or from the stretch before."""

    id: int
    frame: int
    mask: Array


@dataclasses.dataclass(frozen=True)
class Told:
    mount: str | None = None
    reach: Array | None = None
    """(T,H,W) from keypoints or a robot's joints: BEYOND_REACH, WITHIN_REACH or ON_BONE."""
    grips: Array | None = None
    """(T,) bool: whether the gripper's signal has left the value at which the episode began."""
    ids: Array | None = None
    """(T,H,W): the objects' masks, if they are given."""
    seeds: Sequence[Seed] = ()
    seeks_objects: bool = True


@dataclasses.dataclass(frozen=True)
class Thing:
    masks: Array
    """(T,H,W) bool."""
    moving: Array
    """(T-1,) bool: whether it moves from each frame to the next."""
    id: int | None = None
    """None for one that is new."""
    is_sure: bool = True


@dataclasses.dataclass(frozen=True)
class Found:
    mount: str | None
    agent: Array
    """(T,H,W) bool."""
    things: list[Thing]
