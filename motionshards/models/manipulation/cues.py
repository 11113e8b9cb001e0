"""Judges whether a region of an anchor is a thing that gets moved, rather than a shadow or a part of the agent."""

import dataclasses
import math

import cv2
import numpy as np

from motionshards.geometry.masks import distance_to
from motionshards.models.manipulation import regions
from motionshards.models.manipulation.anchor import Anchor
from motionshards.models.manipulation.colours import counts_of, likeness, relit, shares, shares_of
from motionshards.models.manipulation.outlines import box_around
from motionshards.models.manipulation.pixels import CHANGED
from motionshards.schema.arrays import Array

_ROOTS = np.sqrt(np.arange(256, dtype=np.float32))
"""Edges are averaged by their roots, so that a few strong ones do not make up for a gap."""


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


def _ramp(value: float | Array, low: float, high: float) -> float:
    """Next to nothing at `low`, and 1 from `high` on."""
    return min(max(float(value - low) / (high - low), 0.02), 1.0)


class Judge:
    def __init__(self, anchor: Anchor) -> None:
        self._anchor, stage, frames = anchor, anchor.stage, anchor.frames
        self._agent, self._edges = (each[frames].reshape(len(frames), -1) for each in (anchor.agent, stage.edges))
        self._ridges, self._side = cv2.dilate(anchor.edges, None), regions.rim(anchor.shown, 2)
        self._depth_px = distance_to(self._side)
        changed_px = np.maximum.accumulate([np.count_nonzero(each > 1.3 * CHANGED) for each in anchor.unshaded])
        self._progress = changed_px / max(np.median(changed_px), 1)
        """How much of the picture has changed by each step, where what is usual is 1."""
        changed = zip(frames, anchor.plain[:, ::2] > 1.3 * CHANGED, strict=True)
        self._changed = 2 * np.stack([counts_of(stage.bins[t, ::2][each]) for t, each in changed])
        usually = self._changed.mean(axis=0)
        self._usually_changed = shares_of(usually) * usually.sum()

    def judged(self, mask: Array, least: float = 0) -> Candidate:
        """The score is the product of cues from 0 to 1, or 0 if the cheaper ones alone keep it under `least`."""
        anchor = self._anchor
        count, (inner, outline, ring) = len(anchor.frames), _pixels_of(mask)
        plain, unshaded, valid = (each.reshape(count, -1) for each in (anchor.plain, anchor.unshaded, anchor.valid))
        gone = _means(np.minimum(plain[:, inner], CHANGED)) / CHANGED
        new_edge = self._edges[:, ring] > 2 * anchor.edges.ravel()[ring].astype(np.int16) + 20
        ring_stays = _means((unshaded[:, ring] < CHANGED) & ~new_edge)
        own_edge = float(_means(_ROOTS.take(anchor.edges.ravel()[outline]))) ** 2
        fades = 1 - (_means(_ROOTS.take(self._edges[:, outline])) ** 2 + 3) / (own_edge + 3)
        contact = _means(self._agent[:, ring])
        clean = gone * ring_stays * np.clip(fades + 0.3, 0.05, 0.8) * _means(valid[:, inner]) * (1.05 - contact)
        best = int(np.minimum(clean[1:], clean[:-1]).argmax()) + 1
        cleared = int(np.argmax(clean >= 0.5 * clean[best]))
        upset = _means(np.minimum(unshaded[:, outline], CHANGED))
        leaves = int(np.argmax((gone >= 0.4 * gone[best]) & (upset >= 0.4 * upset[best])))
        side_px, own_px = np.sqrt(anchor.stage.area), np.sqrt(len(inner))
        weakest_edge = np.sort(self._ridges.ravel()[outline])[len(outline) // 7]
        cues = {
            # Its place is laid bare, and stays so, while its surroundings do not change.
            "gone": _ramp(gone[best], 0.3, 0.9) * _ramp(_means(gone[best:]), 0.2, 0.8),
            "ring": _ramp(ring_stays[best], 0.1, 0.85),
            "bare": _ramp(contact[best], 0.8, 0.1),
            # It has an outline all round, which goes with it.
            "fades": _ramp(fades[best], -0.15, 0.55),
            "sharp": _ramp(own_edge, 4, 16) * _ramp(weakest_edge / max(own_edge, 1), -0.6, 0.9),
            # It lies still and by itself until the agent comes.
            "rests": _ramp(self._progress[max(leaves - 1, 0)], -0.5, 0.6),
            "apart": _ramp(contact[: max(leaves, 1)].min(), 0.9, 0.05),
            "touched": _ramp(contact[max(leaves - 2, 0) : max(leaves, cleared) + 2].max(), -0.05, 0.15),
            "inside": _ramp(self._side.ravel()[outline].sum() / own_px, 3, 0),
            "central": _ramp(_means(self._depth_px.ravel()[inner]) / side_px, -0.05, 0.14),
            "size": _ramp(own_px / side_px, 0, 0.05),
        }
        if math.prod(cues.values()) < least:
            return Candidate(mask, 0, cues, leaves, cleared, best)
        cues["compact"] = _ramp(regions.solidity(mask), 0.2, 0.92)
        cues["solid"] = self._unlike_shadow(inner, best, own_edge)
        cues |= self._colour_cues(inner, ring, leaves, best)
        return Candidate(mask, math.prod(cues.values()), cues, leaves, cleared, best)

    def _unlike_shadow(self, inner: Array, gone: int, own_edge: float) -> float:
        """A shadow is darker than the surface, of the same hue, and soft at its edge."""
        anchor = self._anchor
        own, surface = (
            lab.reshape(-1, 3)[inner].astype(np.float32) for lab in (anchor.lab, anchor.stage.lab[anchor.frames[gone]])
        )
        dimming = (own[:, :1] + 41) / (surface[:, :1] + 41)
        tint = np.abs(own[:, 1:] - 128 - dimming * (surface[:, 1:] - 128)).sum(axis=1)
        darker = (surface[:, 0] - own[:, 0]).mean()
        return max(_ramp(tint.mean(), 2, 7), _ramp(own_edge / max(darker, 1), 0.1, 0.45))

    def _colour_cues(self, inner: Array, ring: Array, leaves: int, gone: int) -> dict[str, float]:
        anchor = self._anchor
        counts, around = counts_of(anchor.bins.ravel()[inner]), shares(anchor.bins.ravel()[ring])
        own, agent = shares_of(counts), anchor.agent_shares(leaves)
        behind = shares(anchor.stage.bins[anchor.frames[gone]].ravel()[inner])
        typical = (own > 0.8 * (agent + anchor.scene.still_shares)).astype(np.float32)
        elsewhere = np.sort(self._changed[leaves:] @ typical)
        return {
            # Its colours are not the agent's, do not go on beyond it, and are found nowhere else among what changes.
            "distinct": _ramp(own @ (own / (own + 3 * relit(agent, 0.4) + 1e-6)), -0.1, 0.75),
            "whole": _ramp(np.minimum(around, 2 * own).sum(), 0.9, 0.08),
            "rare": _ramp(own @ np.minimum(own * len(inner) / (self._usually_changed + 1e-6), 1), 0, 0.6),
            # They turn up at another place, and what they leave behind looks like the surroundings.
            "reappears": _ramp(elsewhere[len(elsewhere) * 2 // 3] / max(counts @ typical, 0.3 * len(inner)), -0.2, 0.5),
            "reveals": _ramp(likeness(relit(around, 0.5), behind), -0.1, 0.55),
        }


def _means(values: Array) -> Array:
    """Along the last axis, and several times as fast as `mean` on small arrays."""
    return values.sum(axis=-1, dtype=np.float32) / max(values.shape[-1], 1)


def _pixels_of(mask: Array) -> tuple[Array, Array, Array]:
    """The flat indices of a mask, of its outline, and of a ring a little way outside it."""
    box = box_around(mask, 5)
    inner = mask[box].copy()
    wider = regions.grown(inner, 1)
    parts = inner, wider & ~regions.shrunk(inner, 1), regions.grown(wider, 3) & ~regions.grown(wider, 1)
    inner, outline, ring = ((y + box[0].start) * mask.shape[1] + x + box[1].start for y, x in map(np.nonzero, parts))
    return inner, outline, ring
