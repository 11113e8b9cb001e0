"""Where the Franka's flange and the fingertips of its Robotiq 2F-85 gripper are.

The linkage's dimensions are those of the URDF that NVIDIA's PointWorld publishes for DROID. The pad's length is
that of the 2F-85 in Google DeepMind's MuJoCo Menagerie.
"""

import math

import numpy as np

from motionshards.schema.arrays import Array
from motionshards.schema.episode import Keypoints

NAMES = ("flange", "left_fingertip", "right_fingertip")
_STROKE_M = 0.085
_KNUCKLE_Z_M = 0.0693
"""How far beyond the flange each finger's link is hinged."""
_OPEN_LINK_M = (0.0346, 0.0455)
"""From that hinge to the finger's last joint when the gripper is open: sideways, and away from the flange."""
_PAD_M = 0.0375
_SLACK = 0.05
"""A position farther than this outside 0 to 1 is in some other unit, and says nothing about the fingers."""


def fingertips_m(position: Array) -> Array:
    """(T,2,3) in the flange's frame, left then right, from (T,) positions between 0 (open) and 1 (closed).

    The recorder's position is one minus the share of the stroke that is open. Each finger swings on a
    parallelogram, so it stays parallel to the flange's z axis and moves away from the flange as it closes.
    """
    closed = np.where(np.abs(position - 0.5) <= 0.5 + _SLACK, np.clip(position, 0, 1), np.nan)
    sideways_m = _OPEN_LINK_M[0] - closed * _STROKE_M / 2
    z = _KNUCKLE_Z_M + np.sqrt(math.hypot(*_OPEN_LINK_M) ** 2 - sideways_m**2) + _PAD_M
    left = np.column_stack([np.zeros_like(z), (1 - closed) * _STROKE_M / 2, z])
    return np.stack([left, left * (1, -1, 1)], axis=1)


def keypoints(flange_to_world: Array, position: Array) -> Keypoints:
    """From (T,4,4) poses and (T,) gripper positions, each NaN where unknown. The tips have the flange's axes."""
    poses = np.repeat(flange_to_world[:, None], len(NAMES), axis=1)
    poses[:, 1:, :3, 3] += fingertips_m(position) @ flange_to_world[:, :3, :3].transpose(0, 2, 1)
    known = np.asarray(np.isfinite(poses).all(axis=(2, 3)))
    poses[~known] = np.nan
    return Keypoints(NAMES, poses.astype(np.float32), known)
