"""A Franka Panda or FR3 with a Robotiq 2F-85 gripper, mounted as in DROID.

The arm's dimensions are Franka's published Denavit-Hartenberg parameters. The shapes are rough, to about 15 mm.
"""

import math

import numpy as np

from motionshards.geometry.camera import rigid
from motionshards.robots.model import Joint, Link, Marker, Robot
from motionshards.schema.arrays import Array

NAME = "franka-robotiq"
_ARM = (
    (0.0, 0.333, 0),
    (0.0, 0.0, -90),
    (0.0, 0.316, 90),
    (0.0825, 0.0, 90),
    (-0.0825, 0.384, -90),
    (0.0, 0.0, 90),
    (0.088, 0.0, 90),
)
"""For each joint, a and d in metres and alpha in degrees, in Craig's convention."""
_LIMITS = ((-2.9, 2.9), (-1.8, 1.8), (-2.9, 2.9), (-3.1, 0.0), (-2.9, 2.9), (0.0, 4.6), (-3.1, 3.1))
_FLANGE_M = 0.107
_SHAPES_MM = (
    [(-50, 0, 60, 0, 0, 70, 75)],
    [(0, 0, -180, 0, 0, -110, 58), (0, -10, -100, 0, -60, 0, 56), (0, -70, 0, 0, -30, 0, 56)],
    [(0, 0, 30, 0, 0, 70, 56), (0, 0, 60, 0, -100, 10, 56), (0, -110, 0, 0, -190, 0, 56)],
    [(0, 0, -110, 0, 0, -70, 55), (10, 10, -60, 82, 45, 0, 52), (82, 30, 0, 82, 60, 0, 52)],
    [(0, 0, 30, 0, 0, 60, 52), (0, 0, 45, -72, 60, 10, 52), (-82, 70, 0, -82, 115, 0, 55)],
    [(0, 0, -255, 0, 0, -215, 55), (0, 55, -190, 0, 85, -50, 30), (0, 45, 0, 0, 80, 0, 48)],
    [(0, 0, -5, 0, 0, 15, 46), (10, 0, 10, 80, 5, 0, 42), (88, -20, 0, 88, 40, 0, 44)],
    [
        (0, 0, 70, 0, 0, 100, 44),
        (20, 20, 82, 45, 45, 82, 24),
        (0, 0, 115, 0, 0, 150, 38),
        (0, -18, 170, 0, 18, 170, 24),
    ],
)
"""Each link's capsules in its own frame: start, end and radius. The last link includes the gripper's body."""

_STROKE_M = 0.085
_HINGE_M = (0.0127, 0.0693)
"""Where a finger's parallelogram is hinged: sideways from the flange's axis, and beyond the flange."""
_OPEN_BAR_M = (0.0346, 0.0455)
"""From that hinge to the finger's last joint, when the gripper is open."""
_PAD_M = 0.0375


def _shift(x: float, y: float, z: float) -> Array:
    return rigid(np.eye(3), np.array([x, y, z]))


def _capsules(rows_mm: list) -> Array:
    return np.array(rows_mm, float) / 1000


def _gripper_joint() -> Joint:
    """The recorded position is the share of the stroke that is closed. The joint is the angle of the bars."""
    closed = np.linspace(0, 1, 11)
    lean = np.arcsin((_OPEN_BAR_M[0] - closed * _STROKE_M / 2) / math.hypot(*_OPEN_BAR_M))
    angles = lean[0] - lean
    return Joint("gripper", ("gripper_position",), 0, tuple(closed), tuple(angles), (0.0, angles[-1]))


def _finger(name: str, side: int, bar_index: int) -> tuple[Link, Link, Marker]:
    """A bar that swings inwards, a pad that stays parallel to the flange's axis, and the pad's tip."""
    hand = gripper = len(_ARM)
    hinge = _shift(0, side * _HINGE_M[0], _FLANGE_M + _HINGE_M[1])
    bar_shape = _capsules([(0, 0, 0, 0, side * 35, 45, 12), (0, side * 45, -5, 0, side * 52, 38, 11)])
    bar = Link(f"{name}_bar", bar_shape, hand, hinge, (side, 0, 0), joint=gripper)
    knuckle = _shift(0, side * _OPEN_BAR_M[0], _OPEN_BAR_M[1])
    pad_shape = _capsules([(0, side * 10, 0, 0, side * 2, 36, 11)])
    pad = Link(f"{name}_pad", pad_shape, bar_index, knuckle, (side, 0, 0), joint=gripper, gain=-1)
    inwards_m = _HINGE_M[0] + _OPEN_BAR_M[0] - _STROKE_M / 2
    return bar, pad, Marker(f"{name}_fingertip", bar_index + 1, _shift(0, -side * inwards_m, _PAD_M))


def franka_robotiq() -> Robot:
    from scipy.spatial.transform import Rotation  # A build without a robot has no use for SciPy.

    joints, links = [], [Link("base", _capsules(_SHAPES_MM[0]))]
    for index, (a_m, d_m, alpha_deg) in enumerate(_ARM):
        keys = ("joint_position", "joint_positions")
        joints.append(Joint(f"joint{index + 1}", keys, index, limits=_LIMITS[index]))
        tilt = Rotation.from_euler("x", alpha_deg, degrees=True).as_matrix()
        to_parent = rigid(tilt, np.array([a_m, 0, 0])) @ _shift(0, 0, d_m)
        links.append(Link(f"link{index + 1}", _capsules(_SHAPES_MM[index + 1]), index, to_parent, joint=index))
    flange = Marker("flange", len(_ARM), _shift(0, 0, _FLANGE_M))
    keypoints = [flange]
    for name, side in ("left", 1), ("right", -1):
        bar, pad, tip = _finger(name, side, len(links))
        links += [bar, pad]
        keypoints.append(tip)
    return Robot(NAME, (*joints, _gripper_joint()), tuple(links), tuple(keypoints), (flange,))
