"""Finds the agent on a stage: what differs from the empty scene, has the colours that move, and reaches in."""

import cv2
import numpy as np

from motionshards.models.manipulation import regions
from motionshards.models.manipulation.colours import log_ratio, relit, shares
from motionshards.models.manipulation.outlines import softly_outlined
from motionshards.models.manipulation.pixels import CHANGED
from motionshards.models.manipulation.scene import Scene
from motionshards.models.manipulation.stage import Stage
from motionshards.schema.arrays import Array

import os
P = [float(x) for x in os.environ.get("P", "1.4 0.5 0.3 1.6 2.5 0 0.3 0.1 0.1 0.1 1 0.2 0.5 2 2.5 0.6 1.0 1.5").split()]
FR = None
_BY_REACH = np.array([-1.5, 0.2, 1.5], np.float32)
"""The log odds that keypoints add: beyond their reach, within it, and on a bone."""
_HALF = np.s_[:, ::2, ::2]


class AgentFinder:
    """It works at half the stage's size. `objects`, (T,H,W) bool, are pixels that are known not to be the agent's."""

    def __init__(self, stage: Stage, scene: Scene, objects: Array, reach: Array | None) -> None:
        self._stage, self._scene = stage, scene
        self._bins, self._valid, self._objects, self._solid, self._plain = (
            np.ascontiguousarray(each[_HALF]) for each in (stage.bins, stage.valid, objects, scene.solid, scene.plain)
        )
        self._reach = None if reach is None else reach[_HALF]
        self._moving = self._solid & stage.stirs[_HALF] & ~self._objects
        self._idle = np.zeros(self._valid.shape[1:], bool)
        self._stirred = self._moving.sum(axis=0) > 1

    def masks(self) -> Array:
        """(T,H,W) bool. The colours are learned from what moves, and once more from the masks that this gives."""
        frames = self._stage.sample(10)
        bins, free = self._bins[frames], self._valid[frames] & ~self._objects[frames]
        moving = np.stack([regions.opened(self._moving[t]) for t in frames])
        by_colour = log_ratio(relit(shares(bins[moving]), P[6]), self._scene.still_shares)
        for _ in range(int(P[10])):
            rough = np.stack([self._cover(t, by_colour) > 0.5 for t in frames])
            by_colour = log_ratio(relit(shares(bins[rough]), P[6]), shares(bins[free & ~rough]))
        self._idle = self._idle_parts(rough, shares(bins[rough]))
        # The half-size pixels are the upper left ones of each four.
        to_stage = np.array([[2.0, 0, 0], [0, 2, 0]])
        covers = (self._cover(t, by_colour) for t in FR or range(len(self._stage)))
        return np.stack([cv2.warpAffine(each, to_stage, self._stage.size, borderMode=cv2.BORDER_REPLICATE) > 0.55 for each in covers])

    def _idle_parts(self, rough: Array, agent_shares: Array) -> Array:
        """(h,w) bool: what the empty scene still shows of the agent, such as a base or an arm that rests.

        It has the agent's colours, the agent does not pass in front of it, and it is joined to the moving parts
        nearly all the time. A hand may also lie apart from them, since a person has two.
        """
        look, shown = self._scene.look.lab, self._valid.any(axis=0)
        bins, edges = self._stage.bins_of(look)[::2, ::2], self._stage.edges_of(look)[::2, ::2]
        crossed = cv2.blur((self._plain > CHANGED).mean(axis=0), (5, 5))
        near = np.stack([regions.grown(mask, 2) for mask in rough])
        idle = np.zeros_like(shown)
        for _ in range(2):
            by_colour = np.clip(log_ratio(relit(agent_shares, P[15]), shares(bins[shown & ~idle])), -3, 3).take(bins)
            odds = 0.5 * (by_colour - P[12]) - P[13] * crossed
            mask = regions.opened(softly_outlined(odds * shown, edges, P[14]) * shown > 0.5)
            idle = np.zeros_like(shown)
            for piece in regions.pieces(mask, self._stage.area / 2000, self._stage.area / 25):
                is_joined = near[:, piece].any(axis=1).mean() >= 0.85
                is_large = 4 * piece.sum() > 0.012 * self._stage.area
                is_second_arm = not self._stage.is_fixed and is_large and (piece & regions.rim(shown, 14)).any()
                if is_joined or (is_second_arm and by_colour[piece].mean() > P[16]):
                    idle |= piece
        global DBG
        DBG = np.dstack([idle * 255, mask * 100, np.clip(odds * 80 + 128, 0, 255)]).astype(np.uint8)
        return idle

    def _cover(self, t: int, by_colour: Array) -> Array:
        """A pixel that never changes can be on a part that never moves, but only if its colour leaves little doubt."""
        changed = np.minimum(self._plain[t], CHANGED) * np.float32(1 / CHANGED)
        if_unchanged = np.clip(P[1] * (by_colour - P[0]), -1.5, P[9]).take(self._bins[t])
        if_unchanged[self._idle] = 1
        if_changed = np.clip(P[2] * by_colour - P[8], -1.5, 0.7).take(self._bins[t])
        if_changed += np.clip(P[3] + P[11] * by_colour, 0, P[3]).take(self._bins[t]) * self._solid[t]
        odds = cv2.blendLinear(if_changed, if_unchanged, changed, 1 - changed)
        if self._reach is not None:
            odds += _BY_REACH.take(self._reach[t])
        odds[~self._valid[t]] = 0
        odds[self._objects[t]] = -0.5
        cover = softly_outlined(odds, self._stage.edges[t, ::2, ::2], P[4]) * self._valid[t]
        return cover * self._reaching_in(t, cover > 0.5)

    def _reaching_in(self, t: int, mask: Array) -> Array:
        """Around the parts of `mask` that stir at some time, and that touch the picture's side or are large."""
        count, labels = cv2.connectedComponents(regions.grown(mask, 1).view(np.uint8))
        area, stirring = (np.bincount(labels[each], minlength=count) for each in (mask, mask & (self._stirred | self._idle)))
        at_side = np.bincount(labels[regions.rim(self._valid[t], 2) | self._objects[t]], minlength=count) > 0
        keep = (stirring > P[7] * area) & (4 * area > np.where(at_side, 0.002, 0.008) * self._stage.area)
        return keep.take(labels)
