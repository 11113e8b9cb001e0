"""Finds the motion of small objects before a still camera, which DIS's patches and smoothing average away."""

import cv2
import numpy as np

from motionshards.arrays import Array
from motionshards.geometry.flow import mismatch, squared_length

_STILL_PX = 0.25
_CELL = 3
_NOISE = 40
"""Grey levels, summed over `mismatch`'s window."""
_MOST_POINTS = 500
_MOST_CHANGE_PX = 3
_BETTER = 0.8
_FOUND_PX = 1.5
"""A motion that DIS reads as larger is one that it has found, and its wider patches are the safer guide."""
_LUCAS_KANADE = {
    "winSize": (7, 7),
    "maxLevel": 0,
    "criteria": (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 6, 0.03),
    "flags": cv2.OPTFLOW_USE_INITIAL_FLOW,
}


def is_mostly_still(flow: Array) -> bool:
    return min(flow.shape[:2]) > _CELL and bool(np.median(squared_length(flow[::8, ::8])) < _STILL_PX**2)


def refine_small_objects(first: Array, second: Array, flow: Array) -> None:
    """Solves again, by Lucas-Kanade at full size, where `flow` fits the grey images worst. Changes it in place."""
    second = cv2.convertScaleAbs(second, alpha=(cv2.mean(first)[0] + 1) / (cv2.mean(second)[0] + 1))
    before = mismatch(first, second, flow)
    cells = before[1::_CELL, 1::_CELL]
    slow = squared_length(flow[1::_CELL, 1::_CELL]) < _FOUND_PX**2
    worst = np.flatnonzero(slow & (cells > max(_NOISE, 2 * np.median(cells[::4, ::4]))))
    if not len(worst):
        return
    worst = worst[np.argsort(cells.ravel()[worst], kind="stable")[-_MOST_POINTS:]]
    y, x = (_CELL * each + 1 for each in np.unravel_index(worst, cells.shape))
    start = np.column_stack([x, y]).astype(np.float32)
    end, found, _ = cv2.calcOpticalFlowPyrLK(first, second, start, start + flow[y, x], **_LUCAS_KANADE)
    kept = (found[:, 0] > 0) & (squared_length(end - start - flow[y, x]) < _MOST_CHANGE_PX**2)
    candidate = flow.copy()
    # Each point's vector covers its own cell, and half of the next where that has none.
    for reach in (2, 1):
        dy, dx = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1, 1)
        rows, columns = (y[kept] + dy).clip(0, len(flow) - 1), (x[kept] + dx).clip(0, flow.shape[1] - 1)
        candidate[rows, columns] = (end - start)[kept]
    cv2.copyTo(candidate, (mismatch(first, second, candidate) < np.float32(_BETTER) * before).view(np.uint8), flow)
