"""Puts the steps together, for one stretch of frames."""

import dataclasses
from collections.abc import Mapping

import cv2
import numpy as np

from motionshards.geometry.masks import ids_in
from motionshards.models.manipulation import camera_motion, regions
from motionshards.models.manipulation.agent import AgentFinder
from motionshards.models.manipulation.motion import moving_steps
from motionshards.models.manipulation.moved import moved_things
from motionshards.models.manipulation.scene import empty_scene, without
from motionshards.models.manipulation.stage import Stage
from motionshards.models.manipulation.gripper import gripper_masks
from motionshards.models.manipulation.held import held_things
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
    score: float = 0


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
            stage = Stage(rgb, time_s)
            gripper = gripper_masks(stage, stays, passes, None)
            held = held_things(stage, gripper, stays, passes, np.array([step.travel_px for step in steps]))
            return Found("wrist", gripper, [Thing(m, v, True, None, s) for m, v, s in held])
    if mount is None and sum(step.travel_px for step in steps) > 45 * np.ptp(time_s):
        return Found(None, nothing, given)
    stage = Stage(rgb, time_s, None if mount == "fixed" else camera_motion.to_reference(grey, steps))
    scene = empty_scene(stage)
    objects, things = np.zeros_like(stage.valid), given

    def off(masks: Array) -> Array:
        return np.stack([stage.off(t, mask.view(np.uint8)) for t, mask in enumerate(masks)]).view(bool)

    agent = AgentFinder(stage, scene, objects, None).masks()
    best = 0.0
    for masks, score, pursuit in moved_things(stage, scene, agent):
        if things and score < 0.5:
            continue
        best = max(best, score)
        objects |= masks
        place = regions.grown(pursuit.home, 6) & ~agent[pursuit.anchor.frames[pursuit.candidate.gone]] | regions.grown(pursuit.home, 1)
        scene = without(stage, scene, place, pursuit.anchor.frames[pursuit.candidate.gone])
        things.append(Thing(off(masks), moving_steps(stage, masks), score > 0.2, None, score))
    if things:
        agent = AgentFinder(stage, scene, objects, None).masks() & ~objects
    agent = off(agent)
    if best < 0.45 and (agent & regions.rim(~nothing[0], 3)).any(axis=(1, 2)).mean() < 0.3:
        return Found(mount, nothing, things if told.ids is not None else [])
    return Found(mount or "head", agent, things)
