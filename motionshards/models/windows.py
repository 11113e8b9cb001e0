"""Tracks clips of any length with a model that sees a bounded window of frames."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from motionshards.geometry.camera import inside
from motionshards.models.interfaces import Flow, Tracks
from motionshards.models.out_of_memory import with_halving
from motionshards.models.settings import ModelSettings
from motionshards.schema.arrays import Array, Size


class WindowModel(Protocol):
    threshold: float
    """A point counts as visible where its score is above this."""

    def encode(self, rgb: Array) -> Any:
        """What `follow` needs of a window's frames, (T,H,W,3) uint8."""

    def follow(self, encoded: Any, queries: Array, reverse: bool) -> tuple[Array, Array, Array]:
        """Positions (T,N,2), visibility scores (T,N) and confidences (T,N) in every frame of the window.

        Scores and confidences run from 0 to 1. With `reverse` the model watches the window backwards. Queries and
        results keep the window's order.
        """


def plan_windows(frames: int, longest: int, overlap: int) -> list[range]:
    """The fewest windows that cover a clip, of nearly equal length so that none is too short to track in."""
    if frames <= longest:
        return [range(frames)]
    count = math.ceil((frames - overlap) / (longest - overlap))
    starts = [index * (frames - overlap) // count for index in range(count + 1)]
    return [range(start, following + overlap) for start, following in itertools.pairwise(starts)]


class WindowedTracker:
    """Sweeps the windows forwards and then backwards, handing each point on where it was best seen."""

    needs_flow = False

    def __init__(self, model: WindowModel, settings: ModelSettings) -> None:
        self._model = model
        self._settings = settings

    def track(self, rgb: Array, queries: Array, flow: Flow | None = None) -> Tracks:
        if not len(queries):
            none = np.zeros((len(rgb), 0), np.float32)
            return Tracks(np.zeros((len(rgb), 0, 2), np.float32), none > 0, confidence=none)
        usual = min(len(queries), self._settings.tracker_group)
        attempt = functools.partial(self._track_in_groups, rgb, queries)
        tracks, group = with_halving(attempt, usual, "query", "lower --tracker-window")
        # Points that are tracked together inform each other, so smaller groups give other tracks.
        notes = {"out_of_memory_query_group": group} if group < usual else {}
        return dataclasses.replace(tracks, notes={**tracks.notes, **notes})

    def _track_in_groups(self, rgb: Array, queries: Array, group: int) -> Tracks:
        settings = self._settings
        windows = plan_windows(len(rgb), settings.tracker_window, settings.tracker_overlap)
        known = _KnownTracks(queries, len(rgb), (rgb.shape[2], rgb.shape[1]), self._model.threshold)
        encoded = _latest_only(lambda window: self._model.encode(rgb[window.start : window.stop]))
        one_pass = settings.tracker_passes == 1
        for backwards in (False, True):
            for window in reversed(windows) if backwards else windows:
                points, anchors = known.anchors(window)
                wanted = known.missing(window, points)
                if not (backwards or one_pass):
                    wanted &= np.array(window)[:, None] > queries[points, 0]
                elif backwards:
                    wanted &= np.array(window)[:, None] < queries[points, 0]
                groups = math.ceil(len(points) / group)
                # Interleaved, so that each group is spread over the image.
                for part in (slice(first, None, groups) for first in range(groups)):
                    if wanted[:, part].any():
                        result = self._model.follow(encoded(window), anchors[part], backwards and not one_pass)
                        known.add(window, points[part], wanted[:, part], *result)
        return known.tracks()


def _latest_only(encode: Callable[[range], Any]) -> Callable[[range], Any]:
    """Unlike `lru_cache(1)`, this frees a window's features before it makes the next one's."""
    held: dict[range, Any] = {}

    def encoded(window: range) -> Any:
        if window not in held:
            held.clear()
            held[window] = encode(window)
        return held[window]

    return encoded


class _KnownTracks:
    """A clip's tracks as they fill in. A score is NaN until its frame is tracked, and infinite at a query."""

    def __init__(self, queries: Array, frames: int, size: Size, threshold: float) -> None:
        self._size, self._threshold = size, threshold
        self._xy = np.zeros((frames, len(queries), 2), np.float32)
        self._score = np.full((frames, len(queries)), np.nan, np.float32)
        self._confidence = np.zeros_like(self._score)
        at_query = queries[:, 0].astype(int), np.arange(len(queries))
        self._xy[at_query], self._score[at_query], self._confidence[at_query] = queries[:, 1:], np.inf, 1

    def anchors(self, window: range) -> tuple[Array, Array]:
        """The points seen so far in `window`, and for each a query at its surest sighting there.

        A hidden point gets none: a query at its position would follow whatever hides it.
        """
        xy, score = self._xy[window], self._score[window]
        seen = (score > self._threshold) & (inside(xy, self._size) | np.isinf(score))
        points = np.flatnonzero(seen.any(axis=0))
        frames = np.where(seen, score, 0).argmax(axis=0)[points]
        return points, np.column_stack([frames, xy[frames, points]]).astype(np.float32)

    def missing(self, window: range, points: Array) -> Array:
        return np.isnan(self._score[window][:, points])

    def add(self, window: range, points: Array, wanted: Array, xy: Array, score: Array, confidence: Array) -> None:
        frames, columns = np.nonzero(wanted)
        where = frames + window.start, points[columns]
        self._xy[where], self._score[where], self._confidence[where] = xy[wanted], score[wanted], confidence[wanted]

    def tracks(self) -> Tracks:
        """Past the window that lost it, a point is hidden, has no confidence and stays where it last was."""
        tracked = ~np.isnan(self._score)
        frames = len(tracked)
        first, last = tracked.argmax(axis=0), frames - 1 - tracked[::-1].argmax(axis=0)
        nearest = np.clip(np.arange(frames)[:, None], first, last)
        xy = np.take_along_axis(self._xy, nearest[..., None], axis=0)
        lost = int((~tracked.all(axis=0)).sum())
        return Tracks(
            xy, self._score > self._threshold, {"lost_between_windows": lost} if lost else {}, self._confidence
        )
