"""Which item of one stream goes with each item of another. Times increase, and may be in any one unit."""

import numpy as np

from motionshards.schema.arrays import Array

SAME_FRAME = 0.5
"""Within this share of a step, two streams show the same moment."""
SAME_SHUTTER = 0.25
"""The share for times that should be equal, such as those of the two eyes of a stereo pair."""


def usual_step(times: Array) -> float:
    return float(np.median(np.diff(times))) if len(times) > 1 else np.inf


def overlap(one: Array, other: Array) -> bool:
    return bool(one[0] <= other[-1] and other[0] <= one[-1])


def nearest(times: Array, wanted: Array) -> Array:
    """For each of `wanted`, the index of the nearest of `times`."""
    return np.searchsorted(times[:-1] + np.diff(times) / 2, wanted)


def partners(own: Array, other: Array, share: float = SAME_FRAME, *, step: float | None = None) -> Array:
    """For each of `own`, the index of the item of `other` that was taken with it, or -1. None is used twice.

    The two must lie within `share` of a step. That is the faster stream's step unless one is given, so that a lost
    item's neighbour never stands in for it.
    """
    step = step or min(usual_step(own), usual_step(other))
    found = nearest(other, own)
    is_mutual = nearest(own, other[found]) == np.arange(len(own))
    return np.where(is_mutual & (np.abs(other[found] - own) <= share * step), found, -1)
