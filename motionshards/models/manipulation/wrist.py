"""Finds the gripper that rides with a wrist camera."""

import cv2
import numpy as np

from motionshards.models.manipulation import regions
from motionshards.models.manipulation.colours import log_ratio, shares
from motionshards.models.manipulation.pixels import spread
from motionshards.models.manipulation.stage import Stage
from motionshards.schema.arrays import Array


def gripper_masks(stage: Stage, stays: Array, passes: Array) -> Array:
    """(T,H,W) bool. `stays` and `passes` are as `riding` gives them."""
    some = np.unique(np.linspace(0, len(stage) - 1, 24).round().astype(int))
    lab, bins = stage.lab[some], stage.bins[some]
    usual = stage.look(np.median(lab, axis=0).astype(np.uint8))
    change = np.stack([usual.change(frame) for frame in lab])
    unrest = np.quantile(change, 0.8, axis=0).astype(np.float32)
    calm = unrest < max(np.quantile(unrest, 0.08), 4)
    stayed, passed = stays.sum(axis=0), passes.sum(axis=0)
    core = regions.opened(calm & (passed <= 0.1 * len(passes)), 2)
    core = regions.touching(regions.grown(core, 4), (stayed > 2 * passed + 2), 10) & core
    scene = passed > 2 * stayed + 0.1 * len(passes)
    masks = np.broadcast_to(core, bins.shape)
    outside = np.broadcast_to(scene, bins.shape)
    place = np.where(core, np.float32(0.9), np.where(scene, np.float32(0.05), np.float32(0.4)))
    for frames in some, some, range(len(stage)):
        by_colour = np.clip(log_ratio(shares(bins[masks]), shares(bins[outside])), -4, 3)
        place = np.clip(cv2.GaussianBlur(place, (0, 0), 3), 0.01, 0.9)
        by_place = np.log(place / (1 - place))
        found = []
        for t in frames:
            odds = by_colour.take(stage.bins[t]) + 0.7 * by_place
            mask = regions.opened(regions.closed(spread(odds, stage.lab[t], 6.0, 30.0) > 0))
            found.append(regions.touching(mask, core, 20))
        masks = np.stack(found)
        outside = ~masks
        place = masks.mean(axis=0, dtype=np.float32)
    return masks
