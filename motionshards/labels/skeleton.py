"""The agent's shape, as rounded bones along a robot's links or between a person's keypoints."""

import dataclasses
from collections.abc import Iterator

import cv2
import numpy as np

from motionshards.geometry.camera import project, resize_intrinsics, transform_back
from motionshards.labels.calibration import seen_links
from motionshards.labels.footage import Footage
from motionshards.models.manipulation.records import BEYOND_REACH, ON_BONE, WITHIN_REACH
from motionshards.schema.arrays import Array, Size

_NEAREST_M = 0.03
_BEADS = np.linspace(0, 1, 8)[:, None, None]
_FINGERS = ("IndexFinger", "MiddleFinger", "RingFinger", "LittleFinger")
_FOREARM_M = 0.3
_ELBOW_M = {"right": (0.25, 0.4, 0.0), "left": (-0.25, 0.4, 0.0)}
"""Where an elbow usually is, in the axes of a camera on the head."""


@dataclasses.dataclass(frozen=True)
class Bone:
    start: Array
    """(T,3) metres in the camera's axes; NaN where unknown."""
    end: Array
    radius_m: float
    slack_m: float
    """How far from there the real one may be."""


def agent_reach(footage: Footage, frames: Array, size: Size) -> Array | None:
    """(T,H,W) uint8: ON_BONE, WITHIN_REACH or BEYOND_REACH. None if neither a robot nor keypoints are known."""
    camera, skeleton = footage.camera, _bones(footage, frames)
    if not skeleton or camera.intrinsics is None:
        return None
    reach = np.full((len(frames), size[1], size[0]), BEYOND_REACH, np.uint8)
    intrinsics = resize_intrinsics(camera.intrinsics, camera.size, size)
    for image, beads in zip(reach, _beads(skeleton, intrinsics), strict=True):
        x, y, radius, slack = beads[np.abs(beads[:, :2]).max(axis=1, initial=0) < 10 * max(size)].T
        for value, radii_px in (
            (WITHIN_REACH, radius + 1.5 * slack),
            (ON_BONE, np.maximum(radius - 0.5 * slack, 0.4 * radius)),
        ):
            for *centre, radius_px in np.rint([x, y, radii_px]).astype(int).T.tolist():
                cv2.circle(image, centre, radius_px, value, -1)
    return reach


def _beads(skeleton: list[Bone], intrinsics: Array) -> list[Array]:
    """For each frame, (B,4) discs along the bones that are before the camera: x, y, radius and slack in pixels."""
    centres = np.concatenate([bone.start + _BEADS * (bone.end - bone.start) for bone in skeleton]).swapaxes(0, 1)
    sizes_m = np.repeat([(bone.radius_m, bone.slack_m) for bone in skeleton], len(_BEADS), axis=0)
    depth_m = centres[..., 2:]
    beads = np.dstack([project(centres, intrinsics), sizes_m * intrinsics[0, 0] / np.maximum(depth_m, _NEAREST_M)])
    # A ball that nearly touches the lens is no disc in the picture, and would seem to cover all of it.
    clear = depth_m[..., 0] > np.maximum(_NEAREST_M, 1.5 * sizes_m.sum(axis=1))
    return [frame[rows].astype(np.float32) for frame, rows in zip(beads, clear, strict=True)]


def _bones(footage: Footage, frames: Array) -> list[Bone]:
    if links := seen_links(footage.findings.get("calibration"), frames):
        robot, link_to_cam = links
        capsules = robot.placed_capsules(link_to_cam)
        radii_m = np.nan_to_num(capsules[..., 6]).max(axis=0)
        return [Bone(capsules[:, n, :3], capsules[:, n, 3:6], radius_m, 0.025) for n, radius_m in enumerate(radii_m)]
    camera = footage.camera
    if camera.keypoints is None or camera.cam_to_world is None:
        return []
    seen = transform_back(camera.cam_to_world[frames], camera.keypoints.poses[frames][..., :3, 3])
    joints = dict(zip(camera.keypoints.names, seen.swapaxes(0, 1), strict=True))
    hands = [bone for side in _ELBOW_M if f"{side}IndexFingerKnuckle" in joints for bone in _hand(side, joints)]
    return hands or [Bone(joint, joint, 0.02, 0.02) for joint in joints.values()]


def _hand(side: str, joints: dict[str, Array]) -> Iterator[Bone]:
    wrist, knuckle = joints[f"{side}Hand"], joints[f"{side}IndexFingerKnuckle"]
    yield Bone(wrist, joints[f"{side}ThumbTip"], 0.012, 0.015)
    for place, finger in enumerate(_FINGERS):
        # The knuckles lie in a row, roughly as the fingertips do.
        across = joints[f"{side}LittleFingerTip"] - joints[f"{side}IndexFingerTip"]
        base = joints.get(f"{side}{finger}Knuckle", knuckle + 0.02 * place * _unit(across))
        yield Bone(wrist, base, 0.02, 0.02)
        yield Bone(base, joints[f"{side}{finger}Tip"], 0.01, 0.015)
    guess = wrist + _FOREARM_M * _unit(_unit(wrist - knuckle) + _unit(_ELBOW_M[side] - wrist))
    elbow = joints.get(f"{side}Forearm", guess)
    yield Bone(wrist, (wrist + elbow) / 2, 0.03, 0.03)
    yield Bone((wrist + elbow) / 2, elbow, 0.04, 0.06)
    if f"{side}Arm" in joints:
        yield Bone(elbow, joints[f"{side}Arm"], 0.05, 0.06)


def _unit(vectors: Array) -> Array:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)
