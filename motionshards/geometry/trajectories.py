"""Poses between the moments at which they were measured."""

import numpy as np

from motionshards.geometry.camera import rigid
from motionshards.schema.arrays import Array

SAME_MOMENT_S = 1e-3
"""Two files may round one moment differently."""


def interpolate_poses(time_s: Array, poses: Array, wanted_s: Array, longest_gap_s: float) -> Array:
    """(M,4,4) at `wanted_s`, from (N,4,4) at the increasing `time_s`, where N is at least 2.

    The pose is NaN outside the measured span, beside a NaN pose, and within a gap of over `longest_gap_s`.
    """
    from scipy.spatial.transform import Rotation

    after = np.clip(np.searchsorted(time_s, wanted_s), 1, len(time_s) - 1)
    gap_s = time_s[after] - time_s[after - 1]
    share = (wanted_s - time_s[after - 1]) / gap_s
    nearest = after - (share < 0.5)
    result = np.where((np.abs(time_s[nearest] - wanted_s) < SAME_MOMENT_S)[:, None, None], poses[nearest], np.nan)
    known = np.isfinite(poses.sum(axis=(1, 2)))
    between = (share > 0) & (share < 1) & (gap_s <= longest_gap_s) & known[after - 1] & known[after]
    if between.any():
        first, second, part = poses[after[between] - 1], poses[after[between]], share[between, None]
        start, end = (Rotation.from_matrix(each[:, :3, :3]) for each in (first, second))
        rotation = start * Rotation.from_rotvec((start.inv() * end).as_rotvec() * part)
        result[between] = rigid(rotation.as_matrix(), first[:, :3, 3] * (1 - part) + second[:, :3, 3] * part)
    return result
