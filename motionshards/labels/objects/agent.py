"""Prompts for the agent, from a source's keypoints."""

import re
from collections.abc import Sequence

import numpy as np

from motionshards.labels.keypoints import project_keypoints
from motionshards.schema.arrays import Array, Size
from motionshards.schema.episode import Camera
from motionshards.schema.objects import Prompt

_HAND_JOINT = re.compile(r"(left|right)(Hand|Thumb.+|[A-Z][a-z]+Finger.+)")
_GRIPPER = ("flange", "left_fingertip", "right_fingertip")
_ROOTS = ("leftHand", "rightHand", "flange")
_FLESH = 0.15
"""A hand reaches this share of its keypoints' extent beyond them."""
_ARM_LENGTH = 3
"""In hands. A box that ends at the wrist would cut the arm off along a ragged line."""


def _parts(names: Sequence[str]) -> dict[str, list[int]]:
    """The keypoints of each part that gets a mask. Others, such as a shoulder's, have none."""
    parts: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        if hand := _HAND_JOINT.fullmatch(name):
            parts.setdefault(f"{hand[1]} hand", []).append(index)
        elif name in _GRIPPER:
            parts.setdefault("gripper", []).append(index)
    return parts


def _points_and_box(root: Array, fingers: Array, is_hand: bool, size: Size) -> tuple[Array, Array | None]:
    """Where a part is, from its visible wrist or flange, (0,2) or (1,2), and its visible finger keypoints."""
    middle = np.median(fingers, axis=0, keepdims=True)
    if not len(root):
        return middle if is_hand else fingers, None
    if not is_hand:  # Between a gripper's fingertips there is only air, or the thing that it holds.
        return np.concatenate([root, 0.7 * root + 0.3 * middle]), None
    joints = np.concatenate([root, fingers])
    flesh = _FLESH * np.ptp(joints, axis=0).max()
    reach = np.concatenate([joints - flesh, joints + flesh, root + _ARM_LENGTH * (root - middle)])
    box = np.clip([reach.min(axis=0), reach.max(axis=0)], 0, np.subtract(size, 1)).ravel()
    return np.concatenate([root, 0.3 * root + 0.7 * middle]), box


def agent_prompts(names: Sequence[str], frames: Array, xy: Array, visible: Array, size: Size) -> dict[str, Prompt]:
    """A prompt by name for each hand or gripper that comes into view, with ids from 1.

    `xy`, (F,K,2), and `visible`, (F,K), are the keypoints at the source frames `frames`. A part is pointed out
    in the first frame that shows it best, which is mostly before it holds anything.
    """
    prompts: dict[str, Prompt] = {}
    is_root = np.isin(names, _ROOTS)
    for name, joints in _parts(names).items():
        shown = visible & np.isin(np.arange(len(names)), joints)
        t = int(shown.sum(axis=1).argmax())
        if shown[t].sum() >= max(2, len(joints) / 2):
            root, fingers = (xy[t, shown[t] & kind].astype(float) for kind in (is_root, ~is_root))
            prompts[name] = Prompt(
                len(prompts) + 1, int(frames[t]), *_points_and_box(root, fingers, name != "gripper", size)
            )
    return prompts


def keypoint_prompts(camera: Camera, frames: Array) -> dict[str, Prompt]:
    """The `agent_prompts` of some source frames, in source pixels. A camera that cannot show keypoints has none."""
    if not camera.keypoints or camera.cam_to_world is None or camera.intrinsics is None:
        return {}
    poses, trusted = camera.keypoints.poses[frames], camera.keypoints.trusted[frames]
    xy, visible = project_keypoints(poses, trusted, camera.cam_to_world[frames], camera.intrinsics, camera.size)
    return agent_prompts(camera.keypoints.names, frames, xy, visible, camera.size)
