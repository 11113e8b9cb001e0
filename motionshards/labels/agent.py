"""Tells the agent from the things around it, by its skeleton and its colours."""

import re

import cv2
import numpy as np

from motionshards.clip import Clip
from motionshards.geometry.camera import project, resize_intrinsics, resize_points
from motionshards.geometry.flow import sample
from motionshards.labels.skeleton import Bone, bones
from motionshards.models.tracking.colours import colour_bins, colour_counts, log_ratio
from motionshards.schema.arrays import Array, Size

_WRIST = re.compile(r"wrist|gripper|(?<![a-z])hand(?![a-z])", re.IGNORECASE)
_MAP_SIDE = 112
_MOST_FRAMES = 8
_NEAREST_M = 0.03
_BEADS = np.linspace(0, 1, 8)[:, None, None]


def is_on_wrist(clip: Clip) -> bool:
    """Whether the camera's name says that it rides on the arm, as `wrist`, `hand_image` and `eye_in_hand` do."""
    return bool(_WRIST.search(clip.camera))


def agent_odds(clip: Clip, xy: Array) -> Array:
    """(2,T,N): the log of the odds that each point of the tracks `xy` is on the agent, by its colour and by its place.

    Without keypoints, colour says nothing and no place is the agent's.
    """
    odds = np.zeros((2, *xy.shape[:2]), np.float32)
    if not (skeleton := bones(clip)):
        odds[1] = _by_place(np.empty((0, 4)), xy[0])
        return odds
    scale = min(1, _MAP_SIDE / min(clip.size))
    size = round(scale * clip.size[0]), round(scale * clip.size[1])
    beads = _beads(skeleton, resize_intrinsics(clip.fields["intrinsics"], clip.size, size))
    frames = range(0, len(clip.rgb), -(-len(clip.rgb) // _MOST_FRAMES))
    counts = sum(_counts(colour_bins(clip.rgb[t], size), beads[t], size) for t in frames)
    by_colour, points = log_ratio(np.asarray(counts)).clip(-3, 2), resize_points(xy, clip.size, size)
    for t, rgb in enumerate(clip.rgb):
        colours = cv2.blur(by_colour.take(colour_bins(rgb, size)), (3, 3))
        odds[:, t] = sample(colours, points[t]), _by_place(beads[t], points[t])
    return odds


def _beads(skeleton: list[Bone], intrinsics: Array) -> list[Array]:
    """For each frame, (B,4) discs along the bones that are before the camera: x, y, radius and slack in pixels."""
    centres = np.concatenate([bone.start + _BEADS * (bone.end - bone.start) for bone in skeleton]).swapaxes(0, 1)
    sizes_m = np.repeat([(bone.radius_m, bone.slack_m) for bone in skeleton], len(_BEADS), axis=0)
    depth_m = centres[..., 2:]
    beads = np.dstack([project(centres, intrinsics), sizes_m * intrinsics[0, 0] / np.maximum(depth_m, _NEAREST_M)])
    # A ball that nearly touches the lens is no disc in the picture, and would seem to cover all of it.
    clear = depth_m[..., 0] > np.maximum(_NEAREST_M, 1.5 * sizes_m.sum(axis=1))
    return [frame[rows].astype(np.float32) for frame, rows in zip(beads, clear, strict=True)]


def _by_place(beads: Array, xy: Array) -> Array:
    """(N,) log odds: 1.5 within a bone, and falling with the distance from it in units of its slack."""
    x, y, radius, slack = beads.T
    beyond = (np.sqrt(np.square(xy[:, :1] - x) + np.square(xy[:, 1:] - y)) - radius) / slack
    return 1.5 - 2.5 * np.clip(beyond.min(axis=1, initial=9), 0, 9)


def _counts(colours: Array, beads: Array, size: Size) -> Array:
    """(2,bins): the colours at the bones' cores, and those a little beyond where the agent can be."""
    core, within, around = np.zeros((3, size[1], size[0]), np.uint8)
    x, y, radius, slack = beads[np.abs(beads[:, :2]).max(axis=1, initial=0) < 10 * max(size)].T
    for image, reach in (core, 0.6 * radius), (within, radius + 0.5 * slack), (around, radius + 3 * slack):
        for *centre, reach_px in np.rint([x, y, reach]).astype(int).T.tolist():
            cv2.circle(image, centre, reach_px, 1, -1)
    return colour_counts(colours, core, around > within)
