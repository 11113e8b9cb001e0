"""Gives depth to blank patches of a flat surface, such as a table, from the textured parts around them."""

import cv2
import numpy as np

from motionshards.schema.arrays import Array

_MIN_PATCH_SHARE = 0.001
"""Of the image. Smaller holes are mostly occlusions, and not worth the time."""
_RIM_PX = 20
_ON_PLANE_PX, _MIN_SHARE_ON_PLANE = 0.75, 0.7
_MAX_PATCH_PER_RIM = 3
"""A patch with more pixels than this for each of its rim is too far from what is known."""
_SAME_GREY, _MIN_SHARE_SAME = 6, 0.97
_GAP_PX = 4
"""The plane is fitted to pixels of the rim that are this far apart."""


def fill_flat_patches(left: Array, right: Array, disparity: Array, known: Array) -> None:
    """Extends (H,W) `disparity` and `known` in place, over holes whose rim lies on one plane.

    The two RGB images must also agree at that plane, or the hole may be something in front of it.
    """
    both_eyes = np.arange(known.shape[1], dtype=np.float32) >= disparity + 2
    _, patches, boxes, _ = cv2.connectedComponentsWithStats((both_eyes & ~known).view(np.uint8))
    matched = known.copy()
    for patch in 1 + np.flatnonzero(boxes[1:, cv2.CC_STAT_AREA] >= _MIN_PATCH_SHARE * known.size):
        x, y, width, height, area = boxes[patch]
        x0, y0 = max(x - _RIM_PX, 0), max(y - _RIM_PX, 0)
        box = np.s_[y0 : y + height + _RIM_PX, x0 : x + width + _RIM_PX]
        hole = patches[box] == patch
        rim = cv2.dilate(hole.view(np.uint8), np.ones((2 * _RIM_PX + 1,) * 2, np.uint8)).view(bool) & matched[box]
        if area > _MAX_PATCH_PER_RIM * np.count_nonzero(rim) or (plane := _plane(disparity[box], rim)) is None:
            continue
        rows, columns = np.nonzero(hole)
        found = plane @ (columns, rows, np.ones_like(rows))
        rows, columns = rows + y0, columns + x0
        if _look_alike(left[rows, columns], right[rows, np.clip(np.rint(columns - found), 0, columns).astype(int)]):
            disparity[rows, columns], known[rows, columns] = found, True


def _plane(disparity: Array, rim: Array) -> Array | None:
    """The factors of x, y and 1 that give the rim's disparity; None if too little of it is on one plane."""
    rows, columns = (_GAP_PX * each for each in np.nonzero(rim[::_GAP_PX, ::_GAP_PX]))
    if len(rows) < 10:
        return None
    terms, values = np.column_stack([columns, rows, np.ones(len(rows))]), disparity[rows, columns]
    errors = np.zeros(len(rows))
    for _ in range(3):
        weighted = terms.T / (1 + 4 * errors**2)
        plane = np.linalg.solve(weighted @ terms + 1e-6 * np.eye(3), weighted @ values)
        errors = np.abs(terms @ plane - values)
    return plane if np.mean(errors < _ON_PLANE_PX) >= _MIN_SHARE_ON_PLANE else None


def _look_alike(ours: Array, theirs: Array) -> bool:
    """Whether two (N,3) runs of pixels are the same, but for a small difference in exposure."""
    difference = ours.mean(axis=1) - theirs.mean(axis=1)
    exposure = np.clip(np.median(difference), -2 * _SAME_GREY, 2 * _SAME_GREY)
    return bool(np.mean(np.abs(difference - exposure) <= _SAME_GREY) >= _MIN_SHARE_SAME)
