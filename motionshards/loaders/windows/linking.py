"""Joins the halves of tracks that were queried on the frame that two clips share."""

import itertools
from collections.abc import Sequence

import numpy as np

from motionshards.loaders.layouts.clips import Sample
from motionshards.schema.arrays import Array
from motionshards.schema.fields import Field, along, fields_of

_OF_ALL_TRACKS = ("query_index", "role_counts")
"""These entries of `meta` would be wrong for the linked tracks alone."""


def linked(clips: Sequence[Sample]) -> list[Sample]:
    """Consecutive clips, each with the same tracks in the same order: those that cross one of their boundaries.

    A track lies in two clips. In any other clip it stays at its nearest known position, is not visible, and has the
    padding of every other field, which is a confidence of 0 and NaN in 3D. Fields without a time axis, such as the
    role, are the same in all the clips returned. A query's frame counts from the start of the first clip.
    """
    ids = [clip.get("tracks_id", np.empty(0, np.int64)) for clip in clips]
    crossings = [np.intersect1d(*pair, return_indices=True) for pair in itertools.pairwise(ids)]
    earlier, later = ([crossing[side][crossing[0] >= 0] for crossing in crossings] for side in (1, 2))
    fields = fields_of(clips[0]["meta"])
    axes = along("N", fields)
    joined = [{name: value for name, value in clip.items() if name not in axes} for clip in clips]
    for name, axis in axes.items():
        if not all(name in clip for clip in clips):
            continue
        halves = [
            (before[name].take(first, axis), after[name].take(second, axis))
            for (before, after), first, second in zip(itertools.pairwise(clips), earlier, later, strict=True)
        ]
        for number, clip in enumerate(joined):
            if axis == 0:
                parts = [_role(*pair) if name == "tracks_role" else pair[0] for pair in halves]
            else:
                rows = len(clips[number][name])
                parts = [_half(name, fields[name], pair, number - n, rows) for n, pair in enumerate(halves)]
            clip[name] = np.concatenate(parts, axis)
    if "queries" in joined[0]:
        starts = np.cumsum([0, *(len(clip["time"]) - 1 for clip in clips[:-2])])
        joined[0]["queries"][:, 0] += np.repeat(starts, list(map(len, earlier)))
    meta = joined[0]["meta"] = {name: value for name, value in clips[0]["meta"].items() if name not in _OF_ALL_TRACKS}
    meta["query_counts"] = dict.fromkeys(meta.get("query_counts", ()), 0) | {"link": sum(map(len, earlier))}
    return joined


def _role(first: Array, second: Array) -> Array:
    """A thing that moves in either clip has moved, and the agent is the agent even while it rests."""
    return np.where((first == 0) | (second == 0), np.maximum(first, second), np.minimum(first, second))


def _half(name: str, field: Field, halves: tuple[Array, Array], clip: int, rows: int) -> Array:
    """Some tracks' values in a clip, which is counted from the first of their own two."""
    if clip in (0, 1):
        return halves[clip]
    values = (halves[0][:1] if clip < 0 else halves[1][-1:]).repeat(rows, axis=0)
    if name != "tracks":
        # The first frame of the clip that follows their two is still one of their own.
        values[int(clip == 2 and field.axis == "frame") :] = field.padding
    return values
