"""Where a point of a still scene appears after the camera has moved."""

import numpy as np

from motionshards.geometry.camera import project, rays_through
from motionshards.geometry.flow import squared_length
from motionshards.schema.arrays import Array

NEAREST_M = 0.1
STILL_SHARE = 0.3
"""At least this share of an image is taken to be still, so this quantile of its errors is the poses' fault."""


def predicted_pixels(start: Array, end: Array, depth_m: Array, intrinsics: Array, to_next: Array) -> Array:
    """(N,2) where a still point seen at `start` would be after the camera's move.

    Where the depth is NaN, that is the place nearest to `end` on the epipolar segment from infinitely far to NEAREST_M.
    """
    rays, shift = rays_through(start, intrinsics) @ to_next[:3, :3].T, to_next[:3, 3]
    # A camera that moves forward passes the nearest points; the segment ends short of those.
    most = np.minimum(1 / NEAREST_M, 0.95 * rays[:, 2] / max(-shift[2], 1e-9))
    known = np.isfinite(depth_m)
    far, near = (
        project(rays + np.where(known, 1 / depth_m, limit)[:, None] * shift, intrinsics) for limit in (0, most)
    )
    along = near - far
    share = np.clip(((end - far) * along).sum(axis=1) / np.maximum(squared_length(along), 1e-12), 0, 1)
    return far + share[:, None] * along


def distance_to_prediction(start: Array, end: Array, depth_m: Array, intrinsics: Array, to_next: Array) -> Array:
    """(N,) pixels from `end` to `predicted_pixels`."""
    return np.linalg.norm(predicted_pixels(start, end, depth_m, intrinsics, to_next) - end, axis=1)
