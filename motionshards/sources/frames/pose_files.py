"""Poses in the layouts and conventions that other programs write."""

import dataclasses
import re

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.camera import is_rigid, rigid
from motionshards.geometry.trajectories import from_quaternions
from motionshards.media.arrays import open_npy
from motionshards.media.tables import read_table
from motionshards.schema.arrays import Array
from motionshards.sources.frames.description import Calibration
from motionshards.sources.frames.pose_columns import pose_columns
from motionshards.storage import uris

AXES = {
    "opencv": np.eye(3),
    "opengl": np.diag([1.0, -1, -1]),
    "ros": np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]]),
    "unity": np.diag([1.0, -1, 1]),
}
"""The columns are OpenCV's right, down and forward, in each convention's camera axes."""


@dataclasses.dataclass(frozen=True)
class Convention:
    axes: str = "opencv"
    is_inverse: bool = False
    """Whether the poses take the world to the camera."""
    scale_m: float = 1
    quaternion_order: str = "xyzw"

    @classmethod
    def stated_in(cls, given: Calibration, quaternion_order: str = "xyzw") -> "Convention":
        is_inverse = (given.pose_key == "world_to_cam") != bool(given.pose_inverted)
        return cls(given.pose_axes or "opencv", is_inverse, given.pose_scale_m or 1, quaternion_order)


@dataclasses.dataclass(frozen=True)
class WrittenPoses:
    """Poses as a user's files hold them."""

    values: Array
    """(N,4,4), or (N,7) of a position and a quaternion. NaN where unknown."""
    convention: Convention
    stamps: Array | None = None
    """(N,), times in any unit, or the frames' numbers."""
    files: tuple[str, ...] = ()

    def cam_to_world(self, convention: Convention | None = None) -> Array:
        """(N,4,4) in metres and OpenCV axes, if they were written in `convention`, or else in the stated one."""
        convention, known = convention or self.convention, np.isfinite(self.values).reshape(len(self.values), -1).all(1)
        poses = self.values[known]
        if poses.ndim == 2:
            quaternions = np.roll(poses[:, 3:], -1, axis=1) if convention.quaternion_order == "wxyz" else poses[:, 3:]
            poses = from_quaternions(poses[:, :3], quaternions)
        poses = np.linalg.inv(poses) if convention.is_inverse else poses
        poses[:, :3, 3] *= convention.scale_m
        axes = rigid(AXES[convention.axes], np.zeros(3))
        whole = np.full((len(self.values), 4, 4), np.nan)
        # A left-handed world is mirrored in y, as its camera is.
        whole[known] = axes @ poses @ axes if np.linalg.det(axes) < 0 else poses @ axes
        return whole


def _matrices(values: Array) -> Array:
    """(N,4,4) from (N,3,4) or (N,4,4), of which the second may be stored by columns."""
    if values.shape[1] == 3:
        return rigid(values[:, :, :3], values[:, :, 3])
    known = values[np.isfinite(values).all(axis=(1, 2))]
    is_by_columns = np.abs(known[:, 3, :3]).max(initial=0) > 1e-3 and np.abs(known[:, :3, 3]).max() < 1e-9
    return values.swapaxes(1, 2) if is_by_columns else values


def _laid_out(values: Array, uri: str) -> tuple[Array, Array | None]:
    """The poses in one file's array, and their stamps."""
    values = np.atleast_2d(values).astype(float)
    width = values.shape[-1]
    if values.ndim == 3 and values.shape[1:] in ((3, 4), (4, 4)):
        return _matrices(values), None
    if values.ndim == 2 and width == 4:
        corners = values[3::4, 3]
        is_square = len(values) == 4 or (
            len(values) % 4 == 0 and (np.abs(corners[np.isfinite(corners)] - 1) < 1e-3).all()
        )
        if is_square or len(values) % 3 == 0:
            return _matrices(values.reshape(-1, 4 if is_square else 3, 4)), None
    if values.ndim == 2 and width in (7, 8, 12, 13, 16, 17):
        stamps, values = (values[:, 0], values[:, 1:]) if width in (8, 13, 17) else (None, values)
        return values if width < 12 else _matrices(values.reshape(len(values), -1, 4)), stamps
    raise EpisodeError(
        f"{uri} has shape {values.shape}; a pose is a 4x4 or 3x4 matrix, a row of its 16 or 12 numbers, or a row of "
        "x, y, z and a quaternion"
    )


