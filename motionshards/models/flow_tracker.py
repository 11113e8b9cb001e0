"""The `flow` tracker: follows a flow model's output both ways in time, held to each query's own patch."""

import numpy as np

from motionshards.geometry.camera import inside
from motionshards.models.interfaces import Flow, Tracks
from motionshards.models.settings import ModelSettings
from motionshards.models.tracking.frames import Pair, pairs_both_ways
from motionshards.models.tracking.movers import Movers, find_movers
from motionshards.models.tracking.patches import Patches, soften
from motionshards.models.tracking.points import Points
from motionshards.schema.arrays import Array

_ALIGN_STEPS = {"fast": 1, "best": 3}
_QUERIES_A_SWEEP = 1024
"""This bounds the working memory."""


class FlowTracker:
    """A track depends on the clip and its own query, never on the other queries."""

    needs_flow = True

    def __init__(self, settings: ModelSettings) -> None:
        self._align_steps = _ALIGN_STEPS[settings.quality]

    def track(self, rgb: Array, queries: Array, flow: Flow | None, movers: Movers | None = None) -> Tracks:
        """A caller that has already found the clip's `movers` can pass them, to save that work."""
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
        confidence = visible.astype(np.float32)
        if frames > 1 and followed.size:
            images, results = soften(rgb), (xy, visible, confidence)
            onwards, backwards = pairs_both_ways(images, flow, movers or find_movers(rgb, flow))
            followed = followed[np.argsort(start[followed], kind="stable")]
            for rows in np.split(followed, range(_QUERIES_A_SWEEP, len(followed), _QUERIES_A_SWEEP)):
                patches = Patches.cut(images, start[rows], query_xy[rows])
                self._sweep(onwards, patches, start[rows], rows, results)
                reversed_results = tuple(each[::-1] for each in results)
                rows, patches = rows[::-1], patches[np.arange(len(rows))[::-1]]
                self._sweep(backwards, patches, frames - 1 - start[rows], rows, reversed_results)
        return Tracks(xy, visible, confidence=confidence)

    def _sweep(
        self, pairs: list[Pair], patches: Patches, start: Array, rows: Array, results: tuple[Array, ...]
    ) -> None:
        """Fills `rows` of `results` after each one's `start`, which is sorted so that those under way come first."""
        points, count = Points.start(patches), 0
        for t in range(start[0], len(pairs)):
            earlier, count = count, int(np.searchsorted(start, t, side="right"))
            if count > earlier:
                points[earlier:count].begin(pairs[t])
            for result, values in zip(results, points[:count].advance(pairs[t], self._align_steps), strict=True):
                result[t + 1, rows[:count]] = values
