"""Cuts one camera's view of a window out of its clips."""

import functools
import itertools
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from motionshards.loaders.layouts.clips import Sample
from motionshards.loaders.windows.chaining import PAIR_FIELDS, chain
from motionshards.loaders.windows.placing import Reel
from motionshards.schema.arrays import Array
from motionshards.schema.fields import ATTACHMENTS

ReadClip = Callable[[int, int, Collection[int]], Sample]
"""From a shard, a number in it, and the frames whose images are wanted."""

_WHOLE_CLIP = ("meta", "intrinsics", "queries", ATTACHMENTS)


def cut_view(reel: Reel, rows: Array, read: ReadClip) -> Sample:
    """A sample of these rows, which never decrease. Fields without a time axis are the first clip's."""
    begin = int(reel.clips[:, 0].searchsorted(rows[0], "right")) - 1
    clips = reel.clips[begin : max(begin, int(reel.clips[:, 1].searchsorted(rows[-1]))) + 1].tolist()
    firsts = np.array([clip[0] for clip in clips])

    def place(row: int) -> tuple[int, int]:
        clip = int(firsts.searchsorted(row, "right")) - 1
        return clip, row - clips[clip][0]

    places = list(map(place, rows.tolist()))
    images = [sorted({t for each, t in places if each == clip}) for clip in range(len(clips))]

    @functools.cache
    def sample(clip: int) -> Sample:
        return read(clips[clip][2], clips[clip][3], images[clip])

    def step(row: int) -> dict[str, Array]:
        clip, t = place(row)
        return {name: sample(clip)[name][t] for name in (*PAIR_FIELDS, "cam_to_world") if name in names}

    names = [name for name in sample(0) if all(name in sample(clip) for clip, _ in places)]
    view: Sample = {}
    for name in names:
        if name in _WHOLE_CLIP:
            view[name] = sample(0)[name]
        elif name == "rgb":
            view[name] = np.stack([sample(clip)[name][images[clip].index(t)] for clip, t in places])
        elif name not in PAIR_FIELDS:
            view[name] = _gathered([(sample(clip)[name], t) for clip, t in places])
    if pair_names := [name for name in PAIR_FIELDS if name in names]:
        still = {name: np.full_like(sample(0)[name][0], name == "flow_valid") for name in pair_names}
        spans = [range(*ends) for ends in itertools.pairwise(rows.tolist())]
        pairs = [chain(list(map(step, span))) if span else still for span in spans]
        for name in pair_names:
            view[name] = np.stack([pair[name] for pair in pairs]) if pairs else sample(0)[name][:0]
    if "queries" in view:
        view["queries"] = _queries_within(view, rows - firsts[0])
    return view


def _gathered(frames: list[tuple[Any, int]]) -> Any:
    if isinstance(frames[0][0], dict):
        return {name: _gathered([(values[name], t) for values, t in frames]) for name in frames[0][0]}
    return np.stack([values[t] for values, t in frames])


def _queries_within(view: Sample, clip_frames: Array) -> Array:
    """A query whose frame is not in the window moves to the first frame there that shows its track."""
    on_query = clip_frames[:, None] == view["queries"][:, 0]
    t = np.where(on_query.any(axis=0), on_query.argmax(axis=0), view["tracks_visible"].argmax(axis=0))
    return np.column_stack([t, view["tracks"][t, np.arange(len(t))]]).astype(np.float32)