def _read(uri: str) -> tuple[Array, Array | None, str]:
    """The poses, their stamps, and the order of a quaternion's parts, if a heading gives it."""
    if uris.suffix(uri) == ".npy":
        return *_laid_out(open_npy(uri).whole(), uri), ""
    table = read_table(uri)
    if (columns := pose_columns(table.heading)) is None:
        is_w_first = len(table.heading) in (7, 8) and re.search(r"w\b", table.heading[-4])
        return *_laid_out(table.numbers(), uri), "wxyz" if is_w_first else ""
    stamps = None if columns.stamp is None else np.array(table.column(columns.stamp), float)
    return np.array([table.column(index) for index in columns.values], float).T, stamps, columns.quaternion_order


def _check_position_is_first(values: Array, where: str, name: str) -> None:
    """Near the origin, the last four numbers of a row that starts with its quaternion are close to one too."""
    known = values[np.isfinite(values).all(axis=1) & values.any(axis=1)]
    first, last = (np.abs(np.linalg.norm(part, axis=1) - 1).max(initial=0) for part in (known[:, :4], known[:, 3:]))
    if first < min(1e-3, last / 10) and last > 1e-5 and np.ptp(known[:, :4], axis=0).any():
        raise EpisodeError(
            f"{where}: the rows of {name} seem to start with the quaternion; give the table a heading that names its "
            'columns, such as "qw qx qy qz x y z"'
        )


def _without_lost(values: Array, where: str, name: str) -> Array:
    """A pose with a NaN or an infinity, or of zeros only, is one that the tracker lost. Any other must be rigid."""
    flat = values.reshape(len(values), -1)
    known = np.isfinite(flat).all(axis=1) & flat[:, :12].any(axis=1)
    is_good = is_rigid(values) if values.ndim == 3 else np.abs(np.linalg.norm(values[:, 3:], axis=1) - 1) < 0.02
    if len(bad := np.flatnonzero(known & ~is_good)):
        form = (
            "a rotation and a translation with a last row of 0 0 0 1"
            if values.ndim == 3
            else "x, y, z and a unit quaternion"
        )
        raise EpisodeError(f"{where}: pose {bad[0]} of {name} is not {form}")
    if not known.any():
        raise EpisodeError(f"{where}: every pose of {name} is NaN or zero")
    return np.where(known.reshape(-1, *[1] * (values.ndim - 1)), values, np.nan)


def read_poses(given: Calibration) -> WrittenPoses | None:
    if given.pose_key is None:
        return None
    written = getattr(given, given.pose_key)
    files = tuple(given.files(given.pose_key)) if isinstance(written, str) else ()
    parts = [_read(uri) for uri in files] or [(*_laid_out(np.array(written), given.where), "")]
    name = written if files else f'"{given.pose_key}"'
    if len({(values.shape[1:], stamps is None) for values, stamps, _ in parts}) > 1:
        raise EpisodeError(f"{given.where}: the files of {name} hold poses in different layouts")
    values = np.concatenate([part[0] for part in parts])
    if values.ndim == 2:
        _check_position_is_first(values, given.where, name)
    values = _without_lost(values, given.where, name)
    stamps = None if parts[0][1] is None else np.hstack([part[1] for part in parts if part[1] is not None])
    order = given.quaternion_order or parts[0][2] or "xyzw"
    if order not in ("xyzw", "wxyz"):
        raise EpisodeError(
            f"{given.where}: the heading of {name} does not say which part of the quaternion is w; state "
            '"quaternion_order" as "wxyz" or "xyzw"'
        )
    return WrittenPoses(values, Convention.stated_in(given, order), stamps, files)
