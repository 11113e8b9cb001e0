"""The positions in a JointState topic, at each frame's time."""

from typing import Any

import numpy as np

from motionshards.schema.arrays import Array
from motionshards.sources.ros.series import Series, between, in_order


class Joints:
    """One topic. An arm's driver and a gripper's often share one, each with its own joints, order and rate."""

    def __init__(self) -> None:
        self._series: dict[tuple[str, ...], Series] = {}

    def add(self, stamp_ns: int, message: Any) -> None:
        count = len(message.position)
        names = tuple(message.name) or tuple(map(str, range(count)))
        if count and len(names) == count:
            if names not in self._series:
                self._series[names] = Series(count)
            self._series[names].add(stamp_ns, message.position.tolist())

    @property
    def names(self) -> list[str]:
        """In the order in which they first appear."""
        return list(dict.fromkeys(name for names in self._series for name in names))

    def at(self, frames_ns: Array) -> Array:
        """(T, joints) float64; NaN where a joint was not being reported."""
        loaded = {names: series.load() for names, series in self._series.items()}
        columns = []
        for name in self.names:
            parts = [(stamps, rows[:, names.index(name)]) for names, (stamps, rows) in loaded.items() if name in names]
            stamps_ns, positions = map(np.concatenate, zip(*parts, strict=True))
            order = in_order(stamps_ns)
            before, after, share = between(stamps_ns[order], frames_ns)
            start, step = positions[order[before]], positions[order[after]] - positions[order[before]]
            # A wheel or wrist that passes from π to -π has not swung through 0, so the nearer reading is taken.
            wraps = np.abs(np.abs(step) - 2 * np.pi) < 1
            columns.append(start + step * np.where(wraps, np.round(share), share))
        return np.column_stack(columns)
