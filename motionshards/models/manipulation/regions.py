"""Small operations on boolean masks, (H,W)."""

import functools
from collections.abc import Iterator

import cv2
import numpy as np

from motionshards.schema.arrays import Array


@functools.cache
def _disc(radius: int) -> Array:
    if radius == 1:
        return np.ones((3, 3), np.uint8)
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))


def grown(mask: Array, radius: int) -> Array:
    return cv2.dilate(mask.view(np.uint8), _disc(radius)).view(bool)


def shrunk(mask: Array, radius: int) -> Array:
    return cv2.erode(mask.view(np.uint8), _disc(radius)).view(bool)


def opened(mask: Array, radius: int = 1) -> Array:
    """Without specks and threads."""
    return grown(shrunk(mask, radius), radius)


def closed(mask: Array, radius: int = 1) -> Array:
    """Without pinholes and cracks."""
    return shrunk(grown(mask, radius), radius)


def filled(mask: Array) -> Array:
    """Without holes."""
    outlines, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(np.zeros(mask.shape, np.uint8), outlines, -1, 1, cv2.FILLED).view(bool)


def pieces(mask: Array, least: float = 1, most: float = np.inf) -> Iterator[Array]:
    """The connected parts whose areas are within these limits, the largest first."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    areas = stats[:, cv2.CC_STAT_AREA]
    for label in np.argsort(-areas, kind="stable"):
        if label and least <= areas[label] <= most:
            yield labels == label


def touching(mask: Array, seeds: Array, least: int = 1) -> Array:
    """The connected parts of `mask` that hold at least so many pixels of `seeds`."""
    count, labels = cv2.connectedComponents(mask.view(np.uint8))
    keep = np.bincount(labels[seeds], minlength=count) >= least
    keep[0] = False
    return keep.take(labels)


def rim(mask: Array, width: int = 2) -> Array:
    """The band just inside a mask's outline. The picture's edge counts as an outline."""
    return mask & ~cv2.erode(mask.view(np.uint8), _disc(width), borderValue=0).view(bool)


def iou(first: Array, second: Array) -> float:
    return int(np.count_nonzero(first & second)) / max(int(np.count_nonzero(first | second)), 1)


def solidity(mask: Array) -> float:
    """The share of its convex hull that a mask fills."""
    hull = cv2.convexHull(cv2.findNonZero(mask.view(np.uint8)))
    return np.count_nonzero(mask) / (cv2.contourArea(hull) + cv2.arcLength(hull, True) / 2 + 1)


def shifted(image: Array, step: Array) -> Array:
    """A float32 picture, moved by `step` pixels in x and y."""
    return cv2.warpAffine(image, np.array([[1.0, 0, step[0]], [0, 1.0, step[1]]]), image.shape[::-1])


def runs(flags: Array) -> list[list[int]]:
    """For booleans (T,): the first index of each run of true values, and the one after its last."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()
