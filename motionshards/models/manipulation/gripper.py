"""Finds the gripper that rides with a wrist camera."""

import cv2
import numpy as np

from motionshards.geometry.masks import distance_to
from motionshards.models.manipulation import regions
from motionshards.models.manipulation.colours import counts_of, log_ratio, relit, shares, shares_of
from motionshards.models.manipulation.outlines import outlined_roughly
from motionshards.models.manipulation.records import ON_BONE
from motionshards.models.manipulation.stage import Stage
from motionshards.schema.arrays import Array


def gripper_masks(stage: Stage, stays: Array, passes: Array, reach: Array | None) -> Array:
    """(T,H,W) bool. `stays` and `passes` are as `riding` gives them."""
    frames, side = stage.sample(12), stage.side(0)
    bins = stage.bins[frames]
    usual = _usual_place(stage, stays, passes)
    if reach is not None:
        usual |= (reach == ON_BONE).mean(axis=0) > 0.5
    if not usual.any():
        return np.zeros(stage.valid.shape, bool)
    # What the gripper holds rides along too, but lies at its far end.
    depth_px = distance_to(side)
    beyond = (distance_to(usual) / np.sqrt(stage.area)).astype(np.float32)
    near_side = depth_px <= 0.7 * depth_px[usual].max()
    # A finger that opens and closes has no usual place, but its colours are found beside that place and nowhere else.
    beside, afar = shares(bins[:, near_side & (beyond < 0.2)]), shares(bins[:, beyond > 0.2])
    by_place = np.where(usual, np.float32(0.3), np.maximum(-0.2 - 7 * beyond, -1.1 - beyond))

    def mask_at(t: int) -> Array:
        odds = np.clip(0.6 * by_colour, -2, 2).take(stage.bins[t]) + by_place
        if t < len(passes):
            odds -= 0.5 * passes[t]
        return regions.touching(outlined_roughly(odds, stage.edges[t], 8), side & (beyond < 0.3), 4)

    rough = np.broadcast_to(usual, bins.shape)
    for _ in range(3):
        own = 0.85 * relit(shares(bins[rough & near_side]), 0.3) + 0.15 * beside
        by_colour = log_ratio(own, 0.97 * afar + 0.03 * shares(bins[~rough]))
        rough = np.stack([mask_at(t) for t in frames])
    often = cv2.blur(rough.mean(axis=0, dtype=np.float32), (9, 9))
    by_place = 0.5 * by_place + 1.2 * often - 0.9
    return np.stack([mask_at(t) for t in range(len(stage))])


def _usual_place(stage: Stage, stays: Array, passes: Array) -> Array:
    """(H,W) bool: where the colours that stay put while the scene goes by are most of the time."""
    staying, passing = (shares_of(counts_of(stage.bins[:-1][each])) for each in (stays, passes))
    by_colour = np.clip(log_ratio(staying, passing), -2, 2)
    frames = stage.sample(16)
    usual_look = stage.look(np.median(stage.lab[frames], axis=0).astype(np.uint8))
    unrest = np.mean([np.minimum(usual_look.change(stage.lab[t], 0.8, 1.25)[1], 24) for t in frames], axis=0)
    stayed, passed = stays.sum(axis=0), passes.sum(axis=0)
    odds = 0.5 * by_colour.take(stage.bins[frames]).mean(axis=0) + (stayed - 2 * passed) / (stayed + passed + 4.0)
    odds += np.clip(0.3 - unrest / max(unrest.mean(), 1), -1, 0.3)
    mean_edges = cv2.morphologyEx(usual_look.lab[..., 0], cv2.MORPH_GRADIENT, None)
    mask = outlined_roughly(odds.astype(np.float32), mean_edges, 12)
    return regions.touching(regions.touching(mask, stage.side(0), 4), stayed > 2 * passed + 2, 20)
