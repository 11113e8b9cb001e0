"""Measures of point tracks. NumPy only, so that loaders can use them."""

import numpy as np

from motionshards.schema.arrays import Array


def track_variance(tracks: Array, visible: Array) -> Array:
    """(N,) px²: the variance of x plus that of y, over the frames where each track (T,N,2) is visible (T,N).

    A track that is never visible has zero.
    """
    seen = visible[..., None]
    count = np.maximum(seen.sum(axis=0), 1)
    mean = np.where(seen, tracks, 0).sum(axis=0, dtype=np.float64) / count
    return (np.square(np.where(seen, tracks - mean, 0)).sum(axis=0) / count).sum(axis=-1)
