"""Finds the agent on a stage: what differs from the empty scene, has the colours that move, and reaches in."""

import dataclasses

import cv2
import numpy as np

from motionshards.models.manipulation import regions
from motionshards.models.manipulation.colours import log_ratio, shares
from motionshards.models.manipulation.pixels import CHANGED, commonest, spread
from motionshards.models.manipulation.stage import Look, Stage
from motionshards.schema.arrays import Array

_SAMPLES = 20
"""So many frames decide what the empty scene looks like, and which colours are whose."""


@dataclasses.dataclass(frozen=True)
class Scene:
    """The empty scene, and how each frame differs from it."""

    look: Look
    change: Array
    """(T,H,W) uint8, not counting shadows."""
    agent_shares: Array
    scene_shares: Array


def sample_frames(stage: Stage) -> Array:
    return np.unique(np.linspace(0, len(stage) - 1, _SAMPLES).round().astype(int))


def empty_scene(stage: Stage, objects: Array | None = None, before: Scene | None = None) -> Scene:
    """`objects`, (T,H,W) bool, are pixels that are known to be neither the scene nor the agent."""
    frames = sample_frames(stage)
    lab, bins, stirs, free = stage.lab[frames], stage.bins[frames], stage.stirs[frames], stage.valid[frames]
    if objects is not None:
        free = free & ~np.stack([regions.grown(objects[t], 1) for t in frames])
    weights = free * np.where(stirs, np.float32(0.3), np.float32(1))
    look = before.look if before else stage.look(commonest(lab[::2], weights[::2]))
    changed = np.stack([look.change(frame) > CHANGED for frame in lab])
    moving = np.stack([regions.shrunk(each, 1) for each in changed]) & stirs & free
    agent_shares = shares(bins[moving])
    scene_shares = shares(bins[:, ::2][(~changed & ~stirs & free)[:, ::2]])

    unlike_agent = 1 / (1 + np.exp(np.clip(1.5 * log_ratio(agent_shares, scene_shares), -3, 4)))
    weights *= np.stack([cv2.blur(unlike_agent.take(each), (3, 3)) for each in bins])
    look = stage.look(commonest(lab, weights))
    change = np.stack([look.change(frame) for frame in stage.lab]) * stage.valid
    return Scene(look, change, agent_shares, scene_shares)


def agent_masks(stage: Stage, scene: Scene, objects: Array) -> Array:
    """(T,H,W) bool."""
    by_colour = log_ratio(scene.agent_shares, scene.scene_shares)
    frames = sample_frames(stage)
    rough = np.stack([_mask(stage, scene, t, by_colour, objects[t]) for t in frames])
    bins, free = stage.bins[frames], stage.valid[frames] & ~objects[frames]
    by_colour = log_ratio(shares(bins[rough]), shares(bins[free & ~rough]))
    return np.stack([_mask(stage, scene, t, by_colour, objects[t]) for t in range(len(stage))])


def _mask(stage: Stage, scene: Scene, t: int, by_colour: Array, objects: Array) -> Array:
    colour = np.clip(by_colour, -3, 3).take(stage.bins[t])
    change = np.minimum(scene.change[t], 2 * CHANGED).astype(np.float32) / CHANGED
    plain = np.minimum(scene.look.change(stage.lab[t], 1.0), CHANGED).astype(np.float32) / CHANGED
    odds = 0.7 * colour + 1.5 * change + 1.0 * plain - 1.8
    odds[objects] = -1
    mask = (spread(odds, stage.lab[t], 8.0, 30.0) > 0) & stage.valid[t] & ~objects
    mask = regions.closed(mask)
    seeds = regions.opened(mask & (scene.change[t] > CHANGED)) & stage.stirs[max(t - 3, 0) : t + 4].any(axis=0)
    mask = regions.touching(mask, seeds, 10)
    near = regions.grown(mask, 3)
    return mask & regions.touching(near, stage.side(t)) | mask & regions.touching(near, seeds, stage.area // 100)
