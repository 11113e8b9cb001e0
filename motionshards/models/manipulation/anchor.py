"""One frame in which things may rest, and how the frames before or after it differ from it."""

import cv2
import numpy as np

from motionshards.models.manipulation import regions
from motionshards.models.manipulation.colours import counts_of, relit, shares, shares_of
from motionshards.models.manipulation.pixels import CHANGED
from motionshards.models.manipulation.scene import Scene
from motionshards.models.manipulation.stage import Stage
from motionshards.schema.arrays import Array

_VANISHING_EDGE = 9
_SHADOWS = 0.55, 1.6
"""A thing's own shadow goes with it, so a surface may get as much lighter as darker."""


class Anchor:
    """The first of `frames`, which run forwards or backwards. A step is a place in `frames`.

    What that frame does not show is taken from the next one that does. `agent`, (T,H,W) bool, still includes whatever
    the agent carries.
    """

    def __init__(self, stage: Stage, scene: Scene, agent: Array, frames: Array) -> None:
        self.stage, self.scene, self.agent, self.frames, self.frame = stage, scene, agent, frames, int(frames[0])
        self.lab, self.shown = stage.lab[self.frame].copy(), stage.valid[self.frame].copy()
        for t in frames[1 : len(frames) // 3]:
            cv2.copyTo(stage.lab[t], (stage.valid[t] & ~self.shown).view(np.uint8), self.lab)
            self.shown |= stage.valid[t]
        self.valid = stage.valid[frames] & self.shown
        self.bins, self.edges = stage.bins_of(self.lab), stage.edges_of(self.lab)
        changes = stage.changes(stage.look(self.lab), frames, _SHADOWS)
        changes *= self.shown
        self.plain, self.unshaded = changes
        """(T,H,W) uint8 by step: the change with shadows, and without."""
        moving = scene.moving_counts[frames]
        self._moving_until = np.cumsum(moving, axis=0)
        activity = np.cumsum(np.sqrt(moving.sum(axis=1)))
        self.early = int(np.searchsorted(activity, 0.1 * activity[-1]))
        """The step by which a tenth of all the motion has happened."""

    def vanishing(self, step: int) -> Array:
        """(H,W) bool: the anchor's edges that a later frame lacks."""
        later = cv2.dilate(self.stage.edges[self.frames[step]], None)
        return (cv2.subtract(self.edges, later) > _VANISHING_EDGE) & self.valid[step]

    def solid(self, step: int) -> Array:
        """(H,W) bool: where the anchor differs from a later frame in a way that no shadow does."""
        at_edge = regions.grown(self.vanishing(step), 1) & (self.plain[step] > CHANGED)
        return (self.unshaded[step] > CHANGED) | at_edge

    def agent_shares(self, leaves: int) -> Array:
        """The colours that move before the step at which a thing leaves, and so are not its own."""
        return shares_of(self._moving_until[max(leaves - 2, self.early)])

    def other_shares(self, mask: Array, leaves: int) -> Array:
        """The colours that a thing must be told from: the agent's, the scene's, and its surroundings' in shadow."""
        frames = self.stage.sample(12)
        on_agent = counts_of(self.stage.bins[frames][self.agent[frames]])
        own = shares(self.bins[mask]) * mask.sum() * len(frames)
        agent = np.maximum(shares_of(on_agent) * on_agent.sum() - own, 0) / max(on_agent.sum(), 1)
        around = relit(shares(self.bins[regions.grown(mask, 10) & ~regions.grown(mask, 3)]), 1)
        return 0.25 * self.agent_shares(leaves) + 0.4 * agent + 0.25 * self.scene.still_shares + 0.1 * around
