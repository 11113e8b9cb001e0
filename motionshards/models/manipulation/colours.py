"""Histograms that tell the colours of a thing from those of everything else."""

import cv2
import numpy as np

from motionshards.schema.arrays import Array

_LEVELS = (14, 18, 18)
"""Of L, a and b."""
BINS = int(np.prod(_LEVELS))
_NARROWEST = (8, 1.5, 1.5)
"""A bin that is narrower than this would sort noise."""
_STRIDES = np.array([_LEVELS[1] * _LEVELS[2], _LEVELS[2], 1], np.uint16)
_BLUR = np.array([0.17, 0.66, 0.17], np.float32)


def to_lab(rgb: Array) -> Array:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab)


def palette(lab: Array) -> Array:
    """(1,256,3) uint16, for `colour_bins`. Bins are narrow where the frames `lab` have many colours."""
    table = np.zeros((1, 256, 3), np.uint16)
    for channel, (levels, narrowest) in enumerate(zip(_LEVELS, _NARROWEST, strict=True)):
        counts = np.bincount(lab[::2, ::4, ::4, channel].ravel(), minlength=256).astype(float)
        density = cv2.GaussianBlur(counts, (1, 17), 2).ravel() ** 0.3
        density = np.minimum(density * levels / density.sum(), 1 / narrowest)
        table[0, :, channel] = np.minimum(np.cumsum(density), levels - 1)
    return table * _STRIDES


def colour_bins(lab: Array, table: Array) -> Array:
    """(H,W) uint16: the bin of each pixel of a picture."""
    lightness, a, b = cv2.split(cv2.LUT(lab, table))
    return lightness + a + b


def counts_of(bins: Array) -> Array:
    """(BINS,) float32: how many of some pixels are in each bin."""
    return np.bincount(bins.ravel(), minlength=BINS).astype(np.float32)


def shares_of(counts: Array) -> Array:
    """(BINS,) float32: how common each colour is, shared a little with like colours."""
    across = cv2.sepFilter2D(counts.reshape(_LEVELS[0], -1), -1, _BLUR, _BLUR, borderType=cv2.BORDER_CONSTANT)
    along = cv2.filter2D(across.reshape(-1, _LEVELS[2]), -1, _BLUR, borderType=cv2.BORDER_CONSTANT).ravel()
    return along / max(along.sum(), 1)


def shares(bins: Array) -> Array:
    return shares_of(counts_of(bins))


def relit(own: Array, share: float) -> Array:
    """The shares `own`, of which this share is spread over darker and lighter colours of the same hue."""
    spread = cv2.GaussianBlur(own.reshape(_LEVELS[0], -1), (1, 9), 2).ravel()
    return (1 - share) * own + share * spread


def log_ratio(on: Array, off: Array) -> Array:
    """(BINS,): the log of how much commoner each colour is in the shares `on` than in `off`."""
    return np.log((on + 3e-5) / (off + 3e-5))


def likeness(first: Array, second: Array) -> float:
    """From 0 for shares that have no colour in common to 1 for equal ones."""
    return float(np.sqrt(first * second).sum())
