"""Puts the steps together, for one stretch of frames."""

import dataclasses
from collections.abc import Mapping

import cv2
import numpy as np

from motionshards.geometry.masks import ids_in
from motionshards.models.manipulation import camera_motion, regions
from motionshards.models.manipulation.agent import agent_masks, empty_scene
from motionshards.models.manipulation.candidates import Anchor
from motionshards.models.manipulation.following import follow
from motionshards.models.manipulation.stage import Stage
from motionshards.models.manipulation.wrist import gripper_masks
from motionshards.schema.arrays import Array

_FEWEST_FRAMES = 6
_SHORTEST_SIDE_PX = 48


@dataclasses.dataclass(frozen=True)
class Told:
    """What is known without looking."""

    mount: str | None = None
    reach: Array | None = None
    """(T,H,W) from keypoints: 2 where the agent is, 1 where it may be, and 0 beyond."""
    ids: Array | None = None
    """(T,H,W): the objects' masks. No others are then sought."""
    earlier: Mapping[int, Array] = dataclasses.field(default_factory=dict)
    """By id, the masks in the first frame of the objects that an earlier stretch found."""


@dataclasses.dataclass(frozen=True)
class Thing:
    masks: Array
    """(T,H,W) bool."""
    moving: Array
    """(T-1,) bool: whether it moves from each frame to the next."""
    is_sure: bool = True
    id: int | None = None
    """None for one that is new."""


@dataclasses.dataclass(frozen=True)
class Found:
    mount: str | None
    agent: Array
    """(T,H,W) bool."""
    things: list[Thing]


def _moving(masks: Array) -> Array:
    places = np.array([regions.centre(each) if each.any() else (np.nan, np.nan) for each in masks])
    return (np.linalg.norm(np.diff(places, axis=0), axis=1) > 1.5) & (masks[1:] & ~masks[0]).any(axis=(1, 2))


def find(rgb: Array, time_s: Array, told: Told) -> Found:
    mount, nothing = told.mount, np.zeros(rgb.shape[:3], bool)
    given = (
        [] if told.ids is None else [Thing(told.ids == id, _moving(told.ids == id), id=id) for id in ids_in(told.ids)]
    )
    if len(rgb) < _FEWEST_FRAMES or min(rgb.shape[1:3]) < _SHORTEST_SIDE_PX:
        return Found(mount, nothing, given)
    grey = np.stack([cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in rgb])
    steps = camera_motion.steps_between(grey)
    if mount is None and camera_motion.is_fixed(steps):
        mount = "fixed"
    if mount in (None, "wrist"):
        stays, passes = camera_motion.riding(grey, steps)
        if mount == "wrist" or camera_motion.rider_outline(stays, passes).mean() > 0.035:
            return Found("wrist", gripper_masks(Stage(rgb, time_s), stays, passes), given)
    if mount is None and sum(step.travel_px for step in steps) > 45 * np.ptp(time_s):
        return Found(None, nothing, given)
    stage = Stage(rgb, time_s, None if mount == "fixed" else camera_motion.to_reference(grey, steps))
    scene = empty_scene(stage)
    anchor = Anchor(stage, scene, np.arange(len(stage)))
    objects, things = np.zeros_like(stage.valid), given

    def off(masks: Array) -> Array:
        return np.stack([stage.off(t, mask.view(np.uint8)) for t, mask in enumerate(masks)]).view(bool)

    best = max(anchor.candidates(), key=lambda each: each.score, default=None)
    if told.ids is None and best and best.score > 0.25:
        objects = follow(anchor, best.mask)
        things.append(Thing(off(objects), _moving(objects)))
        scene = empty_scene(stage, objects, scene)
    agent = off(agent_masks(stage, scene, objects))
    if (agent & regions.rim(~nothing[0], 3)).any(axis=(1, 2)).mean() < 0.3:
        return Found(mount, nothing, things if told.ids is not None else [])
    return Found(mount or "head", agent, things)
