"""Turns depth that has a new scale and shift in every frame into true depth, from points whose depth is known.

A frame's fit also uses its neighbours' anchors, with a weight that falls off over a tenth of a second. That keeps the
depth steady, and carries it for up to a second through frames without anchors.
"""

import dataclasses

import numpy as np

from motionshards.schema.arrays import Array

_STEADY_S = 0.1
"""A frame is fitted to its neighbours' anchors too. Those this far away in time count a quarter as much."""
_REACH_S = 1.0
_MIN_ANCHORS = 4
_MIN_SHARED = 8
_MODEL_ERROR = 0.03
_INDEPENDENT_ANCHORS = 25
"""A model errs alike on neighbouring pixels, so more anchors than this make a fit no surer."""
_MOST_ERROR = 0.25
"""Depth is left unknown where its standard error, or the anchors' typical error, is past this share of it."""


@dataclasses.dataclass(frozen=True)
class Anchors:
    """Points of known depth, a row each."""

    frame: Array
    value: Array
    """The model's output there."""
    depth: Array
    weight: Array


def common_scale(frames: int, frame: Array, track: Array, value: Array) -> tuple[Array, Array]:
    """A gain and an offset (T,2) that bring each frame's values to one scale, and (T,) the number of its run.

    The other arguments have a row for each sighting of a tracked point. A run ends where too few points last from
    one frame to the next, and only frames of one run share a scale. Means and spreads are matched, because a
    regression would flatten the values a little more with every frame.
    """
    lines, runs = np.tile([1.0, 0.0], (frames, 1)), np.zeros(frames, int)
    before = track[:0], value[:0]
    for t, rows in enumerate(np.split(np.arange(len(frame)), np.searchsorted(frame, np.arange(1, frames)))):
        rows = rows[np.isfinite(value[rows])]
        _, one, other = np.intersect1d(before[0], track[rows], True, return_indices=True)
        line = _matching_line(value[rows][other], before[1][one]) if len(one) >= _MIN_SHARED else None
        runs[t] = runs[t - 1] + (line is None)
        if line is not None:
            lines[t] = line
        before = track[rows], lines[t, 0] * value[rows] + lines[t, 1]
    return lines, runs


def _matching_line(x: Array, y: Array) -> tuple[float, float] | None:
    weights = np.ones(len(x))
    for _ in range(5):
        (of_x, _), (both, of_y) = np.cov(x, y, aweights=weights)
        if both <= 0:
            return None
        gain = np.sqrt(of_y / of_x)
        offset = np.average(y - gain * x, weights=weights)
        misses = np.abs(gain * x + offset - y)
        weights = 1 / (1 + (misses / (3 * np.median(misses) + 1e-6 * np.sqrt(of_y))) ** 2) ** 2
    return gain, offset


def _fit(x: Array, y: Array, weights: Array) -> tuple[Array, Array] | None:
    """The line from `x` to `y` with the least relative error, outliers aside, and its (2,2) covariance."""
    design, trust = np.column_stack([x, np.ones(len(x))]), weights / np.median(y) ** 2
    for _ in range(8):
        normal = (design.T * trust) @ design
        if np.linalg.cond(normal) > 1e10:
            return None
        line = np.linalg.solve(normal, design.T @ (trust * y))
        size = np.maximum(design @ line, y / 2)
        misses = np.abs(design @ line - y) / size
        typical = max(np.quantile(misses, 0.5, weights=weights, method="inverted_cdf"), _MODEL_ERROR / 1.5)
        counted = weights / (1 + (misses / (2 * typical)) ** 2)
        trust = counted / size**2
    if line[0] <= 0 or typical > _MOST_ERROR:
        return None
    return line, np.linalg.inv(normal) * (1.5 * typical) ** 2 * max(1, counted.sum() / _INDEPENDENT_ANCHORS)


def fit_depth(values: Array, inverse: bool, anchors: Anchors, lines: Array, runs: Array, time_s: Array) -> Array:
    """(T,H,W) float32 depth in the anchors' unit, from `values` that are linear in depth or, if `inverse`, in 1/depth.

    `lines` and `runs` are from `common_scale`. Depth is NaN in a frame with no anchors near it in time, and at
    pixels so far outside the anchors' range that the fit says little about them.
    """
    depth = np.full(values.shape, np.nan, np.float32)
    common = lines[anchors.frame, 0] * anchors.value + lines[anchors.frame, 1]
    target, usable = 1 / anchors.depth if inverse else anchors.depth, np.isfinite(common) & (anchors.depth > 0)
    for t, (gain, offset) in enumerate(lines):
        apart_s = np.abs(time_s[anchors.frame] - time_s[t])
        rows = np.flatnonzero(usable & (runs[anchors.frame] == runs[t]) & (apart_s <= _REACH_S))
        if len(rows) < _MIN_ANCHORS or not np.ptp(common[rows]):
            continue
        nearness = 1 / (1 + (apart_s[rows] / _STEADY_S) ** 2) ** 2
        middle, spread = common[rows].mean(), common[rows].std()
        fitted = _fit((common[rows] - middle) / spread, target[rows], anchors.weight[rows] * nearness / nearness.max())
        if fitted is None:
            continue
        (slope, level), covariance = fitted
        x = (gain * values[t] + offset - middle) / spread
        y, variance = slope * x + level, (covariance[0, 0] * x + 2 * covariance[0, 1]) * x + covariance[1, 1]
        sure = (y > 0) & (variance < (_MOST_ERROR * y) ** 2)
        depth[t, sure] = 1 / y[sure] if inverse else y[sure]
    return depth
