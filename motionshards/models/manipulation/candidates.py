"""Proposes things that lie still in the first or the last frame, and are gone from that place in others."""

import dataclasses
from collections.abc import Iterator

import cv2
import numpy as np

from motionshards.geometry.masks import distance_to
from motionshards.models.manipulation import regions
from motionshards.models.manipulation.colours import counts_of, likeness, log_ratio, relit, shares, shares_of
from motionshards.models.manipulation.outlines import box_around, outlined, signed_distance
from motionshards.models.manipulation.pixels import CHANGED
from motionshards.models.manipulation.scene import Scene
from motionshards.models.manipulation.stage import Stage
from motionshards.schema.arrays import Array

_SMALLEST, _LARGEST = 6e-4, 0.12
"""Shares of the picture."""
_VANISHING_EDGE = 9
_REFINED = 5
"""So many of the best proposals get a careful outline."""


@dataclasses.dataclass(frozen=True)
class Candidate:
    mask: Array
    score: float
    """From 0 to 1."""
    cues: dict[str, float]
    leaves: int
    """The first step at which it is covered or gone."""
    cleared: int
    """The first step at which its place is fairly clear."""
    gone: int
    """The step that best shows its place without it."""


def _ramp(value: float, low: float, high: float) -> float:
    return min(max(float(value - low) / (high - low), 0.02), 1.0)


