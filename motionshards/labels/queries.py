"""Which points of a clip are tracked."""

import dataclasses
import hashlib

import numpy as np

from motionshards.schema.arrays import Array, Size
from motionshards.schema.clip import Clip
from motionshards.settings import Settings

KINDS = ("keypoints", "grid", "random", "given")


@dataclasses.dataclass(frozen=True)
class Queries:
    rows: Array
    """(N,3) float32: frame within the clip, x and y at the stored size."""
    kind: Array
    """(N,) str, each one of KINDS."""
    tracked: Array
    """(N,) bool: false for a keypoint that is never visible and only holds its slot."""


def choose_queries(clip: Clip, settings: Settings) -> Queries:
    """The user's own queries if there are any; else keypoints, then the grid, then random points."""
    if "queries" in clip.fields:
        rows = np.asarray(clip.fields["queries"], np.float32).reshape(-1, 3)
        return Queries(rows, np.full(len(rows), "given"), np.ones(len(rows), bool))
    keypoints, seen = _keypoint_queries(clip)
    groups = {
        "keypoints": keypoints,
        "grid": grid_queries(settings.grid_size, clip.size),
        "random": random_queries(settings.random_points, len(clip.rgb), clip.size, _generator(clip, settings)),
    }
    rows = np.concatenate(list(groups.values()), dtype=np.float32)
    kind = np.repeat(list(groups), [len(group) for group in groups.values()])
    return Queries(rows, kind, np.pad(seen, (0, len(rows) - len(seen)), constant_values=True))


def grid_queries(side: int, size: Size) -> Array:
    """(side²,3) at the first frame, row by row, from 5% to 95% of the image; a single point is central."""
    shares = np.linspace(0.05, 0.95, side) if side != 1 else np.array([0.5])
    x, y = np.meshgrid(shares * size[0] - 0.5, shares * size[1] - 0.5)
    return np.column_stack([np.zeros(side * side), x.ravel(), y.ravel()])


def random_queries(count: int, frames: int, size: Size, rng: np.random.Generator) -> Array:
    """(count,3), uniform over the frames and between the outer pixel centres."""
    shares = rng.random((count, 3))
    return np.column_stack([np.floor(shares[:, 0] * frames), shares[:, 1:] * np.subtract(size, 1)])


def _keypoint_queries(clip: Clip) -> tuple[Array, Array]:
    """(K,3) at each keypoint's first visible frame, and (K,) whether it has one. The others are zero."""
    if "keypoints" not in clip.fields:
        return np.empty((0, 3)), np.empty(0, bool)
    visible = clip.fields["keypoints_visible"]
    first, seen = visible.argmax(axis=0), visible.any(axis=0)
    xy = clip.fields["keypoints"][first, np.arange(len(first))]
    return np.where(seen[:, None], np.column_stack([first, xy]), 0), seen


def _generator(clip: Clip, settings: Settings) -> np.random.Generator:
    digest = hashlib.sha256(f"{settings.seed}/{clip.key}".encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))
