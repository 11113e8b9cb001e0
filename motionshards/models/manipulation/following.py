"""Follows a thing from the frame in which it rests, by its colours and the flow."""

import cv2
import numpy as np

from motionshards.geometry.flow import warp
from motionshards.models.manipulation import regions
from motionshards.models.manipulation.candidates import Anchor, Candidate
from motionshards.models.manipulation.colours import log_ratio, relit, shares
from motionshards.models.manipulation.outlines import box_around, outlined, signed_distance
from motionshards.models.manipulation.pixels import CHANGED
from motionshards.schema.arrays import Array

_CELL_PX = 4
"""Of the grid on which the path is sought."""
_HIDDEN_FIT = 0.12
"""A place that the agent covers fits this well, since the thing may be behind it."""


def masks_at_home(anchor: Anchor, home: Array, last: int) -> Array:
    """(T,H,W) bool, in the order of the anchor's frames: what is not covered of `home` up to the step `last`."""
    masks, box = np.zeros(anchor.plain.shape, bool), box_around(home, 2)
    for step in range(last + 1):
        covered = regions.opened(anchor.unshaded[step][box] > 1.5 * CHANGED)
        masks[step][box] = home[box] & anchor.valid[step][box] & ~covered
    return masks


class Pursuit:
    """A candidate's path through the anchor's frames, which is cheap to find, and then its masks."""

    def __init__(self, anchor: Anchor, candidate: Candidate) -> None:
        self.anchor, self.candidate, self.home = anchor, candidate, candidate.mask
        core = regions.shrunk(self.home, 1)
        self._own = shares(anchor.bins[core if core.sum() > 0.4 * self.home.sum() else self.home])
        self._others = 0.5 * anchor.agent_shares(candidate.leaves) + 0.5 * anchor.scene.still_shares
        self._radius_px = float(np.sqrt(self.home.sum() / np.pi))
        self.last_at_home = self._last_at_home()
        self._new = [self._newness(step) for step in range(self.last_at_home, len(anchor.frames))]
        self.path, self.fits = self._path()

    @property
    def support(self) -> float:
        """From 0 to 1: how plainly the thing is seen at other places than its first."""
        away = np.linalg.norm(self.path - self.path[0], axis=1) > self._radius_px
        if away.sum() < 2:
            return 0.0
        return float(np.quantile(self.fits[away], 0.6) / max(self.fits[0], 0.2))

    def _last_at_home(self) -> int:
        """The last step at which a good part of the thing is plainly where it was."""
        change, gone = self.anchor.plain[:, self.home], self.candidate.gone
        telling = change[gone] > CHANGED
        if telling.sum() < 0.2 * len(telling):
            telling[:] = True
        same = (change[:, telling] < 0.4 * np.maximum(change[gone, telling], CHANGED)) & self.anchor.valid[
            :, self.home
        ][:, telling]
        # A thing that has begun to move is still where it was for the most part, but no longer at its outline.
        stays = same.mean(axis=1) > 0.7
        return int(np.flatnonzero(stays[: gone + 1])[-1]) if stays[: gone + 1].any() else 0

    def _newness(self, step: int) -> Array:
        """(H,W) uint8, up to CHANGED: how far each pixel is from showing what has always been there."""
        anchor, t = self.anchor, self.anchor.frames[step]
        new = np.minimum(anchor.plain[step], CHANGED)
        # Where the anchor shows the agent or nothing, only the empty scene can tell.
        blind = anchor.scene.solid[anchor.frames[0]] | ~anchor.valid[step]
        np.copyto(new, np.minimum(anchor.scene.plain[t], CHANGED), where=blind & ~self.home)
        box = box_around(self.home, 0)
        if step <= self.candidate.gone:
            without = anchor.stage.look(np.ascontiguousarray(anchor.stage.lab[anchor.frames[self.candidate.gone]][box]))
            change, _ = without.change(np.ascontiguousarray(anchor.stage.lab[t][box]), 1.0, 1.0)
            np.copyto(new[box], np.minimum(change, CHANGED), where=self.home[box])
        return new

    def _by_colour(self, own: Array) -> Array:
        return np.clip(log_ratio(relit(own, 0.4), self._others) - 0.3, -3, 3)

    def _fits(self, grid: tuple[int, int]) -> tuple[list[Array], list[Array]]:
        """For each step, how much each cell looks like the thing's centre, and how much like something that moves."""
        stage, radius = self.anchor.stage, max(self._radius_px / _CELL_PX, 0.8)
        chance = (255 / CHANGED / (1 + np.exp(-self._by_colour(self._own)))).astype(np.uint8)
        fits, covered = [], []
        for t, new in zip(self.anchor.frames[self.last_at_home :], self._new, strict=True):
            share = cv2.resize(chance.take(stage.bins[t]) * new, grid, interpolation=cv2.INTER_AREA) / np.float32(240)
            inner, outer = (cv2.GaussianBlur(share, (0, 0), scale * radius) for scale in (0.5, 1.4))
            fits.append(np.maximum(inner - 0.6 * outer, 0))
            busy = (self.anchor.scene.solid[t] | ~stage.valid[t]).view(np.uint8) * np.uint8(255)
            covered.append(cv2.resize(busy, grid, interpolation=cv2.INTER_AREA) / np.float32(255))
        return fits, covered

    def _path(self) -> tuple[Array, Array]:
        """(S,2) and (S,): the likeliest centre at each step from the last at home, given all steps, and its fit."""
        stage, frames = self.anchor.stage, self.anchor.frames[self.last_at_home :]
        grid = stage.size[0] // _CELL_PX, stage.size[1] // _CELL_PX
        fits, covered = self._fits(grid)
        seen = [np.exp(9 * np.maximum(fit, _HIDDEN_FIT * cover)) for fit, cover in zip(fits, covered, strict=True)]

        def stepped(belief: Array, source: int, target: int) -> Array:
            """A thing stays, or goes with the flow, or jumps farther than the flow can follow. That needs the agent."""
            first, second = sorted((frames[source], frames[target]))
            back = cv2.resize(stage.flow(second, first), grid) / _CELL_PX
            carried = warp(belief, back if frames[target] == second else -back)
            stirs = cv2.resize(stage.stirs[frames[target]].astype(np.float32), grid, interpolation=cv2.INTER_AREA)
            jumped = cv2.GaussianBlur(belief + carried, (0, 0), 2.5) * np.minimum(4 * cv2.blur(stirs, (3, 3)) + 0.02, 1)
            return 0.3 * belief + 0.5 * cv2.GaussianBlur(carried, (3, 3), 0.7) + 0.1 * jumped + np.float32(1e-9)

        belief = cv2.resize(self.home.astype(np.float32), grid, interpolation=cv2.INTER_AREA) ** 4
        onwards = [belief / belief.sum()]
        for step in range(1, len(frames)):
            belief = stepped(onwards[-1], step - 1, step) * seen[step]
            onwards.append(belief / belief.sum())
        path, best_fits, later = np.zeros((len(frames), 2)), np.zeros(len(frames)), np.ones_like(belief)
        for step in range(len(frames) - 1, -1, -1):
            both = onwards[step] * later
            y, x = np.nonzero(regions.grown(both == both.max(), 1))
            path[step] = (np.average([x, y], axis=1, weights=both[y, x] + 1e-30) + 0.5) * _CELL_PX - 0.5
            best_fits[step] = fits[step][y, x].max()
            if step:
                later = later * seen[step]
                later = stepped(later / later.sum(), step, step - 1)
        path[0] = regions.centre(self.home)
        return path, best_fits

    def masks(self) -> Array:
        """(T,H,W) bool, in the order of the anchor's frames."""
        anchor, stage = self.anchor, self.anchor.stage
        masks = masks_at_home(anchor, self.home, self.last_at_home)
        shape, own = self.home, self._own
        for place in range(1, len(self.path)):
            step, t = self.last_at_home + place, anchor.frames[self.last_at_home + place]
            expected = regions.shifted(shape.view(np.uint8), self.path[place] - regions.centre(shape)) > 0
            if not expected.any():
                continue
            box = box_around(expected, self._radius_px + 4)
            by_place = np.clip(0.7 + signed_distance(expected[box]) / (0.4 * self._radius_px + 1), -4, 1)
            by_change = 3 * (self._new[place][box] / CHANGED - 1)
            odds = 0.7 * self._by_colour(own).take(stage.bins[t][box]) + by_change + by_place - 0.3
            found = outlined(odds, stage.edges[t][box], 3) & stage.valid[t][box]
            masks[step][box] = regions.filled(regions.touching(regions.opened(found), expected[box]))
            if 0.5 * shape.sum() < masks[step].sum() < 3 * self.home.sum():
                shape = masks[step]
                own = 0.6 * self._own + 0.4 * shares(stage.bins[t][shape])
        return masks
