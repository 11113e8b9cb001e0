"""Poses from quaternions, and between the moments at which they were measured."""

import numpy as np

from motionshards.geometry.camera import rigid
from motionshards.schema.arrays import Array

SAME_MOMENT_S = 1e-3
"""Two files may round one moment differently."""


def from_quaternions(positions_m: Array, xyzw: Array) -> Array:
    """(N,4,4) from (N,3) positions and (N,4) quaternions. A pose is NaN if its numbers are not one."""
    from scipy.spatial.transform import Rotation  # It takes a third of a second to import.

    with np.errstate(all="ignore"):
        known = np.isfinite(positions_m).all(axis=1) & (np.abs(np.linalg.norm(xyzw, axis=1) - 1) < 0.1)
    poses = np.full((len(xyzw), 4, 4), np.nan)
    if known.any():
        poses[known] = rigid(Rotation.from_quat(xyzw[known]).as_matrix(), positions_m[known])
    return poses


def inverted(poses: Array) -> Array:
    """The inverse of rigid (..., 4, 4) transforms, any of which may be NaN."""
    rotation = np.swapaxes(poses[..., :3, :3], -1, -2)
    return rigid(rotation, -(rotation @ poses[..., :3, 3:])[..., 0])


def between(first: Array, second: Array, share: Array) -> Array:
    """The (N,4,4) poses that lie the (N,) `share` of the way from `first` to `second`."""
    from scipy.spatial.transform import Rotation

    if not share.any():
        return first
    start, end = Rotation.from_matrix(first[:, :3, :3]), Rotation.from_matrix(second[:, :3, :3])
    part = share[:, None]
    rotation = start * Rotation.from_rotvec((start.inv() * end).as_rotvec() * part)
    return rigid(rotation.as_matrix(), first[:, :3, 3] * (1 - part) + second[:, :3, 3] * part)


def interpolate_poses(time_s: Array, poses: Array, wanted_s: Array, longest_gap_s: float) -> Array:
    """(M,4,4) at `wanted_s`, from (N,4,4) at the increasing `time_s`, where N is at least 2.

    The pose is NaN outside the measured span, beside a NaN pose, and within a gap of over `longest_gap_s`.
    """
    after = np.clip(np.searchsorted(time_s, wanted_s), 1, len(time_s) - 1)
    gap_s = time_s[after] - time_s[after - 1]
    share = (wanted_s - time_s[after - 1]) / gap_s
    nearest = after - (share < 0.5)
    result = np.where((np.abs(time_s[nearest] - wanted_s) < SAME_MOMENT_S)[:, None, None], poses[nearest], np.nan)
    known = np.isfinite(poses.sum(axis=(1, 2)))
    inner = (share > 0) & (share < 1) & (gap_s <= longest_gap_s) & known[after - 1] & known[after]
    result[inner] = between(poses[after[inner] - 1], poses[after[inner]], share[inner])
    return result
