"""Where a point is, and how the picture around it has turned and stretched since its query."""

from typing import NamedTuple

import numpy as np

from motionshards.models.tracking.compiled import inner
from motionshards.schema.arrays import Array


class Pose(NamedTuple):
    xy: complex
    across: complex
    """What a step of one pixel to the right, in the query's frame, has become."""
    down: complex


def as_complex(xy: Array) -> Array:
    """Pixels (..., 2) as (...) complex64, without a copy where none is needed."""
    return np.require(xy, np.float32, ["C", "W"]).view(np.complex64)[..., 0]


def as_pairs(xy: Array) -> Array:
    """The inverse of `as_complex`."""
    return np.stack([xy.real, xy.imag], axis=-1).astype(np.float32)


@inner
def moved_to(pose: Pose, xy: complex) -> Pose:
    return Pose(xy, pose.across, pose.down)


@inner
def squared(vector: complex) -> float:
    return vector.real * vector.real + vector.imag * vector.imag


@inner
def norm(vector: complex) -> float:
    """As `abs`, and several times as fast."""
    return np.sqrt(squared(vector))


@inner
def clamped(vector: complex, low: complex, high: complex) -> complex:
    return complex(min(max(vector.real, low.real), high.real), min(max(vector.imag, low.imag), high.imag))
