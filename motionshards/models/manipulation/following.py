"""Follows a thing from the frame in which it rests, by its colours and the flow."""

import cv2
import numpy as np

from motionshards.geometry.flow import warp
from motionshards.geometry.masks import distance_to
from motionshards.models.manipulation import regions
from motionshards.models.manipulation.candidates import Anchor
from motionshards.models.manipulation.colours import log_ratio, shares
from motionshards.models.manipulation.pixels import CHANGED, spread
from motionshards.schema.arrays import Array

_CELL_PX = 4
"""Of the grid on which the path is sought."""


def follow(anchor: Anchor, mask: Array) -> Array:
    """(T,H,W) bool, in the order of the anchor's frames: the thing that `mask` shows in the first of them."""
    stage, frames = anchor.stage, anchor.frames
    core = regions.shrunk(mask, 1)
    own = shares(stage.bins[anchor.frame][core if core.sum() > 0.4 * mask.sum() else mask])
    others = 0.5 * anchor.agent_shares(mask) + 0.5 * anchor.scene.scene_shares
    by_colour = np.clip(log_ratio(own, others) - 0.5, -3, 3)
    masks = np.zeros(anchor.change.shape, bool)
    masks[0] = mask
    leaves = _last_at_home(anchor, mask)
    for step in range(1, leaves + 1):
        masks[step] = mask & ~regions.opened(anchor.change[step] > 1.5 * CHANGED)
    odds = [_odds(anchor, step, by_colour, mask) for step in range(leaves, len(frames))]
    path = _path(anchor, leaves, odds, mask)
    shape, radius_px = mask, np.sqrt(mask.sum() / np.pi)
    for place in range(1, len(odds)):
        step = leaves + place
        expected = regions.shifted(shape.astype(np.float32), path[place] - regions.centre(shape)) > 0.5
        outside = distance_to(expected) / (0.4 * radius_px + 1)
        total = odds[place] + 1.0 - np.minimum(outside, 6)
        found = regions.closed(spread(total.astype(np.float32), stage.lab[frames[step]], 3.0, 30.0) > 0)
        found = regions.filled(regions.touching(found, expected)) & stage.valid[frames[step]]
        masks[step] = found
        if 0.5 * mask.sum() < found.sum() < 2.5 * mask.sum():
            shape = found
    return masks


def _last_at_home(anchor: Anchor, mask: Array) -> int:
    """The last step at which a good part of the thing is plainly where it was."""
    change = anchor.change[:, mask]
    telling = change[np.argsort((change > CHANGED).mean(axis=1))[-len(change) // 4 :]].min(axis=0) > CHANGED
    if telling.sum() < 0.2 * mask.sum():
        telling[:] = True
    stays = (change[:, telling] < 0.6 * CHANGED).mean(axis=1) > 0.6
    return int(np.flatnonzero(stays)[-1]) if stays.any() else 0


def _odds(anchor: Anchor, step: int, by_colour: Array, home: Array) -> Array:
    """(H,W) float32: the log of the odds that each pixel shows the thing, wherever it is."""
    t = anchor.frames[step]
    changed = np.minimum(anchor.change[step], CHANGED).astype(np.float32) / CHANGED
    changed[home | ~anchor.valid[step]] = 1
    return by_colour.take(anchor.stage.bins[t]) + 4 * (changed - 1) - 5 * ~anchor.stage.valid[t].astype(bool)


def _path(anchor: Anchor, leaves: int, odds: list[Array], mask: Array) -> Array:
    """(S,2): the likeliest place of the thing's centre at each step from `leaves`, given all the steps."""
    stage, frames = anchor.stage, anchor.frames[leaves:]
    grid = stage.size[0] // _CELL_PX, stage.size[1] // _CELL_PX
    radius = max(np.sqrt(mask.sum() / np.pi) / _CELL_PX, 0.8)
    fits = []
    for each in odds:
        share = cv2.resize(1 / (1 + cv2.exp(-each.astype(np.float32))), grid, interpolation=cv2.INTER_AREA)
        inner, outer = (cv2.GaussianBlur(share, (0, 0), scale * radius) for scale in (0.55, 1.5))
        fits.append(np.exp(7 * np.maximum(inner - 0.5 * outer, 0)))

    def stepped(belief: Array, source: int, target: int) -> Array:
        back = cv2.resize(stage.flow(max(source, target), min(source, target)), grid) / _CELL_PX
        carried = 0.5 * belief + 0.5 * warp(belief, back if target > source else -back)
        near, far = cv2.GaussianBlur(carried, (0, 0), 0.8), cv2.GaussianBlur(carried, (0, 0), 3)
        return 0.8 * near + 0.2 * far + 1e-7

    belief = cv2.resize(mask.astype(np.float32), grid, interpolation=cv2.INTER_AREA)
    onwards = [belief / belief.sum()]
    for place in range(1, len(frames)):
        belief = stepped(onwards[-1], frames[place - 1], frames[place]) * fits[place]
        onwards.append(belief / belief.sum())
    path, later = np.zeros((len(frames), 2)), np.ones_like(belief)
    for place in range(len(frames) - 1, 0, -1):
        both = onwards[place] * later
        near = regions.grown(both == both.max(), 1)
        y, x = np.nonzero(near)
        path[place] = (np.average([x, y], axis=1, weights=both[near]) + 0.5) * _CELL_PX - 0.5
        later = later * fits[place]
        later = stepped(later / later.sum(), frames[place], frames[place - 1])
    path[0] = regions.centre(mask)
    return path
