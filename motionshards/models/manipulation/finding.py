"""Tells how a camera is mounted, and then finds the agent and the objects in the way that suits it."""

import dataclasses

import cv2
import numpy as np

from motionshards.geometry.masks import ids_in
from motionshards.models.manipulation import camera_motion, regions
from motionshards.models.manipulation.agent import AgentFinder, is_borne_out
from motionshards.models.manipulation.camera_motion import Step
from motionshards.models.manipulation.gripper import gripper_masks
from motionshards.models.manipulation.held import carried_masks, held_things
from motionshards.models.manipulation.motion import moving_past, moving_steps
from motionshards.models.manipulation.moved import Moved, moved_things, seeded_masks
from motionshards.models.manipulation.records import ON_BONE, Found, Thing, Told
from motionshards.models.manipulation.scene import empty_scene, without
from motionshards.models.manipulation.stage import Stage, share_on_stage
from motionshards.schema.arrays import Array

FEWEST_FRAMES = 6
_SHORTEST_SIDE_PX = 40
_RIDER_SHARE = 0.035
"""Before a wrist camera, at least this share of the picture is edges that ride with it."""
_SURE, _PROOF_OF_AGENT = 0.22, 0.6
"""From these scores, a thing is surely a moved object, and what moved it is an agent even if it does not reach in."""


def find(rgb: Array, time_s: Array, told: Told, may_refuse: bool = False) -> Found | None:
    """`rgb` is (T,H,W,3) uint8. With `may_refuse`, None says that a head turns too far for one stretch."""
    if len(rgb) < FEWEST_FRAMES or min(rgb.shape[1:3]) < _SHORTEST_SIDE_PX:
        return _unaided(rgb, time_s, told, [camera_motion.NO_STEP] * (len(rgb) - 1))
    if told.mount == "fixed":
        return _on_stage(Stage(rgb, time_s), told)
    grey = np.stack([cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in rgb])
    steps, size = camera_motion.steps_between(grey), (rgb.shape[2], rgb.shape[1])
    if told.mount is None and camera_motion.is_fixed(steps):
        return _on_stage(Stage(rgb, time_s), dataclasses.replace(told, mount="fixed"))
    if told.mount != "head" and (found := _on_wrist(rgb, time_s, told, grey, steps)):
        return found
    # Parallax would pass for an agent, unless keypoints say where that is.
    if told.reach is None and camera_motion.roams(steps, size, np.ptp(time_s)):
        return _unaided(rgb, time_s, told, steps)
    to_reference = camera_motion.to_reference(grey, steps)
    if share_on_stage(to_reference, size) < 0.5:
        return None if may_refuse else _unaided(rgb, time_s, told, steps)
    return _on_stage(Stage(rgb, time_s, to_reference), told)


def _given(told: Told) -> dict[int, Array]:
    if told.ids is None:
        return {}
    return {id: told.ids == id for id in ids_in(told.ids)}


def _carried(stage: Stage, told: Told, agent: Array, steps: list[Step]) -> list[Thing]:
    """The objects that are known already, before a camera whose frames cannot be laid over each other."""
    known = _given(told) | {seed.id: carried_masks(stage, agent, seed.mask, seed.frame)[0] for seed in told.seeds}
    return [Thing(masks, moving_past(masks, steps), id) for id, masks in known.items()]


def _unaided(rgb: Array, time_s: Array, told: Told, steps: list[Step]) -> Found:
    """The pictures tell nothing here, so only what was told is kept."""
    agent = np.zeros(rgb.shape[:3], bool) if told.reach is None else told.reach == ON_BONE
    if min(rgb.shape[1:3]) < _SHORTEST_SIDE_PX:
        told = dataclasses.replace(told, seeds=())
    if told.ids is None and not told.seeds:
        return Found(told.mount, agent, [])
    return Found(told.mount, agent, _carried(Stage(rgb, time_s), told, agent, steps))


def _on_wrist(rgb: Array, time_s: Array, told: Told, grey: Array, steps: list[Step]) -> Found | None:
    """None if the camera is not said to be on a wrist, and too little rides with it."""
    stays, passes = camera_motion.riding(grey, steps)
    if told.mount != "wrist" and camera_motion.rider_outline(stays, passes).mean() <= _RIDER_SHARE:
        return None
    stage = Stage(rgb, time_s)
    gripper = gripper_masks(stage, stays, passes, told.reach)
    things = _carried(stage, told, gripper, steps)
    if told.seeks_objects:
        travel_px = np.array([step.travel_px for step in steps])
        things += held_things(stage, gripper, stays, passes, travel_px, told.grips, things)
    return Found("wrist", gripper, things)


def _on_stage(stage: Stage, told: Told) -> Found:
    """The agent is found twice: first to judge the candidates by, and then without the objects."""
    reach = None if told.reach is None else stage.all_onto(told.reach)
    scene, objects = empty_scene(stage), np.zeros_like(stage.valid)
    if reach is not None and not is_borne_out(stage, scene, reach):
        reach = None
    agent = AgentFinder(stage, scene, objects, reach).masks()
    moved = [Moved(stage.all_onto(masks), id=id) for id, masks in _given(told).items()]
    moved += [Moved(seeded_masks(stage, scene, agent, seed), id=seed.id) for seed in told.seeds]
    if told.seeks_objects:
        moved += moved_things(stage, scene, agent, reach, told.grips, moved)
    if moved:
        for each in moved:
            objects |= each.masks
            for place, t in each.vacated:
                scene = without(stage, scene, regions.grown(place, 1) | (regions.grown(place, 6) & ~agent[t]), t)
        agent = AgentFinder(stage, scene, objects, reach).masks() & ~objects

    reaches_in = np.mean([(agent[t] & stage.side(t)).any() for t in range(len(stage))]) >= 0.2
    is_proven = any(each.score >= _PROOF_OF_AGENT for each in moved) or (reach is not None and reach.any())
    if not (reaches_in or is_proven):
        agent[:] = False
        moved = [each for each in moved if each.id is not None]
    things = []
    for each in moved:
        moving = moving_steps(stage, each.masks, agent)
        if each.departs is not None and not moving.any():
            moving[each.departs] = True
        things.append(Thing(stage.all_off(each.masks), moving, each.id, each.id is not None or each.score >= _SURE))
    mount = told.mount or ("head" if agent.any() else None)
    return Found(mount, stage.all_off(agent), things)
