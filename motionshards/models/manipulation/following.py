"""Follows a thing by its colours, from the frame in which it rests."""

import cv2
import numpy as np

from motionshards.geometry.masks import centre, distance_to, signed_distance
from motionshards.models.manipulation import regions
from motionshards.models.manipulation.anchor import Anchor
from motionshards.models.manipulation.colours import likeness, log_ratio, relit, shares
from motionshards.models.manipulation.cues import Candidate
from motionshards.models.manipulation.outlines import box_around, outlined
from motionshards.models.manipulation.pixels import CHANGED
from motionshards.schema.arrays import Array

_CELL_PX = 4
"""Of the grid on which the path is sought."""
_HIDDEN_FIT, _FULL_FIT = 0.08, 0.45
"""A place at the agent's far end fits this well, since the thing may be hidden there. None fits better than this."""
_LEAST_LIKENESS = 0.3
"""A mask whose colours are less like the thing's is of something else."""


def masks_at_home(anchor: Anchor, home: Array, last: int) -> Array:
    """(T,H,W) bool, in the order of the anchor's frames: what is not covered of `home` up to the step `last`."""
    masks, box = np.zeros(anchor.plain.shape, bool), box_around(home, 2)
    for step in range(last + 1):
        covered = regions.opened(anchor.unshaded[step][box] > 1.5 * CHANGED)
        masks[step][box] = home[box] & anchor.valid[step][box] & ~covered
    return masks


class Pursuit:
    """A candidate's path through the anchor's frames, and its masks along that path."""

    def __init__(self, anchor: Anchor, candidate: Candidate) -> None:
        self.anchor, self._home, self._gone = anchor, candidate.mask, candidate.gone
        core = regions.shrunk(self._home, 1)
        self._own = shares(anchor.bins[core if core.sum() > 0.4 * self._home.sum() else self._home])
        self._others = anchor.other_shares(self._home, candidate.leaves)
        self._radius_px = float(np.sqrt(self._home.sum() / np.pi))
        self.last_at_home = self._last_at_home()
        self._frames = anchor.frames[self.last_at_home :]
        self._new = self._newness()
        fits, holds = self._fits()
        self._path = _likeliest_path(self._home, fits, holds)
        away = np.linalg.norm(self._path - self._path[0], axis=1) > self._radius_px
        x, y = (self._path / _CELL_PX).astype(int).T
        along = np.array(
            [fit[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2].max() for fit, y, x in zip(fits, y, x, strict=True)]
        )
        self.support = float(np.quantile(along[away], 0.6) / max(along[0], 0.2)) if away.sum() > 1 else 0.0
        """How plainly the thing is seen at other places than its first, where that is 1."""

    def _last_at_home(self) -> int:
        """The last step at which most of the thing is plainly where it was."""
        anchor, steps = self.anchor, slice(self._gone + 1)
        plain, valid = anchor.plain[steps, self._home], anchor.valid[steps, self._home]
        telling = plain[-1] > CHANGED
        stays = ((plain < 0.4 * plain[-1]) & valid & telling).sum(axis=1) > 0.7 * telling.sum()
        # In the agent's shadow its colours change, but its edges remain.
        edge = regions.grown(self._home, 1) & anchor.vanishing(self._gone)
        remains = anchor.stage.edges[:, edge][anchor.frames[steps]] > anchor.edges[edge] // 2
        stays |= (remains & (anchor.unshaded[steps, edge] < CHANGED)).sum(axis=1) > max(0.6 * edge.sum(), 8)
        return int(np.flatnonzero(stays).max(initial=0))

    def _newness(self) -> Array:
        """(S,H,W) uint8, up to CHANGED: how far each pixel is from showing what has always been there."""
        anchor, stage, box = self.anchor, self.anchor.stage, box_around(self._home, 2)
        behind, at_home = (
            stage.look(stage.lab[anchor.frames[self._gone]][box].copy()),
            regions.grown(self._home[box], 1),
        )
        new = anchor.plain[self.last_at_home :].copy()
        for each, valid, t in zip(new, anchor.valid[self.last_at_home :], self._frames, strict=True):
            # Where the anchor shows the agent or nothing, only the empty scene can tell.
            np.copyto(each, anchor.scene.plain[t], where=anchor.scene.solid[anchor.frame] | ~valid)
            np.copyto(each[box], behind.change(stage.lab[t][box].copy(), 1.0, 1.0)[0], where=at_home)
        return np.minimum(new, CHANGED)

    def _by_colour(self, own: Array) -> Array:
        return np.clip(log_ratio(relit(own, 0.6), self._others) - 0.1, -3, 3)

    def _fits(self) -> tuple[list[Array], list[Array]]:
        """For each step, how much each cell looks like the thing's centre, and how likely the agent holds it there."""
        anchor, stage, radius = self.anchor, self.anchor.stage, max(self._radius_px / _CELL_PX, 0.8)
        chance = (255 / CHANGED / (1 + np.exp(-self._by_colour(self._own)))).astype(np.uint8)
        old_edges = np.where(regions.grown(self._home, 2), stage.edges[anchor.frames[self._gone]], anchor.edges)
        old_edges, at_home = cv2.dilate(old_edges, None) // 2, _cells(self._home.view(np.uint8) * np.uint8(255))
        fits, holds, enough_edges = [], [], 0.0
        for t, new in zip(self._frames, self._new, strict=True):
            share = _cells(chance.take(stage.bins[t]) * new)
            inner, outer = (cv2.GaussianBlur(share, (0, 0), scale * radius) for scale in (0.5, 1.4))
            # A patch of shadow may have the thing's colours, but it brings no edges of its own.
            edges = cv2.GaussianBlur(_cells(cv2.subtract(stage.edges[t], old_edges)), (0, 0), radius)
            enough_edges = enough_edges or 0.4 * float(np.average(edges, weights=at_home + 1e-9)) + 1e-5
            agent = _cells(anchor.agent[t].view(np.uint8) * np.uint8(255))
            outward = _outwardness(agent > 0.3, stage.valid[t, ::_CELL_PX, ::_CELL_PX][: len(agent), : agent.shape[1]])
            fits.append(np.maximum(inner - 0.6 * outer, 0) * np.minimum(edges / enough_edges, 1) * outward)
            holds.append(agent * outward)
        return fits, holds

    def masks(self) -> Array:
        """(T,H,W) bool, in the order of the anchor's frames."""
        stage, masks = self.anchor.stage, masks_at_home(self.anchor, self._home, self.last_at_home)
        shape, own = self._home, self._own
        later = zip(masks[self.last_at_home + 1 :], self._frames[1:], self._path[1:], self._new[1:], strict=True)
        for mask, t, place, new in later:
            expected = regions.shifted(shape.view(np.uint8), place - centre(shape)) > 0
            if not expected.any():
                continue
            box = box_around(expected, self._radius_px + 4)
            by_place = np.clip(0.4 + signed_distance(expected[box]) / (0.4 * self._radius_px + 1), -4, 0.7)
            odds = 0.7 * self._by_colour(own).take(stage.bins[t][box]) + 3 * (new[box] / CHANGED - 1) + by_place
            found = outlined(odds, stage.edges[t][box], 3) & stage.valid[t][box]
            found = regions.filled(regions.touching(regions.opened(found), expected[box]))
            now = shares(stage.bins[t][box][found])
            if likeness(now, relit(own, 0.6)) >= _LEAST_LIKENESS:
                mask[box] = found
                if 0.5 * shape.sum() < found.sum() < 3 * self._home.sum():
                    shape, own = mask, 0.6 * self._own + 0.4 * now
        return masks


