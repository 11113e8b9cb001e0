"""Reads a robot's joint positions from a recording's `state`, and gives them at any time."""

import re
from collections.abc import Mapping

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.robots.model import Joint, Robot
from motionshards.schema.arrays import Array

_BEYOND_LIMITS = 0.25
"""A position may lie outside its joint's limits by this share of their range, since zero points differ."""


class JointPath:
    """Joint positions over time, in radians and metres."""

    def __init__(self, time_s: Array, positions: Array) -> None:
        """From (T,) increasing times and (T,J) positions, which are NaN where unknown."""
        from scipy.interpolate import PchipInterpolator  # A build without a robot has no use for SciPy.

        self.rows = np.flatnonzero(np.diff(time_s, prepend=-np.inf) > 0)
        """Those that are used. A curve cannot pass through two rows that have the same time."""
        time_s, positions = time_s[self.rows], positions[self.rows]
        self.time_s, self.positions = time_s, positions
        self._unknown = ~np.isfinite(positions).all(axis=1)
        known = ~self._unknown
        self._curve = PchipInterpolator(time_s[known], positions[known])

    def at(self, time_s: Array) -> Array:
        """(N,J). Times beyond the recording's ends get the positions at those ends."""
        return self._curve(np.clip(time_s, self._curve.x[0], self._curve.x[-1]))

    def is_known(self, time_s: Array) -> Array:
        """(N,) whether the recording has positions on both sides of each time."""
        return np.interp(time_s, self.time_s, self._unknown) == 0


def _array(joint: Joint, state: Mapping[str, Array]) -> tuple[str, Array]:
    """A key also matches the end of a longer name, as `joint_position` does `observation.state.joint_position`."""
    for key in joint.keys:
        names = [key] if key in state else [name for name in state if re.search(rf"[./]{re.escape(key)}$", name)]
        if len(names) > 1:
            raise EpisodeError(f"{key} could be any of {', '.join(names)} in the recording's state")
        if names:
            return names[0], state[names[0]]
    present = ", ".join(state) or "nothing"
    raise EpisodeError(f"the recording's state has no {' or '.join(joint.keys)}; it has {present}")


def _positions(joint: Joint, state: Mapping[str, Array]) -> Array:
    from scipy.interpolate import make_interp_spline

    name, array = _array(joint, state)
    columns = np.asarray(array, float).reshape(len(array), -1)
    if joint.column >= columns.shape[1]:
        raise EpisodeError(f"{joint.name} is column {joint.column} of {name}, which has {columns.shape[1]} columns")
    recorded = columns[:, joint.column]
    known = np.isfinite(recorded)
    positions = np.full(len(recorded), np.nan)
    positions[known] = make_interp_spline(joint.recorded, joint.actual, k=1)(recorded[known])
    low, high = joint.limits
    slack = _BEYOND_LIMITS * (high - low)
    beyond = (positions < low - slack) | (positions > high + slack)
    if beyond.any():
        raise EpisodeError(
            f"column {joint.column} of {name} reaches {recorded[beyond][0]:.4g}, which is far outside the limits of "
            f"{joint.name}; it is in another unit, or belongs to another joint"
        )
    return positions


def joint_path(robot: Robot, state: Mapping[str, Array], time_s: Array) -> JointPath:
    """Raises EpisodeError if `state`, which has a row for each of the (T,) times, does not hold the robot's joints."""
    positions = np.column_stack([_positions(joint, state) for joint in robot.joints])
    if len(positions) != len(time_s):
        raise EpisodeError(f"the recording's state has {len(positions)} rows for {len(time_s)} frames")
    if np.isfinite(positions).all(axis=1).sum() < 2:
        raise EpisodeError("the recording's state has the robot's joints in fewer than two frames")
    return JointPath(time_s, positions)
