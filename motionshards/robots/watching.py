"""Chooses the frames in which a robot says most about a camera, and turns them into evidence."""

import dataclasses
from collections.abc import Callable, Iterable

import cv2
import numpy as np

from motionshards.robots.fitting import Evidence
from motionshards.robots.joints import JointPath
from motionshards.robots.model import Robot, marker_poses
from motionshards.robots.pieces import follow_corners, view_shift_px
from motionshards.schema.arrays import Array, Size

_PIXELS = 320 * 192
_SHORTER_SIDE = 224
_STRETCH_S = 3.0
_STILLNESS_CHECKS = 8


@dataclasses.dataclass(frozen=True)
class Effort:
    rate_hz: float
    frames: int
    corners: int


GLANCE = Effort(4, 48, 160)
"""Enough to confirm a pose that is right."""
STUDY = Effort(8, 200, 300)


def working_size(size: Size) -> Size:
    """The size at which a camera is watched. Every tolerance in pixels is for pictures of about this size."""
    scale = min(1, np.sqrt(_PIXELS / (size[0] * size[1])), _SHORTER_SIDE / min(size))
    return round(scale * size[0]), round(scale * size[1])


def _chosen(robot: Robot, path: JointPath, time_s: Array, effort: Effort) -> tuple[Array, Array]:
    """Rows of `time_s`, and whether each is cut off from the one before. The first and last row are among them."""
    stride = max(1, round(1 / (effort.rate_hz * np.median(np.diff(time_s)))))
    rows = np.arange(0, len(time_s), stride)
    rows = rows[path.is_known(time_s[rows])]
    if len(rows) > effort.frames:
        length = min(effort.frames, max(4, round(_STRETCH_S / np.median(np.diff(time_s[rows])))))
        stretches = rows[: len(rows) // length * length].reshape(-1, length)
        some = stretches[:, np.linspace(0, length - 1, 4).astype(int)]
        hands = marker_poses(robot.hands, robot.link_poses(path.at(time_s[some.ravel()])))[..., :3, 3]
        travel_m = np.ptp(hands.reshape(len(some), 4, -1), axis=1).sum(axis=1)
        # The liveliest stretch of each part of the episode, since the arm should be seen in many places.
        parts = np.array_split(np.arange(len(stretches)), effort.frames // length)
        rows = stretches[[part[travel_m[part].argmax()] for part in parts]].ravel()
    rows = np.union1d(rows, [0, len(time_s) - 1])
    return rows, np.diff(rows, prepend=0) != stride


def watch(
    robot: Robot, path: JointPath, time_s: Array, read: Callable[[Array], Iterable[Array]], effort: Effort
) -> Evidence:
    """`read` gives the RGB frames, at the working size, for increasing rows of `time_s`."""
    rows, breaks = _chosen(robot, path, time_s, effort)
    greys = [cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) for rgb in read(rows)]
    pieces = follow_corners(greys, time_s[rows], breaks, effort.corners)
    spread = np.linspace(0, len(greys) - 1, _STILLNESS_CHECKS).astype(int)
    shift_px = view_shift_px([greys[index] for index in spread])
    return Evidence(robot, ((path, time_s[rows]),), pieces, greys[0], shift_px)
