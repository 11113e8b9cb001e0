"""Films a speckled robot in a speckled room, quickly, with the truth at hand."""

import dataclasses
import functools

import cv2
import numpy as np

from motionshards.geometry.camera import project, rigid, transform
from motionshards.labels.footage import Footage
from motionshards.robots.franka import franka_robotiq
from motionshards.robots.model import marker_poses
from motionshards.schema.episode import Camera, Episode, Frame

FRANKA = franka_robotiq()
SIZE = (288, 192)
INTRINSICS = np.array([[210.0, 0, 143.5], [0, 210, 95.5], [0, 0, 1]])
RATE_HZ = 8
LAG_S = 0.06
"""The pictures show the joints as they were this long before."""


def looking(eye, at):
    ahead = np.subtract(at, eye) / np.linalg.norm(np.subtract(at, eye))
    right = np.cross(ahead, (0, 0, 1)) / np.linalg.norm(np.cross(ahead, (0, 0, 1)))
    return rigid(np.column_stack([right, np.cross(ahead, right), ahead]), np.array(eye, float))


FIXED = looking((0.9, 0.8, 0.7), (0.35, 0, 0.45))
MOUNT = looking((-0.07, 0.03, 0.02), (0.05, 0.03, 0.35))


def franka_state(time_s, seed=0, reach=1.0):
    rng = np.random.default_rng(seed)
    waves = np.sin(time_s[:, None] * rng.uniform(0.6, 1.3, 7) + rng.uniform(0, 6, 7))
    joints = (0, -0.2, 0, -2.0, 0, 1.9, 0) + reach * waves * (0.45, 0.3, 0.25, 0.3, 0.35, 0.3, 0.5)
    return {"joint_position": joints, "gripper_position": np.zeros(len(time_s))}


def link_poses(time_s, seed=0, reach=1.0, offsets=0.0):
    joints = franka_state(time_s - LAG_S, seed, reach)["joint_position"] + offsets
    return FRANKA.link_poses(np.column_stack([joints, np.zeros(len(time_s))]))


def speckles(count=700):
    """Points on the robot's surface: their links, (N,3) places on those, and (N,3) normals."""
    rng = np.random.default_rng(0)
    capsule = rng.choice(len(FRANKA.capsules), count, p=FRANKA.capsules[:, 6] / FRANKA.capsules[:, 6].sum())
    start, end, radius_m = np.split(FRANKA.capsules[capsule], [3, 6], axis=1)
    normal = np.cross(end - start, rng.normal(size=(count, 3)))
    normal /= np.linalg.norm(normal, axis=1, keepdims=True)
    return FRANKA.capsule_links[capsule], start + rng.random((count, 1)) * (end - start) + radius_m * normal, normal


def _picture(points, shades):
    image = np.full(SIZE[::-1], 110, np.uint8)
    ahead = points[:, 2] > 0.05
    centres = np.rint(16 * project(points[ahead], INTRINSICS)).astype(int).tolist()
    for centre, shade in zip(centres, shades[ahead].tolist(), strict=True):
        cv2.circle(image, centre, 20, shade, -1, cv2.LINE_AA, 4)
    return cv2.cvtColor(cv2.GaussianBlur(image, (3, 3), 0), cv2.COLOR_GRAY2RGB)


def film(poses, cam_to_world, room_points=150):
    """(T,H,W,3) for (T,L,4,4) poses of the links and (T,4,4) poses of the camera."""
    rng, (link, point, normal) = np.random.default_rng(1), speckles()
    room = rng.uniform((-1.5, -1.5, -0.2), (1.5, 1.5, 0.05), (room_points, 3))
    shades = rng.choice([10, 250], len(link) + len(room))
    frames = []
    for links, pose in zip(poses, np.linalg.inv(cam_to_world), strict=True):
        to_cam = (pose @ links)[link]
        seen = transform(to_cam, point[:, None])[:, 0]
        facing = np.einsum("nij,nj,ni->n", to_cam[:, :3, :3], normal, seen) < 0
        shown = np.concatenate([facing, np.ones(len(room), bool)])
        frames.append(_picture(np.concatenate([seen, transform(pose, room)])[shown], shades[shown]))
    return np.stack(frames)


@functools.cache
def recording(on_wrist=False, seed=0, reach=1.0, frames=56):
    """The pictures, the state and the camera's true poses."""
    time_s = np.arange(frames) / RATE_HZ
    poses, cam_to_world = link_poses(time_s, seed, reach), np.tile(FIXED, (frames, 1, 1))
    if on_wrist:
        cam_to_world = marker_poses(FRANKA.hands, poses)[:, 0] @ MOUNT
    return film(poses, cam_to_world, 2500 if on_wrist else 150), franka_state(time_s, seed, reach), cam_to_world


def footage_of(rgb, state, robot=None, **camera):
    def read(request):
        for index in request.indices:
            yield Frame(rgb[index], rgb[index])

    camera = dataclasses.replace(Camera("side", SIZE, np.arange(len(rgb)) / RATE_HZ, read, INTRINSICS), **camera)
    return Footage(Episode((camera,), state=state, robot=robot), camera, [np.arange(len(rgb))], SIZE, SIZE)
