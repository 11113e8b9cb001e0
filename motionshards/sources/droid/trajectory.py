"""`trajectory.h5`: a row for each control step, with the stamp of the frame that each camera gave for it."""

from collections.abc import Iterable

import h5py
import numpy as np

from motionshards.errors import EpisodeError, EpisodeRejected
from motionshards.geometry.camera import rigid
from motionshards.schema.arrays import Array
from motionshards.sources.hdf5 import Hdf5

_CAPTURE = "observation/timestamp/cameras/{}_estimated_capture"
_RECEIVED = "observation/timestamp/cameras/{}_frame_received"
_STATE_READ = "observation/timestamp/robot_state/read_start"
_LATENCY_MS = 41
"""The recorder's estimate of a capture is the frame's own stamp less this."""
_CONTROL_HZ = 15
_MAX_REPEATS = 5
"""A stamp that stays the same for more rows than this is from a camera or a clock that has stopped."""


def poses_from_vectors(vectors: Array) -> Array:
    """(N,6) x, y, z and angles about the fixed x, y and z axes, to (N,4,4). Zero or NaN rows are unknown."""
    from scipy.spatial.transform import Rotation  # Every build imports every source, and this is slow to load.

    known = np.asarray(np.isfinite(vectors).all(axis=1) & vectors.any(axis=1))
    usable = np.where(known[:, None], vectors, 0).astype(float)
    poses = rigid(Rotation.from_euler("xyz", usable[:, 3:]).as_matrix(), usable[:, :3])
    poses[~known] = np.nan
    return poses


class Trajectory:
    def __init__(self, file: Hdf5, serial: str) -> None:
        """The camera `serial` says how many rows there must be."""
        self.file = file
        self.rows = len(file.array(_CAPTURE.format(serial), (None,)))
        if not self.rows:
            raise EpisodeError(f"{file.uri} has no steps")

    def start_ms(self, serials: Iterable[str]) -> float:
        """When the first of these cameras took its first frame. A broken one does not count."""
        names = [name for name in map(_CAPTURE.format, serials) if name in self.file]
        firsts = [float(stamp) for name in names for stamp in self.file.array(name).ravel()[:1]]
        return min((first for first in firsts if first > 0), default=0.0)

    def _stamps_ms(self, name: str, rows: int) -> Array:
        stamps = self.file.array(name, (self.rows,)).astype(float)[:rows]
        wrong = ~((stamps > 0) & np.isfinite(stamps) & (np.diff(stamps, prepend=0) >= 0))
        wrong[_MAX_REPEATS + 1 :] |= stamps[_MAX_REPEATS + 1 :] == stamps[: -_MAX_REPEATS - 1]
        if wrong.any():
            row = wrong.argmax()
            raise EpisodeError(f"{self.file.uri}: {name} must be increasing times, but row {row} is {stamps[row]:.0f}")
        return stamps

    def received_ms(self, serial: str) -> Array:
        """(rows,) the stamp that each row's frame has in the camera's recording, unchecked."""
        if (name := _RECEIVED.format(serial)) in self.file:
            return self.file.array(name, (self.rows,)).astype(float)
        return self.file.array(_CAPTURE.format(serial), (self.rows,)) + float(_LATENCY_MS)

    def time_s(self, serial: str, start_ms: float, rows: int) -> tuple[Array, Array]:
        """The first rows' times, which increase, and the rows whose time is estimated since they repeat a stamp."""
        time_s = (self._stamps_ms(_CAPTURE.format(serial), rows) - start_ms) / 1000
        repeated = np.diff(time_s, prepend=-np.inf) == 0
        if repeated.any():
            known = np.flatnonzero(~repeated)
            end_s = time_s[-1] + (rows - known[-1]) / _CONTROL_HZ
            time_s = np.interp(np.arange(rows), [*known, rows], [*time_s[known], end_s])
        return time_s, np.flatnonzero(repeated)

    def state_time_s(self, start_ms: float, rows: int) -> Array | None:
        """When the state of each of the first rows was read; None unless those times are there and increase."""
        if _STATE_READ not in self.file:
            return None
        stamps_ms = self.file.array(_STATE_READ).astype(float).ravel()[:rows]
        if len(stamps_ms) < rows or not (np.diff(stamps_ms, prepend=0) > 0).all():
            return None
        return (stamps_ms - start_ms) / 1000

    def poses(self, name: str) -> Array | None:
        """(rows,4,4) in the robot base's frame; None if no row is known."""
        if name not in self.file:
            return None
        poses = poses_from_vectors(self.file.array(name, (self.rows, 6)))
        return poses if np.isfinite(poses).any() else None

    def gripper_position(self) -> Array:
        """(rows,) from 0 (open) to 1 (closed); NaN if it was not recorded."""
        name = "observation/robot_state/gripper_position"
        values = self.file.array(name).astype(float).ravel() if name in self.file else np.empty(0)
        return values if len(values) == self.rows else np.full(self.rows, np.nan)

    def intrinsics(self, serial: str) -> Array | None:
        """(3,3) of the left eye, which only newer recorders write."""
        name = f"observation/camera_intrinsics/{serial}_left"
        if name not in self.file:
            return None
        matrix = self.file.array(name, (self.rows, 3, 3))[0]
        return matrix if matrix[0, 0] else None

    def columns(self, group: str) -> dict[str, Array]:
        """The numeric datasets directly in a group."""
        members = self.file.file.get(group)
        if not isinstance(members, h5py.Group):
            raise EpisodeError(f"{self.file.uri} has no group {group}")
        return {
            name: self.file.array(f"{group}/{name}", (self.rows, *member.shape[1:]))
            for name, member in members.items()
            if isinstance(member, h5py.Dataset)
            and member.dtype.kind in "biuf"
            # The recorder writes no targets while the controller is silent, and then they fit no rows.
            and (member.shape[:1] == (self.rows,) or not name.startswith("target_"))
        }

    def active_span(self, rows: range) -> range:
        """`rows` without the idle ones at both ends."""
        idle = self.file.array("observation/timestamp/skip_action", (self.rows,))[rows]
        if not len(active := np.flatnonzero(idle == 0)):
            raise EpisodeRejected("every step is idle (--droid-trim-idle)")
        return rows[active[0] : active[-1] + 1]
