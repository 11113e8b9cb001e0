"""Finds the agent on a stage: what differs from the empty scene, has the colours that move, and reaches in."""

import cv2
import numpy as np

from motionshards.geometry.masks import distance_to
from motionshards.models.manipulation import regions
from motionshards.models.manipulation.colours import log_ratio, relit, shares
from motionshards.models.manipulation.outlines import outlined, softly_outlined
from motionshards.models.manipulation.pixels import CHANGED
from motionshards.models.manipulation.records import BEYOND_REACH, ON_BONE
from motionshards.models.manipulation.scene import Scene
from motionshards.models.manipulation.stage import Stage
from motionshards.schema.arrays import Array

_BY_REACH = np.array([-1.8, 0.1, 1.8], np.float32)
"""The log odds that keypoints add: beyond their reach, within it, and on a bone."""
_HALF = np.s_[:, ::2, ::2]
_TO_STAGE = np.array([[2.0, 0, 0], [0, 2, 0]])


def is_borne_out(stage: Stage, scene: Scene, reach: Array) -> bool:
    """Whether the picture changes where the bones come and go. With a wrong calibration it does not."""
    frames = stage.sample(10)
    on_bone = reach[frames] == ON_BONE
    passing = on_bone & (on_bone.mean(axis=0) < 0.35)
    return bool(passing.sum() < 0.01 * stage.area or (scene.plain[frames][passing] > CHANGED).mean() > 0.3)


class AgentFinder:
    """It works at half the stage's size. `objects`, (T,H,W) bool, are pixels that are known not to be the agent's."""

    def __init__(self, stage: Stage, scene: Scene, objects: Array, reach: Array | None) -> None:
        self._stage, self._scene, self._area = stage, scene, stage.area / 4
        self._bins, self._valid, self._objects, self._solid, self._plain = (
            np.ascontiguousarray(each[_HALF]) for each in (stage.bins, stage.valid, objects, scene.solid, scene.plain)
        )
        self._reach = None if reach is None else reach[_HALF]
        self._moving = self._solid & stage.stirs[_HALF] & ~self._objects
        self._stirred = self._moving.sum(axis=0) > 1
        if self._reach is not None:
            self._stirred |= (self._reach == ON_BONE).any(axis=0)

    def masks(self) -> Array:
        """(T,H,W) bool. The colours are learned from what moves, and once more from the masks that this gives."""
        frames = self._stage.sample(10)
        bins, free = self._bins[frames], self._valid[frames] & ~self._objects[frames]
        moving = np.stack([regions.opened(self._moving[t]) for t in frames])
        if self._reach is not None:
            moving |= (self._reach[frames] == ON_BONE) & free
        by_colour = log_ratio(relit(shares(bins[moving]), 0.3), self._scene.still_shares)
        rough = np.stack([self._cover(t, by_colour, np.zeros_like(self._stirred)) > 0.5 for t in frames])
        own = shares(bins[rough])
        by_colour, idle = log_ratio(relit(own, 0.3), shares(bins[free & ~rough])), self._idle_parts(frames, rough, own)
        masks = np.zeros_like(self._stage.valid)
        for t in range(len(masks)):
            cover = self._cover(t, by_colour, idle)
            masks[t] = cv2.warpAffine(cover, _TO_STAGE, self._stage.size, borderMode=cv2.BORDER_REPLICATE) > 0.55
        return masks

    def _idle_parts(self, frames: Array, rough: Array, own: Array) -> Array:
        """What the empty scene still shows of the agent, such as a base or an arm that rests.

        Such a part has the agent's colours, and is joined to the moving parts nearly all the time. Before a camera on
        the head it may also lie apart from them, since a person has two arms.
        """
        look, shown = self._scene.look.lab, self._valid.max(axis=0)
        bins, edges = self._stage.bins_of(look)[::2, ::2], self._stage.edges_of(look)[::2, ::2]
        by_colour = np.clip(log_ratio(relit(own, 0.6), shares(bins[shown])), -3, 3).take(bins)
        crossed = cv2.blur((self._plain > CHANGED).mean(axis=0), (5, 5))
        near = np.stack([regions.grown(mask, 2) for mask in rough])
        idle = np.zeros_like(shown)
        likely = regions.opened(outlined((0.5 * by_colour - 0.4 - 2.5 * crossed) * shown, edges, 3) & shown)
        for piece in regions.pieces(likely, 0.002 * self._area, 0.16 * self._area):
            if near[:, piece].any(axis=1).mean() >= 0.85:
                # Dark things behind it have a base's colours too, so it is not believed far from the joint.
                idle |= piece & (distance_to(piece & (near.mean(axis=0) >= 0.3)) < 0.2 * np.sqrt(self._area))
        reaches_in = (
            np.mean([(mask & regions.rim(self._valid[t], 2)).any() for t, mask in zip(frames, rough, strict=True)])
            >= 0.5
        )
        if reaches_in and not self._stage.is_fixed:
            possible = regions.opened(outlined((0.5 * by_colour + 0.3) * shown, edges, 2) & shown, 2)
            for piece in regions.pieces(possible, 0.012 * self._area, 0.15 * self._area):
                is_apart = near[:, piece].any(axis=1).mean() < 0.85
                if is_apart and (piece & regions.rim(shown, 18)).any() and (by_colour[piece] > 0.5).mean() > 0.25:
                    idle |= piece
        return idle

    def _cover(self, t: int, by_colour: Array, idle: Array) -> Array:
        """From 0 to 1. A pixel that has changed needs little help from its colour, unless a shadow may explain it."""
        bins, changed = self._bins[t], np.minimum(self._plain[t], CHANGED) * np.float32(1 / CHANGED)
        if_unchanged = np.clip(0.5 * by_colour - 0.7, -1.5, 0.1).take(bins)
        if self._reach is not None:
            np.copyto(if_unchanged, np.clip(0.5 * by_colour, -1, 1).take(bins), where=self._reach[t] != BEYOND_REACH)
        if_unchanged[idle] = 1
        if_changed = np.clip(0.3 * by_colour - 0.1, -1.5, 0.7).take(bins)
        if_changed += np.clip(1.6 + 0.2 * by_colour, 0, 1.6).take(bins) * self._solid[t]
        odds = cv2.blendLinear(if_changed, if_unchanged, changed, 1 - changed)
        if self._reach is not None:
            odds += _BY_REACH.take(self._reach[t])
        odds[~self._valid[t]] = 0
        odds[self._objects[t]] = -0.5
        cover = softly_outlined(odds, self._stage.edges[t, ::2, ::2], 3.5) * self._valid[t]
        return cover * self._reaching_in(t, cover > 0.5, idle)

    def _reaching_in(self, t: int, mask: Array, idle: Array) -> Array:
        """Around the parts of `mask` that stir at some time, and that touch the picture's side or are large."""
        count, labels = cv2.connectedComponents(regions.grown(mask | self._objects[t], 2).view(np.uint8))
        area, alive = (np.bincount(labels[each], minlength=count) for each in (mask, mask & (self._stirred | idle)))
        at_side = np.bincount(labels[regions.rim(self._valid[t], 2) | idle], minlength=count) > 0
        keep = (alive > 0.1 * area) & (area > np.where(at_side, 0.002, 0.008) * self._area)
        # Beside a larger part that reaches in, a loose one is more often a shadow or something that was knocked.
        keep &= at_side | (area > 0.7 * area[keep & at_side].max(initial=0))
        return keep.take(labels)
