"""Finds the gripper that rides with a wrist camera."""

import cv2
import numpy as np

from motionshards.geometry.masks import distance_to
from motionshards.models.manipulation import regions
from motionshards.models.manipulation.colours import log_ratio, relit, shares
from motionshards.models.manipulation.outlines import outlined_roughly
from motionshards.models.manipulation.records import ON_BONE
from motionshards.models.manipulation.stage import Stage
from motionshards.schema.arrays import Array


def gripper_masks(stage: Stage, stays: Array, passes: Array, reach: Array | None) -> Array:
    """(T,H,W) bool. `stays` and `passes` are as `riding` gives them."""
    frames, side = stage.sample(12), stage.side(0)
    bins, usual = stage.bins[frames], _usual_place(stage, stays, passes)
    if reach is not None:
        usual |= (reach == ON_BONE).mean(axis=0) > 0.5
    if not usual.any():
        return np.zeros(stage.valid.shape, bool)
    along, beyond = along_gripper(usual), distance_to(usual) / np.float32(np.sqrt(stage.area))
    # What the gripper holds rides along too, but lies at its far end. A finger that opens has no usual place, but its
    # colours are found beside that place and not ahead of it.
    root = along <= 0.7
    beside = shares(bins[:, root & (beyond < 0.25)])
    ahead = shares(bins[:, (along > 1.1) | (beyond > 0.6)])
    by_place = np.where(usual, np.float32(0.3), np.maximum(-0.2 - 7 * beyond, -0.9 - beyond))
    by_place -= np.clip(2 * along - 2, 0, 1)

    def mask_at(t: int) -> Array:
        odds = np.clip(0.6 * by_colour, -2, 2).take(stage.bins[t]) + by_place
        if t < len(passes):
            odds -= 0.4 * passes[t]
        return regions.touching(outlined_roughly(odds, stage.edges[t], 8), side & root, 4)

    rough = np.broadcast_to(usual, bins.shape)
    for _ in range(3):
        own = 0.92 * relit(shares(bins[rough & root]), 0.3) + 0.08 * beside
        by_colour = log_ratio(own, 0.97 * ahead + 0.03 * shares(bins[~rough]))
        rough = np.stack([mask_at(t) for t in frames])
    often = cv2.blur(rough.mean(axis=0, dtype=np.float32), (9, 9))
    by_place = 0.6 * by_place + 1.2 * often - 0.8
    return np.stack([mask_at(t) for t in range(len(stage))])


def along_gripper(usual: Array) -> Array:
    """(H,W) float32: 0 at the side of the picture from which the gripper `usual` reaches in, and 1 at its tips."""
    places = np.indices(usual.shape, np.float32)
    y, x = places[0], places[1]
    from_sides = y, y[::-1], x, x[:, ::-1]
    from_side = max(from_sides, key=lambda distance: (usual & (distance < 3)).sum())
    return from_side / (from_side[usual].max() + 1)


def _usual_place(stage: Stage, stays: Array, passes: Array) -> Array:
    """(H,W) bool: where the colours that stay put while the scene goes by are most of the time."""
    staying, passing = (shares(stage.bins[:-1][each]) for each in (stays, passes))
    by_colour = np.clip(log_ratio(staying, passing), -2, 2)
    frames = stage.sample(16)
    usual_look = stage.look(np.median(stage.lab[frames], axis=0).astype(np.uint8))
    unrest = np.mean([np.minimum(usual_look.change(stage.lab[t], 0.8, 1.25)[1], 24) for t in frames], axis=0)
    stayed, passed = stays.sum(axis=0), passes.sum(axis=0)
    odds = 0.5 * by_colour.take(stage.bins[frames]).mean(axis=0) + (stayed - 2 * passed) / (stayed + passed + 4.0)
    odds += np.clip(0.3 - unrest / max(unrest.mean(), 1), -1, 0.3)
    mask = outlined_roughly(odds.astype(np.float32), stage.edges_of(usual_look.lab), 10)
    return regions.touching(regions.touching(mask, stage.side(0), 4), stayed > 2 * passed + 2, 20)
