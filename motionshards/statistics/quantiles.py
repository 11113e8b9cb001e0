"""Quantiles of values that have been counted or grouped."""

import numpy as np
from numpy.typing import ArrayLike

from motionshards.schema.arrays import Array


def quantiles(values: ArrayLike, counts: ArrayLike, shares: ArrayLike) -> Array:
    """As `np.quantile` of the increasing `values`, each repeated as often as `counts` says."""
    ends = np.cumsum(counts)
    ranks = np.column_stack([ends - counts, ends - 1]).ravel()
    return np.interp(np.multiply(shares, ends[-1] - 1), ranks, np.repeat(values, 2))
