"""Topics of named numbers, such as joints and commands, at each frame's time."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from motionshards.schema.arrays import Array
from motionshards.sources.ros.clocks import Arrivals
from motionshards.sources.ros.series import Series, between, has_two_publishers, in_order, wraps
from motionshards.sources.ros.transforms import POSES, pose_row

JOINT_STATE = "sensor_msgs/msg/JointState"
_NOISE_SHARE = 0.02
"""Of the largest reading, or of 1, since joints may be in radians, degrees or an encoder's ticks."""

Row = tuple[Sequence[str], Sequence[float]]
"""Names, which may be missing, and values."""


def _twist(twist: Any) -> Row:
    names = [(part, axis) for part in ("linear", "angular") for axis in "xyz"]
    return [".".join(name) for name in names], [getattr(getattr(twist, part), axis) for part, axis in names]


def _goal(trajectory: Any) -> Row:
    return trajectory.joint_names, trajectory.points[-1].positions if trajectory.points else ()


ROWS: dict[str, Callable[[Any], Row]] = {
    JOINT_STATE: lambda message: (message.name, message.position.tolist()),
    "trajectory_msgs/msg/JointTrajectory": _goal,
    "geometry_msgs/msg/Twist": _twist,
    "geometry_msgs/msg/TwistStamped": lambda message: _twist(message.twist),
    **dict.fromkeys(POSES, lambda message: (("x", "y", "z", "qx", "qy", "qz", "qw"), pose_row(message))),
    **{f"std_msgs/msg/{kind}MultiArray": lambda message: ((), message.data) for kind in ("Float32", "Float64")},
    **{f"std_msgs/msg/{kind}": lambda message: ((), [message.data]) for kind in ("Float32", "Float64", "Bool")},
}
"""How each type of message gives its numbers."""


class Numbers:
    """One topic. An arm's driver and a gripper's often share one, each with its own joints, order and rate."""

    def __init__(self, type: str) -> None:
        self._type = type
        self._series: dict[tuple[str, ...], Series] = {}
        self.arrivals = Arrivals()
        self.is_stamped = True

    def add(self, stamp_ns: int, message: Any) -> None:
        given, values = ROWS[self._type](message)
        names = tuple(given) or tuple(map(str, range(len(values))))
        if len(values) and len(names) == len(values):
            if names not in self._series:
                self._series[names] = Series(len(values))
            self._series[names].add(stamp_ns, values)

    @property
    def names(self) -> list[str]:
        """In the order in which they first appear."""
        return list(dict.fromkeys(name for names in self._series for name in names))

    def _columns(self) -> Iterator[tuple[Array, Array]]:
        """Each name's stamps and values."""
        loaded = {names: series.load() for names, series in self._series.items()}
        for name in self.names:
            parts = [(stamps, rows[:, names.index(name)]) for names, (stamps, rows) in loaded.items() if name in names]
            stamps_ns, values = zip(*parts, strict=True)
            yield np.concatenate(stamps_ns), np.concatenate(values)

    @property
    def has_two_publishers(self) -> bool:
        if self._type != JOINT_STATE:
            return False
        largest = max(np.nanmax(np.abs(values), initial=1) for _, values in self._columns())
        noise = _NOISE_SHARE * largest
        return any(has_two_publishers(stamps_ns, values[:, None], noise) for stamps_ns, values in self._columns())

    def measured_at(self, frames_ns: Array) -> Array:
        """(T, names) float64; NaN where a value was not being reported. Only joints are interpolated."""
        columns = []
        for stamps_ns, values in self._columns():
            order = in_order(stamps_ns)
            before, after, share = between(stamps_ns[order], frames_ns)
            start, step = values[order[before]], values[order[after]] - values[order[before]]
            takes_nearer = wraps(step) | (self._type != JOINT_STATE)
            columns.append(start + step * np.where(takes_nearer, np.round(share), share))
        return np.column_stack(columns)

    def held_at(self, frames_ns: Array) -> Array:
        """(T, names) float64: the last command up to each frame, and NaN before the first."""
        columns = []
        for stamps_ns, values in self._columns():
            order = np.argsort(stamps_ns, kind="stable")
            columns.append(np.append(np.nan, values[order])[np.searchsorted(stamps_ns[order], frames_ns, "right")])
        return np.column_stack(columns)
