"""Checks that frame i of each recording belongs to row i of the trajectory."""

from collections.abc import Mapping

import numpy as np

from motionshards.schema.arrays import Array
from motionshards.schema.errors import EpisodeError

MAX_TRIM_FRAMES = 5
MAX_DRIFT_MS = 30
"""Just under half a control step."""


def common_length(lengths: Mapping[str, int]) -> int:
    """The frames that all these files have. Recordings are usually one short of the trajectory."""
    shortest, longest = min(lengths, key=lengths.__getitem__), max(lengths, key=lengths.__getitem__)
    if lengths[longest] - lengths[shortest] > MAX_TRIM_FRAMES:
        raise EpisodeError(
            f"{shortest} has {lengths[shortest]} frames but {longest} has {lengths[longest]}: "
            f"more than {MAX_TRIM_FRAMES} apart, so they cannot be matched"
        )
    return lengths[shortest]


def check_in_step(uri: str, stamps_ms: Array, capture_ms: Array) -> None:
    """Holds a recording's own stamps against the trajectory's, which may be a fixed latency apart."""
    count = min(len(stamps_ms), len(capture_ms))
    offset_ms = stamps_ms[:count] - capture_ms[:count]
    if len(late := np.flatnonzero(~(np.abs(offset_ms - offset_ms[:1]) <= MAX_DRIFT_MS))):
        raise EpisodeError(
            f"{uri}: frame {late[0]} is {offset_ms[late[0]] - offset_ms[0]:.0f} ms from its row in the "
            "trajectory, so a frame was lost or repeated"
        )
