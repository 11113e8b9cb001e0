"""Finds a landing place for pixels whose own flow is inconsistent, as it often is where there is little texture."""

import cv2
import numpy as np

from motionshards.geometry.depth import DepthImage
from motionshards.geometry.scene_flow import Points, depth_under
from motionshards.schema.arrays import Array

_CELL_PX, _WINDOW = 4, (9, 9)
"""Neighbours are sampled this far apart, in a window of this many cells."""
_MIN_KNOWN_SHARE = 0.15
_MAX_SPREAD_PX = 1.0
_SAME_COLOUR = 12


def follow_neighbours(end: Points, still: Points, after: DepthImage, rgb: Array, next_rgb: Array) -> Points:
    """Moves a pixel that has depth but no `end` as its neighbours move, if they agree and its colour is found there.

    Motion is taken relative to `still`, and never assumed to be zero. `rgb` is the first frame on the points' grid,
    and `next_rgb` the second in their coordinates. The caller must still check the depth at which a pixel lands.
    """
    known = np.isfinite(end.depth_m) & np.isfinite(still.depth_m)
    rows, columns = np.nonzero(~known & (still.depth_m > 0))
    cells = np.s_[::_CELL_PX, ::_CELL_PX]
    u, v = (np.where(known[cells], to[cells] - at[cells], 0) for to, at in ((end.x, still.x), (end.y, still.y)))
    sums = cv2.blur(cv2.merge([known[cells].astype(np.float32), u, v, u * u + v * v]), _WINDOW)
    share, *moments = sums[rows // _CELL_PX, columns // _CELL_PX].T
    u, v, squares = moments / np.maximum(share, _MIN_KNOWN_SHARE)
    x, y = still.x[rows, columns] + u, still.y[rows, columns] + v
    limit_px = _MAX_SPREAD_PX * next_rgb.shape[1] / rgb.shape[1]
    kept = (share >= _MIN_KNOWN_SHARE) & (squares - u * u - v * v < limit_px**2)
    kept &= (x >= 0) & (x <= next_rgb.shape[1] - 1) & (y >= 0) & (y <= next_rgb.shape[0] - 1)
    rows, columns, x, y = (each[kept] for each in (rows, columns, x, y))
    colours = next_rgb[np.rint(y).astype(int), np.rint(x).astype(int)].astype(np.int16)
    same = (np.abs(colours - rgb[rows, columns]) <= _SAME_COLOUR).all(axis=1)
    found = Points(end.x.copy(), end.y.copy(), end.depth_m.copy())
    found.x[rows, columns], found.y[rows, columns] = x, y
    found.depth_m[rows, columns] = depth_under(after, np.column_stack([x, y]), same)
    return found
