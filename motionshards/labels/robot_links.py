"""Where a calibrated camera sees the robot's links, for the passes and labellers that follow the calibration."""

import numpy as np

from motionshards.robots.model import Robot
from motionshards.schema.arrays import Array
from motionshards.schema.findings import Findings


def seen_links(findings: Findings | None, frames: Array) -> tuple[Robot, Array] | None:
    """The robot, and (T,L,4,4) from its links to the camera at these source frames, NaN where the joints are unknown.

    `findings` are the calibration's. The result is None for a camera that is not calibrated.
    """
    if findings is None or not findings.arrays:
        return None
    robot, poses = Robot.from_json(findings.notes["robot"]), findings.arrays["cam_to_world"]
    if poses.ndim == 3:
        poses = poses[frames, None]
    return robot, np.linalg.inv(poses) @ robot.link_poses(findings.arrays["positions"][frames])


def robot_capsules(findings: Findings | None, frames: Array) -> Array | None:
    """(T,C,7) the robot's shape in the camera's axes: each capsule's start, end and radius in metres."""
    seen = seen_links(findings, frames)
    if seen is None:
        return None
    robot, link_to_cam = seen
    return robot.placed_capsules(link_to_cam)
