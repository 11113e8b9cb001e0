"""The `flow` tracker: follows a flow model's output both ways in time, held to each query's own patch."""

import numpy as np

from motionshards.geometry.camera import inside
from motionshards.models.interfaces import Flow, Tracks
from motionshards.models.tracking.motion import fit_background
from motionshards.models.tracking.patches import Patches, soften
from motionshards.models.tracking.points import Effort, Pair, Points
from motionshards.schema.arrays import Array
from motionshards.settings import Settings

_EFFORTS = {"fast": Effort(1, (2, 5)), "best": Effort(3, (1, 2, 4, 7))}
# These bound the working memory.
_QUERIES_A_SWEEP = 1024
_PAIRS_A_FIT = 256


class FlowTracker:
    """A track depends on the clip and its own query, never on the other queries."""

    needs_flow = True

    def __init__(self, settings: Settings) -> None:
        self._effort = _EFFORTS[settings.quality]

    def track(self, rgb: Array, queries: Array, flow: Flow | None) -> Tracks:
        frames, height, width = rgb.shape[:3]
        if flow is None:
            raise ValueError("the flow tracker needs the clip's flow")
        if not (np.isfinite(queries).all() and np.isin(queries[:, 0], np.arange(frames)).all()):
            raise ValueError(f"queries must be finite, and at whole frames from 0 to {frames - 1}")
        start, query_xy = queries[:, 0].astype(int), queries[:, 1:].astype(np.float32)
        xy, visible = np.tile(query_xy, (frames, 1, 1)), np.zeros((frames, len(queries)), bool)
        # A query off the image shows nothing to follow, so it stays put and invisible.
        followed = np.flatnonzero(inside(query_xy, (width, height)))
        visible[start[followed], followed] = True
        if frames == 1 or not followed.size:
            return Tracks(xy, visible)

        images = soften(rgb)
        onwards = _pairs(images, flow)
        backwards = _pairs(images[::-1], Flow(flow.backward[::-1], flow.forward[::-1]))
        followed = followed[np.argsort(start[followed], kind="stable")]
        for rows in np.split(followed, range(_QUERIES_A_SWEEP, len(followed), _QUERIES_A_SWEEP)):
            patches = Patches.cut(images, start[rows], query_xy[rows])
            self._sweep(onwards, patches, start[rows], rows, Tracks(xy, visible))
            rows, reversed_tracks = rows[::-1], Tracks(xy[::-1], visible[::-1])
            self._sweep(backwards, patches[::-1], frames - 1 - start[rows], rows, reversed_tracks)
        return Tracks(xy, visible)

    def _sweep(self, pairs: list[Pair], patches: Patches, start: Array, rows: Array, tracks: Tracks) -> None:
        """Fills `rows` of `tracks` after each one's `start`, which is sorted so that those under way come first."""
        points, count = Points.start(patches), 0
        for t in range(start[0], len(pairs)):
            earlier, count = count, int(np.searchsorted(start, t, side="right"))
            moved = points[:count].advance(pairs[t], slice(earlier, count), self._effort)
            tracks.xy[t + 1, rows[:count]], tracks.visible[t + 1, rows[:count]] = moved


def _pairs(images: Array, flow: Flow) -> list[Pair]:
    blocks = [slice(t, t + _PAIRS_A_FIT) for t in range(0, len(flow.forward), _PAIRS_A_FIT)]
    fits = [fit_background(images[:-1][block], flow.forward[block], flow.backward[block]) for block in blocks]
    parts = images[:-1], images[1:], flow.forward, flow.backward, np.concatenate(fits)
    return [Pair(*pair) for pair in zip(*parts, strict=True)]
