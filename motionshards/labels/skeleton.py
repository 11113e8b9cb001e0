"""The agent's shape, as rounded bones between its keypoints and joints."""

import dataclasses
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from motionshards.geometry.camera import project, resize_intrinsics, transform
from motionshards.labels.footage import Footage
from motionshards.schema.arrays import Array, Size

_NEAREST_M = 0.03
_BEADS = np.linspace(0, 1, 8)[:, None, None]
_FINGERS = ("IndexFinger", "MiddleFinger", "RingFinger", "LittleFinger")
_FOREARM_M = 0.3
_ELBOW_M = {"right": (0.25, 0.4, 0.0), "left": (-0.25, 0.4, 0.0)}
"""Where an elbow usually is, in the axes of a camera on the head."""
_FRANKA = ((0, 0.333, 0), (0, 0, -1), (0, 0.316, 1), (0.0825, 0, 1), (-0.0825, 0.384, -1), (0, 0, 1), (0.088, 0, 1))
"""For each joint, Franka's Denavit-Hartenberg a and d in metres, and alpha in quarter turns."""
_FRANKA_FLANGE_M = 0.107
_TIPS = ("left_fingertip", "right_fingertip")
_PALM_M = 0.08
"""How far a Robotiq gripper's body reaches beyond the flange."""


@dataclasses.dataclass(frozen=True)
class Bone:
    start: Array
    """(T,3) metres in the camera's axes; NaN where unknown."""
    end: Array
    radius_m: float
    slack_m: float
    """How far from there the real one may be."""


def agent_reach(footage: Footage, frames: Array, size: Size) -> Array | None:
    """(T,H,W) uint8: 2 on the bones' cores, 1 where else the agent may be, and 0 beyond. None without keypoints."""
    camera = footage.camera
    if camera.keypoints is None or camera.cam_to_world is None or camera.intrinsics is None:
        return None
    angles = {**footage.episode.state, **camera.state}.get("joint_positions")
    skeleton = bones(
        camera.keypoints.names,
        camera.keypoints.poses[frames],
        camera.cam_to_world[frames],
        None if angles is None else angles[frames],
    )
    reach = np.zeros((len(frames), size[1], size[0]), np.uint8)
    for image, beads in zip(
        reach, _beads(skeleton, resize_intrinsics(camera.intrinsics, camera.size, size)), strict=True
    ):
        x, y, radius, slack = beads[np.abs(beads[:, :2]).max(axis=1, initial=0) < 10 * max(size)].T
        for value, radii_px in (1, radius + 1.5 * slack), (2, 0.6 * radius):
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


def bones(names: Sequence[str], poses: Array, cam_to_world: Array, angles: Array | None) -> list[Bone]:
    """From the keypoints' `poses` in the world, (T,K,4,4), and a Franka's joint `angles` if there are any."""

    def seen_from_camera(points: Array) -> Array:
        return ((points - cam_to_world[:, None, :3, 3]) @ cam_to_world[:, :3, :3]).swapaxes(0, 1)

    joints = dict(zip(names, seen_from_camera(poses[..., :3, 3]), strict=True))
    if {"flange", *_TIPS} <= joints.keys():
        tips = [joints[name] for name in _TIPS]
        flange = poses[:, names.index("flange")]
        [palm] = seen_from_camera(transform(flange, np.array([[0, 0, _PALM_M]])))
        arm = seen_from_camera(_franka_joints(angles, flange))
        return [
            Bone(joints["flange"], palm, 0.045, 0.02),
            *(Bone(palm + tip - sum(tips) / 2, tip, 0.012, 0.015) for tip in tips),
            *(Bone(start, end, 0.06, 0.03) for start, end in zip(arm, [*arm[1:], joints["flange"]], strict=True)),
        ]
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


def _franka_joints(angles: Array | None, flange: Array) -> Array:
    """(T,8,3): the base and the seven joints. NaN where the angles do not lead to the `flange` (T,4,4)."""
    places = np.zeros((len(flange), 8, 3))
    if angles is None or angles.shape != (len(flange), len(_FRANKA)):
        return places * np.nan
    axes = np.tile(np.eye(3), (len(flange), 1, 1))
    for joint, (a_m, d_m, quarters) in enumerate(_FRANKA):
        x, y, z = axes.transpose(2, 0, 1)
        if quarters:
            y, z = quarters * z, -quarters * y
        places[:, joint + 1] = places[:, joint] + a_m * x + d_m * z
        cos, sin = np.cos(angles[:, joint, None]), np.sin(angles[:, joint, None])
        axes = np.stack([cos * x + sin * y, cos * y - sin * x, z], axis=-1)
    miss_m = np.linalg.norm(places[:, -1] + _FRANKA_FLANGE_M * axes[..., 2] - flange[:, :3, 3], axis=-1)
    return np.where((miss_m < 0.03)[:, None, None], places, np.nan)