class Anchor:
    """The first of `frames`, which run forwards or backwards, and how the others differ from it.

    A step is a place in `frames`. What the first frame does not show is taken from the next one that does.
    """

    def __init__(self, stage: Stage, scene: Scene, agent: Array, frames: Array) -> None:
        self.stage, self.scene, self.frames = stage, scene, frames
        self.frame, self.valid = int(frames[0]), stage.valid[frames]
        self.lab, self.bins, shown = stage.lab[frames[0]].copy(), stage.bins[frames[0]].copy(), self.valid[0].copy()
        for t in frames[1 : len(frames) // 3]:
            if (new := stage.valid[t] & ~shown).any():
                self.lab[new], self.bins[new] = stage.lab[t][new], stage.bins[t][new]
                shown |= new
        self.valid &= shown
        self._side = regions.rim(shown, 2)
        self.edges, look = stage.edges_of(self.lab), stage.look(self.lab)
        self.plain, self.unshaded = (
            np.stack([look.change(stage.lab[t], 0.55, 1.6) for t in frames], axis=1) * self.valid
        )
        self._agent = agent[frames].reshape(len(frames), -1)
        self._depth_px = distance_to(self._side)
        self._ridges = cv2.dilate(self.edges, None)
        self._edges = stage.edges[frames].reshape(len(frames), -1)
        moving = np.stack([counts_of(stage.bins[t][scene.solid[t] & stage.stirs[t]]) for t in frames])
        self._moving_until = np.cumsum(moving, axis=0)
        self._activity = np.cumsum(np.sqrt(moving.sum(axis=1))) + 1e-6
        changed = zip(frames, self.plain > 1.3 * CHANGED, strict=True)
        self._progress = np.maximum.accumulate([np.count_nonzero(each > 1.3 * CHANGED) for each in self.unshaded])
        self._progress = self._progress / max(np.median(self._progress), 1)
        self._changed = np.stack([counts_of(stage.bins[t][each]) for t, each in changed])

        usually = self._changed.mean(axis=0)
        self._usually_changed = shares_of(usually) * usually.sum()

    def _step_after(self, share: float) -> int:
        """The step by which this share of all the motion has happened."""
        return int(np.searchsorted(self._activity, share * self._activity[-1]))

    def agent_shares(self, leaves: int) -> Array:
        """The colours that move before a thing leaves, and so are not its own."""
        return shares_of(self._moving_until[max(leaves - 2, self._step_after(0.1))])

    def candidates(self) -> list[Candidate]:
        """The best first. No two overlap."""
        judged = {}
        for mask in self._proposals():
            key = tuple(side // 2 for side in cv2.boundingRect(mask.view(np.uint8)))
            if key not in judged:
                judged[key] = self.judged(mask)
        best = _apart(list(judged.values()), 0.6)[:_REFINED]
        return _apart([self._better(each) for each in best if each.score > max(0.04, 0.2 * best[0].score)], 0)

    def _better(self, candidate: Candidate) -> Candidate:
        mask = self._refined(candidate)
        if mask.sum() < _SMALLEST * self.stage.area:
            return candidate
        refined = self.judged(mask)
        return refined if refined.score > 0.8 * candidate.score else candidate

    def _solid(self, step: int) -> Array:
        """(H,W) bool: where the anchor differs from a later frame in a way that no shadow does."""
        return (self.unshaded[step] > CHANGED) | (
            regions.grown(self._vanishing(step), 1) & (self.plain[step] > CHANGED)
        )

    def _vanishing(self, step: int) -> Array:
        """(H,W) bool: the anchor's edges that a later frame lacks."""
        later = cv2.dilate(self.stage.edges[self.frames[step]], None)
        return (cv2.subtract(self.edges, later) > _VANISHING_EDGE) & self.valid[step]

    def _proposals(self) -> Iterator[Array]:
        least, most = _SMALLEST * self.stage.area, _LARGEST * self.stage.area
        count = len(self.frames)
        rests = self.plain[: self._step_after(0.1) + 1].max(axis=0) < CHANGED
        for step in count * 2 // 3, count - 1:
            solid = self._solid(step) & self._solid(step - max(count // 10, 1))
            enclosed = regions.shrunk(regions.filled(regions.closed(self._vanishing(step) & rests, 2)), 1)
            for mask in solid, solid & rests, enclosed:
                for piece in regions.pieces(regions.opened(regions.closed(mask)), least, most):
                    yield regions.filled(piece)
        late = slice(-max(2, count // 10), None)
        plain, seen = np.where(self.valid[late], self.plain[late], 255).min(axis=0), self.valid[late].any(axis=0)
        # A thing that the agent touches, or that lies in its shadow, is parted from it by colour.
        for region in regions.pieces(regions.opened(regions.closed((plain > 0.7 * CHANGED) & seen)), 4 * least):
            labels = np.full(region.shape, -1, np.int8)
            labels[region] = _clusters(self.lab[region] * np.array([0.4, 1.5, 1.5], np.float32), 3)
            for kind in range(3):
                for piece in regions.pieces(regions.opened(labels == kind), least, most):
                    yield regions.filled(piece)

    def _refined(self, candidate: Candidate) -> Array:
        """The outline along the edges that vanish with the thing, which leaves out its shadow."""
        radius_px = np.sqrt(candidate.mask.sum() / np.pi)
        box, t = box_around(candidate.mask, 2 * radius_px + 6), self.frames[candidate.gone]
        rough, bins = candidate.mask[box], self.bins[box]
        vanishing = cv2.subtract(self.edges[box], self.stage.edges[t][box] // 2)
        plain = self.plain[candidate.gone][box]
        # An edge lies where the change has fallen to half, however strong that is.
        changed = (plain > 0.7 * CHANGED) & (plain > cv2.dilate(plain, None) // 2)
        solid = self._solid(candidate.gone)[box]
        # What goes with the thing is unchanged until then, and is never seen again.
        early = self.plain[max(candidate.leaves - 3, 0) // 2][box] > CHANGED
        later = np.s_[candidate.cleared :, box[0], box[1]]
        again = ((self.plain[later] < 0.5 * CHANGED) & self.valid[later]).mean(axis=0)
        by_change = np.where(changed, 0.1 + 0.4 * solid, -0.8) - 0.7 * early - np.minimum(3 * again, 0.6)
        by_place = np.clip(signed_distance(rough) / (2 * radius_px + 4), -2, 0.2)
        others = 0.6 * shares(self.stage.bins[t][box]) + 0.4 * self.agent_shares(candidate.leaves)
        mask = rough
        for _ in range(2):
            by_colour = np.clip(log_ratio(shares(bins[mask & (by_change > 0)]), others), -2, 1.5).take(bins)
            mask = outlined(by_change + by_place + 0.25 * by_colour, vanishing, 4)
            mask = regions.touching(regions.opened(mask), rough)
        whole = np.zeros_like(candidate.mask)
        whole[box] = regions.filled(next(regions.pieces(mask), mask))
        return whole

    def _unlike_shadow(self, inner: Array, gone: int, own_edge: float) -> float:
        """A shadow is darker than the surface, of the same hue, and soft at its edge."""
        own, surface = (
            lab.reshape(-1, 3)[inner].astype(np.float32) for lab in (self.lab, self.stage.lab[self.frames[gone]])
        )
        dimming = (own[:, :1] + 41) / (surface[:, :1] + 41)
        tint = np.abs(own[:, 1:] - 128 - dimming * (surface[:, 1:] - 128)).sum(axis=1)
        darker = (surface[:, 0] - own[:, 0]).mean()
        return max(_ramp(tint.mean(), 2, 7), _ramp(own_edge / max(darker, 1), 0.1, 0.45))

    def _leak(self, mask: Array, own: Array) -> float:
        """The share of the outline across which the thing's colours go on, as they do from a part of an arm."""
        beyond = shares(self.bins[regions.grown(mask, 5) & ~regions.grown(mask, 2)])
        return float(np.minimum(beyond, 2 * own).sum())

    def judged(self, mask: Array) -> Candidate:
        count = len(self.frames)
        plain, unshaded, valid = (each.reshape(count, -1) for each in (self.plain, self.unshaded, self.valid))
        inner, wider = np.flatnonzero(mask), regions.grown(mask, 1)
        outline = np.flatnonzero(wider & ~regions.shrunk(mask, 1))
        ring = np.flatnonzero(regions.grown(wider, 3) & ~regions.grown(wider, 1))
        gone = np.minimum(plain[:, inner], CHANGED).mean(axis=1) / CHANGED
        ring_edges = self.edges.ravel()[ring].astype(np.int16)
        new_edge = self._edges[:, ring] > 2 * ring_edges + 20
        ring_stays = ((unshaded[:, ring] < CHANGED) & ~new_edge).mean(axis=1)
        own_edge = np.sqrt(self.edges.ravel()[outline], dtype=np.float32).mean() ** 2
        fades = 1 - (np.sqrt(self._edges[:, outline], dtype=np.float32).mean(axis=1) ** 2 + 3) / (own_edge + 3)
        clean = gone * ring_stays * np.clip(fades + 0.3, 0.05, 0.8) * valid[:, inner].mean(axis=1)
        contact = self._agent[:, ring].mean(axis=1)
        clean *= 1.05 - contact
        best = int(np.minimum(clean, np.roll(clean, 1)).argmax())
        cleared = int(np.argmax(clean >= 0.5 * clean[best]))
        upset = np.minimum(unshaded[:, outline], CHANGED).mean(axis=1)
        leaves = int(np.argmax((gone >= 0.4 * gone[best]) & (upset >= 0.4 * upset[best])))
        around = relit(shares(self.bins.ravel()[ring]), 0.5)
        behind = shares(self.stage.bins[self.frames[best]].ravel()[inner])

        counts = counts_of(self.bins.ravel()[inner])
        own, agent = shares_of(counts), self.agent_shares(leaves)
        typical = own > 0.8 * (agent + self.scene.still_shares)
        reappears = np.quantile(self._changed[leaves:] @ typical, 0.7) / max(counts @ typical, 0.3 * len(inner))
        cues = {
            "gone": _ramp(gone[best], 0.3, 0.9) * _ramp(gone[best:].mean(), 0.2, 0.8),
            "bare": _ramp(contact[best], 0.8, 0.1),
            "apart": _ramp(contact[: max(leaves, 1)].min(), 0.9, 0.05),
            "reveals": _ramp(likeness(around, behind), -0.1, 0.55),
            "compact": _ramp(regions.solidity(mask), 0.2, 0.92),
            "central": _ramp(self._depth_px.ravel()[inner].mean() / np.sqrt(self.stage.area), -0.05, 0.14),
            "ring": _ramp(ring_stays[best], 0.1, 0.85),
            "fades": _ramp(fades[best], -0.15, 0.55),
            "sharp": _ramp(own_edge, 4, 16)
            * _ramp(np.quantile(self._ridges.ravel()[outline], 0.15) / own_edge, -0.6, 0.9),
            "solid": self._unlike_shadow(inner, best, own_edge),
            "rests": _ramp(self._progress[max(leaves - 1, 0)], -0.5, 0.6),
            "distinct": _ramp(own @ (own / (own + 3 * relit(agent, 0.4) + 1e-6)), -0.1, 0.75),
            "rare": _ramp(own @ np.minimum(own * len(inner) / (self._usually_changed + 1e-6), 1), 0, 0.6),
            "whole": _ramp(self._leak(mask, own), 0.9, 0.08),
            "reappears": _ramp(reappears, -0.2, 0.5),
            "inside": _ramp((wider & self._side).sum() / np.sqrt(len(inner)), 3, 0),
            "size": _ramp(np.sqrt(len(inner) / self.stage.area), 0, 0.05),
        }
        return Candidate(mask, float(np.prod(list(cues.values()))), cues, leaves, cleared, best)


def _apart(candidates: list[Candidate], most_iou: float) -> list[Candidate]:
    kept: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda each: -each.score)[:20]:
        if not any(regions.iou(candidate.mask, other.mask) > most_iou for other in kept):
            kept.append(candidate)
    return kept


def _clusters(colours: Array, count: int) -> Array:
    """(N,) the cluster of each colour, by k-means from slices along the colours' longest axis."""
    centred = colours - colours.mean(axis=0)
    along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    labels = (along.argsort().argsort() * count // len(along)).astype(np.int32)[:, None]
    criteria = cv2.TERM_CRITERIA_COUNT, 5, 0
    return cv2.kmeans(colours, count, labels, criteria, 1, cv2.KMEANS_USE_INITIAL_LABELS)[1].ravel()