def _cells(image: Array) -> Array:
    """A uint8 picture's mean in each cell, from 0 to 1."""
    grid = image.shape[1] // _CELL_PX, image.shape[0] // _CELL_PX
    whole = image[: grid[1] * _CELL_PX, : grid[0] * _CELL_PX]
    return cv2.resize(whole, grid, interpolation=cv2.INTER_AREA) / np.float32(255)


def _outwardness(agent: Array, shown: Array) -> Array:
    """Near 0 on the agent where it comes into the picture. It is 1 at its far end, which holds things, and off it."""
    root = agent & regions.rim(shown.copy(), 1)
    if not root.any():
        return np.ones(agent.shape, np.float32)
    along = distance_to(root)
    return np.where(agent, np.clip(along / (0.7 * along[agent].max() + 1), 0.2, 1) ** 2, 1)


def _likeliest_path(home: Array, fits: list[Array], holds: list[Array]) -> Array:
    """(S,2) pixels: the thing's centre at each step, given all the steps, by the forward-backward algorithm."""
    seen = [np.exp(9 * np.clip(fit, _HIDDEN_FIT * hold, _FULL_FIT)) for fit, hold in zip(fits, holds, strict=True)]
    may_move = [np.minimum(4 * cv2.blur(hold, (5, 5)) + 1e-3, 1) for hold in holds]

    def stepped(belief: Array, step: int) -> Array:
        """A thing stays where it is, unless the agent is there to carry it, which it mostly does slowly."""
        belief = belief / belief.sum()
        stays, slow, fast = (cv2.GaussianBlur(belief, (0, 0), cells) for cells in (0.5, 2, 3.5))
        return 0.3 * stays + (0.7 * slow + 0.1 * fast) * may_move[step] + np.float32(1e-20)

    onwards = [_cells(home.view(np.uint8) * np.uint8(255)) ** 4 + np.float32(1e-20)]
    for step in range(1, len(seen)):
        onwards.append(stepped(onwards[-1], step) * seen[step])
    path, later = np.tile(centre(home), (len(seen), 1)), np.ones_like(seen[0])
    for step in range(len(seen) - 1, 0, -1):
        both = onwards[step].astype(float) * later
        y, x = np.nonzero(regions.grown(both == both.max(), 1))
        path[step] = (np.average([x, y], axis=1, weights=both[y, x]) + 0.5) * _CELL_PX - 0.5
        later = stepped(later * seen[step], step)
    return path
