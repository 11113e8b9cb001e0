"""What the scene looks like without the agent, and which colours are the agent's."""

import dataclasses

import cv2
import numpy as np

from motionshards.models.manipulation import regions
from motionshards.models.manipulation.colours import counts_of, log_ratio, shares
from motionshards.models.manipulation.outlines import box_around
from motionshards.models.manipulation.pixels import CHANGED, commonest
from motionshards.models.manipulation.stage import Look, Stage
from motionshards.schema.arrays import Array

_SAMPLES = 16
"""So many frames decide what the empty scene looks like, and which colours are whose."""
_NEW_EDGE = 14
_SHADOWS = 0.45, 1.15
"""The empty scene has few shadows of its own, so a surface is seldom much lighter than there."""


@dataclasses.dataclass(frozen=True)
class Scene:
    look: Look
    plain: Array
    """(T,H,W) uint8: how far each frame differs from the empty scene."""
    unshaded: Array
    """The same, not counting shadows."""
    solid: Array
    """(T,H,W) bool: the pixels that differ in a way that no shadow does."""
    moving_counts: Array
    """(T,BINS): the colours of what moves in each frame, which is mostly the agent."""
    still_shares: Array


def _solid(edges: Array, old_edges: Array, plain: Array, unshaded: Array) -> Array:
    """A shadow keeps a surface's hue, and has no sharp edge."""
    near_new_edge = regions.grown(cv2.subtract(edges, old_edges) > _NEW_EDGE, 2)
    return (unshaded > 1.3 * CHANGED) | (near_new_edge & (plain > 1.3 * CHANGED))


def _edges_of(stage: Stage, look: Look) -> Array:
    return cv2.dilate(stage.edges_of(look.lab), None)


def empty_scene(stage: Stage) -> Scene:
    """Each pixel's commonest look, in which frames count for less if it stirs or has the agent's colours there."""
    frames = stage.sample(_SAMPLES)
    lab, bins, stirs, valid = stage.lab[frames], stage.bins[frames], stage.stirs[frames], stage.valid[frames]
    weights = valid * np.where(stirs, np.float32(0.3), np.float32(1))
    look = stage.look(commonest(lab[::2], weights[::2]))
    edges, moving, still = _edges_of(stage, look), [], []
    for t in frames:
        plain, unshaded = look.change(stage.lab[t], *_SHADOWS)
        moving.append(stage.bins[t][regions.shrunk(_solid(stage.edges[t], edges, plain, unshaded), 1) & stage.stirs[t]])
        still.append(stage.bins[t, ::2][((plain < CHANGED) & ~stage.stirs[t] & stage.valid[t])[::2]])
    moving_shares, still_shares = shares(np.concatenate(moving)), shares(np.concatenate(still))

    unlike_agent = 1 / (1 + np.exp(np.clip(1.5 * log_ratio(moving_shares, still_shares), -3, 4)))
    weights *= np.stack([cv2.blur(unlike_agent.take(each), (3, 3)) for each in bins])
    look = stage.look(commonest(lab, weights))
    plain, unshaded = stage.changes(look, np.arange(len(stage)), _SHADOWS)
    edges = _edges_of(stage, look)
    solid = np.stack([_solid(stage.edges[t], edges, plain[t], unshaded[t]) for t in range(len(stage))])
    moving_counts = np.stack([counts_of(stage.bins[t][solid[t] & stage.stirs[t]]) for t in range(len(stage))])
    return Scene(look, plain, unshaded, solid, moving_counts, still_shares)


def without(stage: Stage, scene: Scene, place: Array, t: int) -> Scene:
    """The scene as frame `t` shows it at `place`, where it may have held an object that lay there for long."""
    look = stage.look(np.where(place[..., None], stage.lab[t], scene.look.lab))
    box = box_around(place, 3)
    part, edges = stage.look(look.lab[box].copy()), _edges_of(stage, look)[box]
    plain, unshaded, solid = scene.plain.copy(), scene.unshaded.copy(), scene.solid.copy()
    for t in range(len(stage)):
        plain[t][box], unshaded[t][box] = (
            np.stack(part.change(stage.lab[t][box].copy(), *_SHADOWS)) * stage.valid[t][box]
        )
        solid[t][box] = _solid(stage.edges[t][box], edges, plain[t][box], unshaded[t][box])
    return dataclasses.replace(scene, look=look, plain=plain, unshaded=unshaded, solid=solid)
