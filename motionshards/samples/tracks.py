"""Takes some of a sample's tracks, and keeps its queries on them."""

import numpy as np

from motionshards.geometry.tracks import track_variance
from motionshards.samples.sample import Sample, fields_in
from motionshards.schema.arrays import Array
from motionshards.schema.fields import QUERIES, TRACKS, VISIBLE, along

_QUERY_KINDS = ("keypoints", "grid", "random", "given", "link")
"""In the order in which a sample holds them."""


def take_tracks(sample: Sample, chosen: Array) -> Sample:
    """The sample with only these tracks, whose numbers never decrease, and with `meta` counting them anew."""
    meta = dict(sample["meta"])
    if counts := meta.get("query_counts"):
        kinds = sorted(counts, key=_QUERY_KINDS.index)
        ends = np.cumsum([counts[kind] for kind in kinds])
        kind_of = ends.searchsorted(chosen, "right")
        meta["query_counts"] = {kind: int((kind_of == place).sum()) for place, kind in enumerate(kinds)}
        if "query_index" in meta:
            given = kinds.index("given")
            places = chosen[kind_of == given] - (ends[given] - counts["given"])
            meta["query_index"] = [meta["query_index"][place] for place in places]
    taken = {name: sample[name].take(chosen, axis) for name, axis in along("N", fields_in(sample)).items()}
    return sample | taken | {"meta": meta}


def drop_still_tracks(sample: Sample, min_variance: float) -> Sample:
    """The sample without the random tracks whose variance (px², x plus y) is below `min_variance`."""
    if min_variance <= 0 or TRACKS not in sample:
        return sample
    counts = sample["meta"]["query_counts"]
    first = counts["keypoints"] + counts["grid"]
    random = slice(first, first + counts["random"])
    keep = np.ones(sample[TRACKS].shape[1], bool)
    keep[random] = track_variance(sample[TRACKS], sample[VISIBLE])[random] >= min_variance
    return take_tracks(sample, np.flatnonzero(keep))


def with_blank_tracks(sample: Sample, count: int) -> Sample:
    """The sample with `count` tracks that are never visible, in place of its own."""
    fields, new = fields_in(sample), dict(sample)
    for name, axis in along("N", fields).items():
        shape = (*sample[name].shape[:axis], count, *sample[name].shape[axis + 1 :])
        new[name] = np.full(shape, fields[name].padding, sample[name].dtype)
    return new


def with_queries_at(sample: Sample, frames: Array) -> Sample:
    """Puts each query on its track at one of `frames` (N,). For -1, that is the first frame that shows the track."""
    t = np.where(frames >= 0, frames, sample[VISIBLE].argmax(axis=0))
    return sample | {QUERIES: np.column_stack([t, sample[TRACKS][t, np.arange(len(t))]]).astype(np.float32)}


def with_queries_shown(sample: Sample) -> Sample:
    """Puts each query on its track, at its own frame if that still shows the track."""
    if QUERIES not in sample:
        return sample
    t = sample[QUERIES][:, 0].astype(int)
    return with_queries_at(sample, np.where(sample[VISIBLE][t, np.arange(len(t))], t, -1))
