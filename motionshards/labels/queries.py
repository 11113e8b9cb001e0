"""Which points of a clip are tracked."""

import dataclasses
import hashlib

import numpy as np

from motionshards.clip import Clip
from motionshards.labels.aim import Targets, mover_queries
from motionshards.labels.links import link_ids, link_points
from motionshards.models.tracking.movers import Movers
from motionshards.schema.arrays import Array, Size
from motionshards.settings import Settings

KINDS = ("keypoints", "grid", "random", "given", "link")
_ON_MOVERS_SHARE = 0.55
"""Of the random queries, where there is no agent. The rest stay uniform, so that the background always has some."""


@dataclasses.dataclass(frozen=True)
class Queries:
    rows: Array
    """(N,3) float32: frame within the clip, x and y at the stored size."""
    kind: Array
    """(N,) str, each one of KINDS."""
    tracked: Array
    """(N,) bool: false for a keypoint that is never visible and only holds its slot."""
    ids: Array
    """(N,) int64: what joins a link to its other half; -1 for the other kinds."""


def choose_queries(clip: Clip, settings: Settings, movers: Movers | None) -> Queries:
    """The user's own queries if there are any, or else keypoints, the grid and random points; and then the links."""
    if "queries" in clip.fields:
        groups, seen = {"given": np.reshape(clip.fields["queries"], (-1, 3))}, np.empty(0, bool)
    else:
        keypoints, seen = _keypoint_queries(clip)
        grid = grid_queries(settings.grid_size, clip.size)
        groups = {"keypoints": keypoints, "grid": grid, "random": _random_queries(clip, settings, movers)}
    groups["link"], ids = _link_queries(clip, settings)
    rows = np.concatenate(list(groups.values()), dtype=np.float32)
    kind = np.repeat(list(groups), [len(group) for group in groups.values()])
    tracked = np.pad(seen, (0, len(rows) - len(seen)), constant_values=True)
    return Queries(rows, kind, tracked, np.pad(ids, (len(rows) - len(ids), 0), constant_values=-1))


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


def _random_queries(clip: Clip, settings: Settings, movers: Movers | None) -> Array:
    """Uniform ones, of which some, in random slots, are replaced by aimed ones."""
    rng, count = _generator(settings, clip.key), settings.random_points
    rows = random_queries(count, len(clip.rgb), clip.size, rng)
    if settings.aim == "motion":
        slots, targets = rng.permutation(count), Targets.of(clip)
        aimed = targets.queries(count, rng)
        if movers is not None:
            more = mover_queries(movers, int(_ON_MOVERS_SHARE * count) - len(aimed), clip.size, rng)
            aimed = np.concatenate([aimed, more])
        rows = targets.cleared(rows, rng)
        rows[slots[: len(aimed)]] = aimed
    return rows


def _link_queries(clip: Clip, settings: Settings) -> tuple[Array, Array]:
    """The rows and ids of the links on the first frame and then on the last, where another clip shares it."""
    rows, ids = [np.empty((0, 3))], [np.empty(0, np.int64)]
    for t, is_shared in zip((0, len(clip.rgb) - 1), clip.has_neighbours, strict=True):
        if is_shared and settings.link_points:
            frame = int(clip.fields["frame_index"][t])
            rng = _generator(settings, f"{clip.episode.id}/{clip.camera}/{frame}")
            shared = np.empty((0, 2))
            if settings.aim == "motion":
                shared = Targets.of(clip, slice(t, t + 1)).queries(settings.link_points, rng)[:, 1:]
            spread = link_points(clip.rgb[t], settings.link_points - len(shared), rng)
            rows.append(np.insert(np.concatenate([spread, shared]), 0, t, axis=1))
            ids.append(link_ids(frame, settings.link_points))
    return np.concatenate(rows), np.concatenate(ids)


def _generator(settings: Settings, name: str) -> np.random.Generator:
    digest = hashlib.sha256(f"{settings.seed}/{name}".encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))
