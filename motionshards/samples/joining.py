"""Joins consecutive clips of one camera, which are in one world, into one sample."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from motionshards.samples.frame_meta import frame_lists, with_frame_lists
from motionshards.samples.sample import Sample, fields_in
from motionshards.schema.arrays import Array
from motionshards.schema.fields import INTRINSICS, LINKS, TRACKS, Field

_ROLE_RANKS = np.array([0, 3, 2, 1])
"""Where the halves of a track differ, the agent wins over an object, that over an unknown role, and all over none."""
_OF_ONE_CLIP = ("query_index", "query_counts", "role_counts")
"""These entries of `meta` would be wrong for the joined sample."""


def join(clips: Sequence[Sample], steps: Sequence[int], every_track: bool) -> Sample:
    """The fields that all the clips have. The frame that two clips share is taken from the later one.

    Args:
        clips: A dense field may hold only some of its clip's rows, and the result then holds only those.
        steps: How many pairs of frames each clip has.
        every_track: Whether to keep the tracks that cross no boundary too. They follow the linked ones.
    """
    if len(clips) == 1:
        return clips[0]
    joined: Sample = {"meta": _joined_meta(clips, steps)}
    columns = _track_columns(clips, every_track)
    for name, field in fields_in(clips[0]).items():
        if not all(name in clip for clip in clips):
            continue
        parts = [clip[name] for clip in clips]
        if field.kind == "motions":
            parts = list(itertools.accumulate(parts, lambda before, own: own @ before[-1]))
        if field.dimension("N") is not None:
            if columns:
                joined[name] = _joined_tracks(parts, field, columns, steps, hold=name == TRACKS)
        elif field.axis == "clip":
            joined[name] = parts[0]
        else:
            joined[name] = _end_to_end(parts, steps)
    if TRACKS in joined and not every_track:
        counts = dict.fromkeys(clips[0]["meta"].get("query_counts", ()), 0)
        joined["meta"]["query_counts"] = counts | {"link": joined[TRACKS].shape[1]}
    return joined


def _end_to_end(parts: Sequence[Any], steps: Sequence[int]) -> Any:
    if isinstance(parts[0], dict):
        return {name: _end_to_end([part[name] for part in parts], steps) for name in parts[0]}
    own = [*(part[:count] for part, count in zip(parts[:-1], steps, strict=False)), parts[-1]]
    if isinstance(parts[0], list):
        return list(itertools.chain(*own))
    filled = [part for part in own if len(part)]
    return filled[0] if len(filled) == 1 else np.concatenate(filled or own)


def _joined_meta(clips: Sequence[Sample], steps: Sequence[int]) -> dict[str, Any]:
    """The first clip's, with what all of them say of single frames."""
    lists = [frame_lists(clip["meta"], count + 1) for clip, count in zip(clips, steps, strict=True)]
    if all(INTRINSICS in clip for clip in clips) and len({clip[INTRINSICS].tobytes() for clip in clips}) > 1:
        for own, clip, count in zip(lists, clips, steps, strict=True):
            own["frame_intrinsics", None] = [clip[INTRINSICS].tolist()] * (count + 1)
    joined = {}
    for name in dict.fromkeys(itertools.chain(*lists)):
        parts = [own.get(name) or [None] * (count + 1) for own, count in zip(lists, steps, strict=True)]
        joined[name] = _end_to_end(parts, steps)
    meta = {name: value for name, value in clips[0]["meta"].items() if name not in _OF_ONE_CLIP}
    return with_frame_lists(meta, joined)


def _track_columns(clips: Sequence[Sample], every_track: bool) -> list[Array]:
    """For each clip, the place of each of its tracks among the joined ones, or -1. Empty if a clip has no tracks."""
    if not all(TRACKS in clip for clip in clips):
        return []
    columns = [np.full(clip[TRACKS].shape[1], -1) for clip in clips]
    count = 0

    def give_places(own: Array, tracks: Array) -> None:
        nonlocal count
        new = tracks[own[tracks] < 0]
        own[new] = count + np.arange(len(new))
        count += len(new)

    for number, (before, after) in enumerate(itertools.pairwise(clips)):
        ids, earlier, later = np.intersect1d(before.get(LINKS, []), after.get(LINKS, []), return_indices=True)
        earlier, later = earlier[ids >= 0], later[ids >= 0]
        give_places(columns[number], earlier)
        columns[number + 1][later] = columns[number][earlier]
    if every_track:
        for own in columns:
            give_places(own, np.arange(len(own)))
    return columns


def _joined_tracks(
    parts: Sequence[Array], field: Field, columns: Sequence[Array], steps: Sequence[int], hold: bool
) -> Array:
    """Outside its own clips a track has the field's padding, or with `hold` its nearest value."""
    count = max(own.max(initial=-1) for own in columns) + 1
    starts = np.cumsum([0, *steps])
    placed = [(part, own >= 0, own[own >= 0], start) for part, own, start in zip(parts, columns, starts, strict=False)]
    if field.axis == "track":
        joined = np.zeros((count, *parts[0].shape[1:]), parts[0].dtype)
        for part, kept, places, start in reversed(placed):  # So that a track has the values of its first half.
            values = part[kept]
            if field.kind == "queries":
                values[:, 0] += start
            elif field.kind == "roles":
                values = np.where(_ROLE_RANKS[values] > _ROLE_RANKS[joined[places]], values, joined[places])
            joined[places] = values
        return joined
    joined = np.full((starts[-1] + 1, count, *parts[0].shape[2:]), field.padding, parts[0].dtype)
    if hold:
        for part, kept, places, start in reversed(placed):
            joined[:start, places] = part[0, kept]
    for part, kept, places, start in placed:
        shared = joined[start, places]
        joined[start : start + len(part), places] = part[:, kept]
        if part.dtype.kind == "f":  # The earlier clip may know what the later one does not.
            joined[start, places] = np.where(np.isnan(part[0, kept]), shared, part[0, kept])
        if hold:
            joined[start + len(part) :, places] = part[-1, kept]
    return joined
