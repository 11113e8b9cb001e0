"""A confidence for the tracks of a model that gives none, from how well the pictures bear them out."""

import numpy as np

from motionshards.geometry.flow import length
from motionshards.models.tracking.patches import Patches, soften
from motionshards.models.tracking.points import HIDDEN_CONFIDENCE
from motionshards.schema import limits
from motionshards.schema.arrays import Array

_QUERIES_AT_ONCE = 1024


def confidence_from_pictures(rgb: Array, queries: Array, xy: Array, visible: Array) -> Array:
    """(T,N) from 0 to 1. It is high where the query's patch fits at the track's place and needs no shift to do so."""
    images, start = soften(rgb), queries[:, 0].astype(int)
    xy, misses = np.clip(xy, -limits.MAX_SIDE, limits.MAX_SIDE), np.zeros(visible.shape, np.float32)
    for rows in np.split(np.arange(len(queries)), range(_QUERIES_AT_ONCE, len(queries), _QUERIES_AT_ONCE)):
        patches = Patches.cut(images, start[rows], np.clip(queries[rows, 1:], -limits.MAX_SIDE, limits.MAX_SIDE))
        poses, gain = patches.poses.copy(), np.zeros(len(rows), np.float32)
        for t, image in enumerate(images):
            poses[:, 2] = xy[t, rows]
            match = patches.align(image, np.arange(len(rows)), poses, gain, 2)
            shift_px = np.minimum(length(match.poses[:, 2] - poses[:, 2]), 3)
            misses[t, rows] = match.mismatch / (patches.distinctness + 0.1) + 0.3 * shift_px
    # Errors add up along a track, so the misses on the way from the query count too.
    sums = np.cumsum(misses, axis=0)
    on_the_way = np.abs(sums - sums[start, np.arange(len(queries))])
    doubt = np.square(misses) + 0.05 * on_the_way
    return (np.where(visible, 1, HIDDEN_CONFIDENCE) / (1 + doubt)).astype(np.float32)
