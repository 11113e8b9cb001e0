"""Cuts one camera's view of a window out of its clips."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from motionshards.loaders.layouts.clips import Sample, SomeRows
from motionshards.loaders.tracks import queries_at
from motionshards.loaders.windows.chaining import chain
from motionshards.loaders.windows.frame_meta import window_meta
from motionshards.loaders.windows.linking import linked
from motionshards.loaders.windows.one_world import in_one_world
from motionshards.loaders.windows.placing import Reel
from motionshards.schema.arrays import Array
from motionshards.schema.fields import fields_of


@dataclasses.dataclass(frozen=True)
class Cut:
    """Where some rows of a reel are stored."""

    rows: Array
    """They never decrease."""
    clips: Array
    """The fewest consecutive rows of `Reel.clips` that hold them."""

    @classmethod
    def of(cls, reel: Reel, rows: Array) -> Self:
        begin = int(reel.clips[:, 0].searchsorted(rows[0], "right")) - 1
        return cls(rows, reel.clips[begin : max(begin, int(reel.clips[:, 1].searchsorted(rows[-1]))) + 1])

    def place(self, row: int) -> tuple[int, int]:
        """A row's clip, and its number within that. A frame that two clips share is taken from the later one."""
        clip = int(self.clips[:, 0].searchsorted(row, "right")) - 1
        return clip, row - int(self.clips[clip, 0])

    def needed(self, clip: int) -> dict[str, Array]:
        """The frames of a clip that the window shows, and the pairs that lie between its first and its last."""
        first, last = self.clips[clip, :2].tolist()
        frames = {t for each, t in map(self.place, self.rows.tolist()) if each == clip}
        pairs = np.arange(max(self.rows[0], first), min(self.rows[-1], last)) - first
        return {"frame": np.array(sorted(frames), int), "pair": pairs}


def cut_view(cut: Cut, clips: Sequence[Sample]) -> Sample:
    """A sample of the cut's rows, from its clips. Fields without a time axis are the first clip's."""
    if len(clips) > 1:
        clips = in_one_world(clips)
        clips = linked(clips) if all("tracks" in clip for clip in clips) else clips
    places, fields = list(map(cut.place, cut.rows.tolist())), fields_of(clips[0]["meta"])
    shown = [clips[clip] for clip in sorted({clip for clip, _ in places})]
    view: Sample = {"meta": window_meta([clip["meta"] for clip in clips], places)}
    pair_names = []
    for name in clips[0]:
        axis = fields[name].axis
        if name == "meta" or not all(name in clip for clip in (clips if axis == "pair" else shown)):
            continue
        if axis == "pair":
            pair_names.append(name)
        else:
            view[name] = (
                _gathered([(clips[clip][name], t) for clip, t in places]) if axis == "frame" else clips[0][name]
            )
    view |= _pairs(cut, clips, pair_names)
    if "intrinsics" in view and any((clip["intrinsics"] != view["intrinsics"]).any() for clip in shown):
        view["meta"]["frame_intrinsics"] = [clips[clip]["intrinsics"].tolist() for clip, _ in places]
    if "queries" in view:
        on_query = (cut.rows - cut.clips[0, 0])[:, None] == view["queries"][:, 0]
        view["queries"] = queries_at(view, np.where(on_query.any(axis=0), on_query.argmax(axis=0), -1))
    return view


def _gathered(frames: list[tuple[Any, int]]) -> Any:
    values = frames[0][0]
    if isinstance(values, dict):
        return {name: _gathered([(values[name], t) for values, t in frames]) for name in values}
    if isinstance(values, SomeRows) and len(values.numbers) == len(frames):
        return values.values
    return np.stack([values[t] for values, t in frames])


def _pairs(cut: Cut, clips: Sequence[Sample], names: Sequence[str]) -> dict[str, Array]:
    """What lies between each frame of the window and the next. A frame that is repeated has not moved."""
    none = {name: _no_rows(clips[0][name]) for name in names}
    spans = [list(map(cut.place, range(*ends))) for ends in itertools.pairwise(cut.rows.tolist())]
    if not spans or not names:
        return none
    if all(len(span) == 1 for span in spans):
        return {name: _gathered([(clips[clip][name], t) for ((clip, t),) in spans]) for name in names}
    posed = ["cam_to_world"] if all("cam_to_world" in clip for clip in clips) else []
    still = {name: np.full(empty.shape[1:], name == "flow_valid", empty.dtype) for name, empty in none.items()}
    pairs = []
    for span in spans:
        steps = [{name: clips[clip][name][t] for name in (*names, *posed)} for clip, t in span]
        pairs.append(steps[0] | chain(steps) if steps else still)
    return {name: np.stack([pair[name] for pair in pairs]) for name in names}


def _no_rows(values: Array | SomeRows) -> Array:
    return (values.values if isinstance(values, SomeRows) else values)[:0]
