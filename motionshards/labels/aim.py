"""Shares queries between the objects and the agent, or puts them on what moves where there is no agent."""

import dataclasses

import cv2
import numpy as np

from motionshards.clip import Clip
from motionshards.geometry.camera import resize_points
from motionshards.geometry.masks import distance_to, ids_in, pixels_at
from motionshards.labels.roles import ids_and_roles
from motionshards.models.tracking.movers import Movers
from motionshards.schema.arrays import Array, Size
from motionshards.schema.fields import AGENT, OBJECT, UNKNOWN

_SHARES = {OBJECT: 0.33, AGENT: 0.3, UNKNOWN: 0.08}
"""Of the queries, for all the things of each role together, however large they are."""
_DEEP_PX = 5
"""At a shorter side of 224, a query is as welcome this far inside a mask as anywhere."""
_SURE = 0.75
"""The likelihood from which a place is aimed at."""
_ENOUGH = 5e-4
"""A moving thing that fills less of the picture than this, on average, gets fewer queries in proportion."""


@dataclasses.dataclass(frozen=True)
class Targets:
    ids: Array
    """(T,H,W)."""
    roles: Array
    """The role of each id."""

    @classmethod
    def of(cls, clip: Clip, frames: slice = slice(None)) -> "Targets":
        return cls(*ids_and_roles(clip, frames))

    def queries(self, count: int, rng: np.random.Generator) -> Array:
        """Rows of frame, x and y: the part of `count` that is due to the things in view."""
        shown = [ids_in(ids) for ids in self.ids]
        in_view, rows = sorted(set().union(*shown)), [np.empty((0, 3))]
        shares = _SHARES
        if not np.isin(self.roles, (AGENT, OBJECT)).any():
            shares = {UNKNOWN: _SHARES[OBJECT]}
        for role, share in shares.items():
            things = rng.permutation([id for id in in_view if self.roles[id] == role])
            for place, id in enumerate(things):
                frames = [t for t, ids in enumerate(shown) if id in ids]
                rows.append(self._on(id, frames, len(range(place, round(share * count), len(things))), rng))
        return rng.permutation(np.concatenate(rows))

    def _on(self, id: int, frames: list[int], count: int, rng: np.random.Generator) -> Array:
        """A mask is likeliest to be wrong at its edge, and in frames that show only a scrap of the thing."""
        areas = np.array([np.count_nonzero(self.ids[t] == id) for t in frames], float)
        weights = np.square(np.minimum(areas, np.median(areas)))
        rows = [np.empty((0, 3))]
        for t, times in zip(frames, rng.multinomial(count, weights / weights.sum()), strict=True):
            if times:
                outside = self.ids[t] != id
                left, top, width, height = cv2.boundingRect((~outside).view(np.uint8))
                box = np.pad(outside[top : top + height, left : left + width], 1, constant_values=True)
                depth = np.minimum(distance_to(box), self._deep_px)
                y, x = _drawn(np.maximum(depth - 0.4 * depth.max(), 0), times, rng)
                xy = np.column_stack([x + left - 1, y + top - 1]) + rng.uniform(-0.4, 0.4, (times, 2))
                rows.append(np.column_stack([np.full(times, t), np.clip(xy, 0, np.subtract(outside.shape[::-1], 1))]))
        return np.concatenate(rows)

    @property
    def _deep_px(self) -> float:
        return _DEEP_PX * min(self.ids.shape[1:]) / 224

    def cleared(self, rows: Array, rng: np.random.Generator) -> Array:
        """The queries `rows`, with those on a mask or right beside one moved to another place in their frame."""
        rows, last = rows.copy(), np.subtract(self.ids.shape[:0:-1], 1)
        around = 2 * self._deep_px * (np.indices((3, 3)).reshape(2, -1).T - 1)
        for _ in range(4):
            near = pixels_at(self.ids, rows[:, :1], rows[:, None, 1:] + around).any(axis=1)
            rows[near, 1:] = rng.random((near.sum(), 2)) * last
        return rows


def _drawn(weights: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The rows and columns of some pixels, drawn by their `weights`."""
    sums = np.cumsum(weights, dtype=float)
    return np.divmod(np.searchsorted(sums, rng.random(count) * sums[-1], side="right"), weights.shape[1])


def mover_queries(movers: Movers, count: int, size: Size, rng: np.random.Generator) -> Array:
    """Up to `count` rows of frame, x and y at `size`, well inside moving things; none if nothing moves."""
    inner = np.stack([cv2.erode(likelihood, np.ones((3, 3), np.uint8)) for likelihood in movers.likelihood])
    filled = np.minimum((inner > _SURE).mean(axis=(1, 2)) / _ENOUGH, 1)
    count = round(count * min(1, 3 * filled.mean()))
    if count <= 0:
        return np.empty((0, 3))
    rows, map_size = [], (inner.shape[2], inner.shape[1])
    for t, times in enumerate(rng.multinomial(count, filled / filled.sum())):
        if times:
            y, x = _drawn(_weights(inner[t], movers.evidence[t]), times, rng)
            xy = resize_points(np.column_stack([x, y]) + rng.uniform(-0.5, 0.5, (times, 2)), map_size, size)
            rows.append(np.column_stack([np.full(times, t), np.clip(xy, 0, np.subtract(size, 1))]))
    return rng.permutation(np.concatenate(rows))


def _weights(likelihood: Array, evidence: Array) -> Array:
    """Highest where a place is surest to move and its motion shows, since a track lasts longest there."""
    sure, side = likelihood > _SURE, max(min(likelihood.shape) // 4, 1)
    odds = np.log((likelihood + 1e-3) / (1.001 - likelihood))
    weights = sure * np.square((odds - 1) * np.square(cv2.blur(likelihood, (5, 5))))
    weights *= cv2.resize(evidence, likelihood.shape[::-1]) + 0.02
    # A large thing gets more queries than a small one, but not in proportion to its area.
    return weights / np.sqrt(cv2.blur(sure.astype(np.float32), (side, side)) + 0.1)
