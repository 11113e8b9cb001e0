"""Draws a robot's skeleton on a frame, so that a calibration can be judged by eye."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from motionshards.geometry.camera import project, resize_intrinsics
from motionshards.robots.model import Robot, marker_poses
from motionshards.schema.arrays import Array

_WIDTH = 480
_NEAREST_M = 0.02
_OUTLINE, _BONE, _KEYPOINT = (0, 220, 255), (255, 220, 0), (255, 40, 40)
_BEADS = np.linspace(0, 1, 12)[:, None]


def _pixels(points: Array, intrinsics: Array) -> list[list[int]]:
    return np.rint(project(points, intrinsics).clip(-1e4, 1e4)).astype(int).tolist()


def with_skeleton(rgb: Array, robot: Robot, link_to_cam: Array, intrinsics: Array) -> Array:
    """The frame, enlarged, with the robot's outline, bones and keypoints, for (L,4,4) poses of its links."""
    size = _WIDTH, round(_WIDTH * rgb.shape[0] / rgb.shape[1])
    intrinsics = resize_intrinsics(intrinsics, (rgb.shape[1], rgb.shape[0]), size)
    drawn, shape = cv2.resize(rgb, size, interpolation=cv2.INTER_CUBIC), np.zeros(size[::-1], np.uint8)
    for capsule in robot.placed_capsules(link_to_cam[None])[0]:
        centres = capsule[:3] + _BEADS * (capsule[3:6] - capsule[:3])
        centres = centres[centres[:, 2] > _NEAREST_M + 1.5 * capsule[6]]
        for centre, depth_m in zip(_pixels(centres, intrinsics), centres[:, 2], strict=True):
            cv2.circle(shape, centre, round(capsule[6] * intrinsics[0, 0] / depth_m), 1, -1)
    cv2.drawContours(drawn, cv2.findContours(shape, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0], -1, _OUTLINE)
    for start, end in robot.bones(link_to_cam[None])[0]:
        bone = start + _BEADS * (end - start)
        bone = bone[bone[:, 2] > _NEAREST_M]
        if len(bone):
            cv2.line(drawn, *_pixels(bone[[0, -1]], intrinsics), _BONE, 1, cv2.LINE_AA)
    keypoints = marker_poses(robot.keypoints, link_to_cam[None])[0, :, :3, 3]
    for centre in _pixels(keypoints[keypoints[:, 2] > _NEAREST_M], intrinsics):
        cv2.circle(drawn, centre, 3, _KEYPOINT, -1, cv2.LINE_AA)
    return drawn


def sheet_of(rows: Mapping[str, Sequence[Array]]) -> Array:
    """One picture with a named row for each camera. The rows have equally many frames from `with_skeleton`."""
    strips = []
    for name, frames in rows.items():
        title = np.zeros((24, _WIDTH * len(frames), 3), np.uint8)
        cv2.putText(title, name, (6, 17), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (255, 255, 255), 1, cv2.LINE_AA)
        strips += [title, np.hstack(frames)]
    return np.vstack(strips)
