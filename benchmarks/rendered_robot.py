"""Renders episodes of a second robot, UFACTORY's xArm 6 as pybullet ships it, whose joints have wrong zero points."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pybullet
import pybullet_data
from scipy.spatial.transform import Rotation

from motionshards.geometry.camera import lift, rigid, transform
from motionshards.rendering.video_file import write_video

URDF = Path(pybullet_data.getDataPath()) / "xarm" / "xarm6_with_gripper.urdf"
SIZE, RATE_HZ, FOCAL_PX = (320, 192), 8, 230.0
INTRINSICS = np.array([[FOCAL_PX, 0, 159.5], [0, FOCAL_PX, 95.5], [0, 0, 1]])
OFFSETS = np.radians([0, 5, -5, 5, -5, 5])
"""An offset of the first joint only turns the world, so nothing can find it."""
_SUPERSAMPLE, _NEAR_M, _FAR_M = 2, 0.05, 10.0
ROBOT_FILE = f"""[[arms]]
urdf = {json.dumps(str(URDF))}
state = "joints"
unit = "deg"
hand = "link6"
joints = {{ joint1 = 0, joint2 = 1, joint3 = 2, joint4 = 3, joint5 = 4, joint6 = 5, drive_joint = 6 }}
"""


def looking(eye, at):
    ahead = np.subtract(at, eye) / np.linalg.norm(np.subtract(at, eye))
    right = np.cross(ahead, (0, 0, 1))
    right /= np.linalg.norm(right)
    return rigid(np.column_stack([right, np.cross(ahead, right), ahead]), np.array(eye, float))


@dataclasses.dataclass(frozen=True)
class Rendered:
    rgb: np.ndarray
    joints: np.ndarray
    """(T,7) the true positions."""
    link: np.ndarray
    """(T,H,W) the link that each pixel shows, or -1, at twice the size."""
    on_link: np.ndarray
    """(T,H,W,3) the point that it shows, in that link's frame."""
    link_poses: np.ndarray


def _joints(frames, seed):
    rng = np.random.default_rng(seed)
    waves = np.sin(np.arange(frames)[:, None] / RATE_HZ * rng.uniform(0.5, 1.2, 7) + rng.uniform(0, 6, 7))
    return (0, -0.2, -0.9, 0, 0.9, 0, 0) + waves * (0.7, 0.4, 0.35, 0.6, 0.5, 0.8, 0)


def _link_poses(body):
    states = pybullet.getLinkStates(body, range(pybullet.getNumJoints(body)), computeForwardKinematics=True)
    return np.stack([rigid(Rotation.from_quat(state[5]).as_matrix(), np.array(state[4])) for state in states])


def render(cam_to_world, frames, seed):
    pybullet.connect(pybullet.DIRECT)
    body = pybullet.loadURDF(str(URDF), useFixedBase=True)
    pybullet.loadURDF(str(Path(pybullet_data.getDataPath()) / "plane.urdf"))
    names = [pybullet.getJointInfo(body, index)[1].decode() for index in range(pybullet.getNumJoints(body))]
    arm = [names.index(f"joint{number}") for number in range(1, 7)]
    width, height = (_SUPERSAMPLE * side for side in SIZE)
    view = (np.diag([1.0, -1, -1, 1]) @ np.linalg.inv(cam_to_world)).T.ravel()
    lens = pybullet.computeProjectionMatrixFOV(
        2 * np.degrees(np.arctan(SIZE[1] / 2 / FOCAL_PX)), width / height, _NEAR_M, _FAR_M
    )
    # The renderer samples a pixel at its corner, so its lens is shifted by half a pixel.
    lens = np.array(lens)
    lens[8], lens[9] = 1 / width, 1 / height
    xy = (np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1) + 0.5) / _SUPERSAMPLE - 0.5
    joints, rendered = _joints(frames, seed), []
    for positions in joints:
        for index, position in zip(arm, positions, strict=False):
            pybullet.resetJointState(body, index, position)
        flags = pybullet.ER_SEGMENTATION_MASK_OBJECT_AND_LINKINDEX
        _, _, colour, depth, ids = pybullet.getCameraImage(width, height, view, lens, flags=flags)
        colour, ids = (
            np.reshape(colour, (height, width, 4))[..., :3].astype(np.float32),
            np.reshape(ids, (height, width)),
        )
        link, poses = np.where(ids & 0xFFFFFF == body, (ids >> 24) - 1, -1), _link_poses(body)
        on_robot, on_link = link >= 0, np.zeros((height, width, 3), np.float32)
        depth_m = _FAR_M * _NEAR_M / (_FAR_M - (_FAR_M - _NEAR_M) * np.reshape(depth, (height, width))[on_robot])
        to_link = (np.linalg.inv(poses) @ cam_to_world)[link[on_robot]]
        on_link[on_robot] = transform(to_link, lift(xy[on_robot], depth_m, INTRINSICS)[:, None])[:, 0]
        small = colour.reshape(SIZE[1], _SUPERSAMPLE, SIZE[0], _SUPERSAMPLE, 3).mean(axis=(1, 3))
        rendered.append((small.round().astype(np.uint8), link.astype(np.int8), on_link, poses))
    pybullet.disconnect()
    rgb, link, on_link, link_poses = map(np.stack, zip(*rendered, strict=True))
    return Rendered(rgb, joints, link, on_link, link_poses)


def write_episode(folder, rendered):
    """As a `frames` episode, whose recorded joints lack the offsets."""
    folder.mkdir(parents=True)
    write_video(folder / "side.mp4", rendered.rgb, RATE_HZ)
    np.save(folder / "joints.npy", np.degrees(rendered.joints - [*OFFSETS, 0]))
    camera = {"frames": "side.mp4", "intrinsics": INTRINSICS.tolist()}
    (folder / "episode.json").write_text(json.dumps({"cameras": {"side": camera}, "state": {"joints": "joints.npy"}}))


def true_tracks(rendered, queries):
    """(T,N,3) in the world for (N,3) queries, and (N,) whether each is on the robot."""
    frame = queries[:, 0].astype(int)
    x, y = (
        np.clip(np.rint((queries[:, 1:] + 0.5) * _SUPERSAMPLE - 0.5), 0, _SUPERSAMPLE * np.array(SIZE) - 1)
        .astype(int)
        .T
    )
    link = rendered.link[frame, y, x]
    return transform(rendered.link_poses[:, link], rendered.on_link[frame, y, x][:, None])[:, :, 0], link >= 0
