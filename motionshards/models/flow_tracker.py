"""The `flow` tracker: follows a flow model's output both ways in time, held to each query's own patch."""

from collections.abc import Iterator

import numpy as np

from motionshards.geometry.camera import inside
from motionshards.models.interfaces import Flow, Tracks
from motionshards.models.settings import ModelSettings
from motionshards.models.tracking import coefficients
from motionshards.models.tracking.background import fit_background
from motionshards.models.tracking.confidence import chance, log_odds, signs_of_sightings
from motionshards.models.tracking.patches import cut_patches, soften
from motionshards.models.tracking.points import POINT, SIGHTING, Footage, follow
from motionshards.models.tracking.poses import as_complex, as_pairs
from motionshards.models.tracking.things import Followed, Recovery, Things
from motionshards.schema.arrays import Array

_ALIGN_STEPS = {"fast": 1, "best": 2}
_QUERIES_AT_ONCE, _POINTS_AT_ONCE = 1024, 2**19
"""These bound the working memory."""
_ON_OWN_MASK, _UNDER_A_MASK = 1.0, -2.0
"""Added to the log odds of being visible: for a point that is still on its thing, and for background within a thing."""


class FlowTracker:
    """A track depends on the clip and its own query, never on the other queries."""

    needs_flow = True

    def __init__(self, settings: ModelSettings) -> None:
        self._align_steps = _ALIGN_STEPS[settings.quality]

    def track(self, rgb: Array, queries: Array, flow: Flow | None, things: Things | None = None) -> Tracks:
        """The masks in `things`, if there are any, serve to recover points that are lost."""
        frames, height, width = rgb.shape[:3]
        if flow is None:
            raise ValueError("the flow tracker needs the clip's flow")
        if not (np.isfinite(queries).all() and np.isin(queries[:, 0], np.arange(frames)).all()):
            raise ValueError(f"queries must be finite, and at whole frames from 0 to {frames - 1}")
        queries = queries.astype(np.float32)
        xy, visible = np.tile(queries[:, 1:], (frames, 1, 1)), np.zeros((frames, len(queries)), bool)
        confidence = np.zeros(visible.shape, np.float32)
        # A query off the image shows nothing to follow, so it stays put and invisible.
        followed = np.flatnonzero(inside(queries[:, 1:], (width, height)))
        if frames > 1 and followed.size:
            ways = both_ways(rgb, flow)
            recovery = Recovery(things, *ways) if things else None
            for rows in _batches(followed, frames):
                tracks = self._follow(ways, queries[rows], things, recovery)
                xy[:, rows], visible[:, rows] = as_pairs(tracks.xy), tracks.visible
                confidence[:, rows] = tracks.confidence
        at_query = queries[followed, 0].astype(int), followed
        visible[at_query], confidence[at_query] = True, 1
        return Tracks(xy, visible, confidence=confidence)

    def sight(self, ways: tuple[Footage, Footage], queries: Array, patches: Array) -> Array:
        """(T,N) of `SIGHTING`, for queries on the image."""
        sightings = np.zeros((len(queries), len(ways[0].images)), SIGHTING)
        at_query = np.arange(len(queries)), queries[:, 0].astype(int)
        sightings["xy"][at_query] = sightings["home"][at_query] = as_complex(queries[:, 1:])
        sightings["seen"][at_query] = sightings["proven"][at_query] = True
        for footage in ways:
            follow(footage, queries, patches, self._align_steps, np.zeros(1, POINT)[0], sightings)
        return sightings.T

    def _follow(
        self, ways: tuple[Footage, Footage], queries: Array, things: Things | None, recovery: Recovery | None
    ) -> Followed:
        patches, start = cut_patches(ways[0].images, queries), queries[:, 0].astype(int)
        sightings, size = self.sight(ways, queries, patches), ways[0].flow.shape[:0:-1]
        signs, xy = signs_of_sightings(sightings, start, size), sightings["xy"].copy()
        confidence = chance(log_odds(signs, coefficients.RIGHT)) * inside(as_pairs(xy), size)
        odds_of_visible = log_odds(signs, coefficients.VISIBLE)
        if things is None or recovery is None:
            return Followed(xy, sightings["seen"] & (odds_of_visible > 0), confidence)

        ids = things.under(start, as_complex(queries[:, 1:]))
        on_own = things.shows(ids, np.arange(len(xy))[:, None], xy)
        odds_of_visible += np.where(ids > 0, _ON_OWN_MASK * on_own, _UNDER_A_MASK * ~on_own)
        tracks = Followed(xy, sightings["seen"] & (odds_of_visible > 0), confidence)
        for id in np.unique(ids[(ids > 0) & ~things.is_agent[ids]]).tolist():
            recovery.recover(id, np.flatnonzero(ids == id), start, patches, tracks)
        return tracks


def both_ways(rgb: Array, flow: Flow) -> tuple[Footage, Footage]:
    """The clip onwards and backwards in time."""
    images, forward, backward = soften(rgb), as_complex(flow.forward), as_complex(flow.backward)
    there, back = fit_background(rgb, flow.forward, flow.backward)
    return Footage(images, forward, backward, there, 1), Footage(images, backward, forward, back, -1)


def _batches(rows: Array, frames: int) -> Iterator[Array]:
    count = min(max(_POINTS_AT_ONCE // frames, 1), _QUERIES_AT_ONCE)
    for first in range(0, len(rows), count):
        yield rows[first : first + count]
