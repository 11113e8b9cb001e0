"""Draws a robot's skeleton on a frame, so that a calibration can be judged by eye."""

import cv2
import numpy as np

from motionshards.geometry.camera import project, transform
from motionshards.robots.model import Robot, marker_poses
from motionshards.schema.arrays import Array

_NEAREST_M = 0.02
_OUTLINE, _BONE, _KEYPOINT = (0, 220, 255), (255, 220, 0), (255, 40, 40)
_BEADS = np.linspace(0, 1, 12)[:, None]


def _pixels(points: Array, intrinsics: Array) -> list[list[int]]:
    return np.rint(project(points, intrinsics).clip(-1e4, 1e4)).astype(int).tolist()


def with_skeleton(rgb: Array, robot: Robot, link_to_cam: Array, intrinsics: Array) -> Array:
    """A copy of the frame with the robot's outline, bones and keypoints, for (L,4,4) poses of its links."""
    drawn, shape = rgb.copy(), np.zeros(rgb.shape[:2], np.uint8)
    for capsule in robot.placed_capsules(link_to_cam[None])[0]:
        centres = capsule[:3] + _BEADS * (capsule[3:6] - capsule[:3])
        centres = centres[centres[:, 2] > _NEAREST_M + 1.5 * capsule[6]]
        for centre, depth_m in zip(_pixels(centres, intrinsics), centres[:, 2], strict=True):
            cv2.circle(shape, centre, round(capsule[6] * intrinsics[0, 0] / depth_m), 1, -1)
    cv2.drawContours(drawn, cv2.findContours(shape, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0], -1, _OUTLINE)
    for link in robot.links[1:]:
        bone = transform(link_to_cam[link.parent], _BEADS * link.to_parent[:3, 3])
        bone = bone[bone[:, 2] > _NEAREST_M]
        if len(bone):
            cv2.line(drawn, *_pixels(bone[[0, -1]], intrinsics), _BONE, 1, cv2.LINE_AA)
    keypoints = marker_poses(robot.keypoints, link_to_cam[None])[0, :, :3, 3]
    for centre in _pixels(keypoints[keypoints[:, 2] > _NEAREST_M], intrinsics):
        cv2.circle(drawn, centre, 3, _KEYPOINT, -1, cv2.LINE_AA)
    return drawn
