"""The agent's shape, as rounded bones between its keypoints and joints."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from motionshards.clip import Clip
from motionshards.geometry.camera import transform
from motionshards.schema.arrays import Array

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


def bones(clip: Clip) -> list[Bone]:
    """The list is empty for a clip without keypoints."""
    if "keypoint_poses" not in clip.fields:
        return []
    cam_to_world = clip.fields["cam_to_world"]

    def seen_from_camera(points: Array) -> Array:
        return ((points - cam_to_world[:, None, :3, 3]) @ cam_to_world[:, :3, :3]).swapaxes(0, 1)

    names, poses = list(clip.meta["keypoint_names"]), clip.fields["keypoint_poses"]
    joints = dict(zip(names, seen_from_camera(poses[..., :3, 3]), strict=True))
    if {"flange", *_TIPS} <= joints.keys():
        tips = [joints[name] for name in _TIPS]
        flange = poses[:, names.index("flange")]
        [palm] = seen_from_camera(transform(flange, np.array([[0, 0, _PALM_M]])))
        arm = seen_from_camera(_franka_joints(clip.fields.get("state", {}).get("joint_positions"), flange))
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
