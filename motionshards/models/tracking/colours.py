"""Histograms that tell the colours of a thing from those of its surroundings."""

import cv2
import numpy as np

from motionshards.schema.arrays import Array, Size

_LEVELS = 16


def colour_bins(rgb: Array, size: Size) -> Array:
    """(h,w): the histogram bin of each pixel, once the picture is resized to `size`."""
    red, green, blue = (part.astype(np.uint16) for part in cv2.split(cv2.resize(rgb, size) // (256 // _LEVELS)))
    return (red * _LEVELS + green) * _LEVELS + blue


def colour_counts(bins: Array, on: Array, around: Array) -> Array:
    """(2,bins) float32: the histograms under the weights `on` a thing and `around` it."""
    return np.array([np.bincount(bins.ravel(), each.ravel(), _LEVELS**3) for each in (on, around)], np.float32)


def spread(counts: Array, axis: int, share: float) -> None:
    """Adds a share of each count to its neighbours along `axis`, in place."""
    along = counts.swapaxes(0, axis)
    given = share * along
    along[1:] += given[:-1]
    along[:-1] += given[1:]


def log_ratio(counts: Array) -> Array:
    """From counts (..., 2, bins): the log of how much commoner each colour is on the thing than around it."""
    cubes = counts.reshape(*counts.shape[:-1], *[_LEVELS] * 3).copy()
    for axis in -1, -2, -3:
        spread(cubes, axis, 0.14)
    counts = cubes.reshape(counts.shape)
    shares = counts / (counts.sum(axis=-1, keepdims=True) + 1e-6) + 1e-4
    return np.log(shares[..., 0, :] / shares[..., 1, :])
