"""Proposes things that lie still in one frame and are gone from that place in others."""

import dataclasses
from collections.abc import Iterator

import cv2
import numpy as np

from motionshards.models.manipulation import regions
from motionshards.models.manipulation.agent import Scene
from motionshards.models.manipulation.colours import log_ratio, shares
from motionshards.models.manipulation.pixels import CHANGED
from motionshards.models.manipulation.stage import Stage
from motionshards.schema.arrays import Array

_SMALLEST, _LARGEST = 6e-4, 0.12
"""Shares of the picture."""


@dataclasses.dataclass(frozen=True)
class Candidate:
    frame: int
    mask: Array
    score: float
    """From 0 to 1."""
    cues: dict[str, float]
    gone_frame: int
    """The frame that shows its place best without it."""


def _ramp(value: float, low: float, high: float) -> float:
    return float(np.clip((value - low) / (high - low), 0.02, 1))


class Anchor:
    """One frame, and how the frames on one side of it differ from it. `frames` runs away from it."""

    def __init__(self, stage: Stage, scene: Scene, frames: Array) -> None:
        self.stage, self.scene, self.frames, self.frame = stage, scene, frames, int(frames[0])
        look = stage.look(stage.lab[self.frame])
        self.valid = stage.valid[frames] & stage.valid[self.frame]
        self.change = np.stack([look.change(stage.lab[t], 0.8) for t in frames]) * self.valid
        moving = [(scene.change[t] > CHANGED) & stage.stirs[t] for t in frames]
        self.moving_bins = [stage.bins[t][regions.shrunk(each, 1)] for t, each in zip(frames, moving, strict=True)]
        self.activity = np.cumsum([np.sqrt(len(each)) for each in self.moving_bins]) + 1e-6
        self.changed_bins = [stage.bins[t][each > CHANGED] for t, each in zip(frames, self.change, strict=True)]
        self._edges = stage.edges[frames].reshape(len(frames), -1)

    def candidates(self) -> list[Candidate]:
        found: list[Candidate] = []
        seen: set[tuple[int, ...]] = set()
        for mask in self._proposals():
            key = tuple(np.divide(cv2.boundingRect(mask.view(np.uint8)), 2).round())
            if key not in seen:
                seen.add(key)
                found.append(self.judged(mask))
        return found

    def _agent_shares_before(self, step: int) -> Array:
        until = max(step - 1, int(np.searchsorted(self.activity, 0.15 * self.activity[-1])), 1)
        return shares(np.concatenate(self.moving_bins[:until]))

    def agent_shares(self, mask: Array) -> Array:
        return self._agent_shares_before(int(np.argmax((self.change[:, mask] > CHANGED).mean(axis=1) > 0.5)))

    def _proposals(self) -> Iterator[Array]:
        least, most = _SMALLEST * self.stage.area, _LARGEST * self.stage.area
        count = len(self.frames)
        late = np.where(self.valid, self.change, 255)[-max(2, count // 8) :].min(axis=0)
        gone = late * (late < 255)
        early = self.change[: max(2, np.searchsorted(self.activity, 0.1 * self.activity[-1]) + 1)].max(axis=0)
        lab = self.stage.lab[self.frame]
        for level in 0.5, 1, 2:
            changed = gone > level * CHANGED
            for mask in changed, changed & (early < CHANGED):
                for piece in regions.pieces(regions.opened(regions.closed(mask)), least, most):
                    yield regions.filled(piece)
        changed = regions.grown(regions.opened(regions.closed(gone > 0.6 * CHANGED)), 1)
        for region in regions.pieces(changed, least):
            colours = lab[region].astype(np.float32) * np.array([0.5, 1.5, 1.5], np.float32)
            for kinds in 2, 4:
                labels = np.full(region.shape, -1)
                labels[region] = _clusters(colours, kinds)
                for kind in range(kinds):
                    for piece in regions.pieces(regions.opened(regions.closed(labels == kind)), least, most):
                        yield regions.filled(piece)

    def judged(self, mask: Array) -> Candidate:
        count = len(self.frames)
        change = self.change.reshape(count, -1)
        inner = np.flatnonzero(mask)
        outline = np.flatnonzero(regions.grown(mask, 1) & ~regions.shrunk(mask, 1))
        ring = np.flatnonzero(regions.grown(mask, 4) & ~regions.grown(mask, 2))
        gone = np.minimum(change[:, inner] / (1.2 * CHANGED), 1).mean(axis=1)
        ring_stays = (change[:, ring] < 0.7 * CHANGED).mean(axis=1)
        edges = np.sqrt(self._edges[:, outline].astype(np.float32)).mean(axis=1) ** 2 + 3
        fades = 1 - edges / edges[0]
        clean = gone * ring_stays * np.clip(fades + 0.3, 0.05, 0.8)
        clean = np.minimum(clean, np.roll(clean, 1))
        best = int(clean.argmax())
        leaves = int(np.argmax(gone > 0.5 * gone[best]))

        bins = self.stage.bins[self.frame]
        own = shares(bins[mask])
        agent = self._agent_shares_before(leaves)
        distinct = float(own @ (own / (own + 3 * agent + 1e-6)))
        typical = log_ratio(own, 0.5 * agent + 0.5 * self.scene.scene_shares) > 0.5
        elsewhere = [typical.take(self.changed_bins[t]).sum() for t in range(leaves, count, 2)]
        reappears = np.quantile(elsewhere, 0.7) / max(typical.take(bins[mask]).sum(), 0.3 * len(inner))
        cues = {
            "gone": _ramp(gone[best], 0.3, 0.9),
            "ring": _ramp(ring_stays[best], 0.2, 0.95),
            "fades": _ramp(fades[best], -0.15, 0.6),
            "rests": _ramp(self.activity[max(leaves - 1, 0)] / self.activity[-1], -0.02, 0.15),
            "distinct": _ramp(distinct, -0.1, 0.7),
            "reappears": _ramp(reappears, -0.2, 0.5),
            "inside": _ramp((mask & self.stage.side(self.frame)).sum() / np.sqrt(len(inner)), 2, 0),
            "size": _ramp(np.sqrt(len(inner) / self.stage.area), 0, 0.06),
        }
        return Candidate(self.frame, mask, float(np.prod(list(cues.values()))), cues, int(self.frames[best]))


def _clusters(colours: Array, count: int) -> Array:
    """(N,) the cluster of each colour, by k-means from slices along the colours' longest axis."""
    centred = colours - colours.mean(axis=0)
    along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    labels = (along.argsort().argsort() * count // len(along)).astype(np.int32)[:, None]
    _, labels, _ = cv2.kmeans(colours, count, labels, (cv2.TERM_CRITERIA_COUNT, 6, 0), 1, cv2.KMEANS_USE_INITIAL_LABELS)
    return labels.ravel()
