"""Still points from their images in posed frames."""

import numpy as np

from motionshards.geometry.camera import rays_through
from motionshards.schema.arrays import Array

_FARTHEST = 100
"""No point is put farther than this many times the typical depth, or behind its camera."""


def triangulate(
    track: Array,
    xy: Array,
    world_to_cam: Array,
    intrinsics: Array,
    depth_m: Array | None = None,
    disparity_px_m: float = 0.0,
) -> tuple[Array, Array]:
    """Points (N,3) in the world, and the share (N,) of its depth by which one pixel of error would move each.

    The arguments have a row for each sighting: its track's number (M,), which must cover 0 to N-1, its pixel
    (M,2), its frame's pose (M,4,4), and its measured depth (M,) or NaN. An error of one in the inverse of that
    depth counts as `disparity_px_m` pixels. Each point lies on the ray of its first sighting, and is found by its
    inverse depth, so that a point without parallax gets a typical depth and a large share instead of failing.
    """
    first = np.unique(track, return_index=True)[1]
    axes = world_to_cam[first, :3, :3].mT
    origins = -np.vecdot(axes, world_to_cam[first, None, :3, 3])
    rays = np.vecdot(axes, rays_through(xy[first], intrinsics)[:, None])
    # Up to scale, a point is at `far + inverse_depth * shift` in each camera.
    far = np.vecdot(world_to_cam[:, :3, :3], rays[track, None])
    shift = np.vecdot(world_to_cam[:, :3, :3], origins[track, None]) + world_to_cam[:, :3, 3]
    miss, slope = ((each @ intrinsics.T)[:, :2] - xy * each[:, 2:] for each in (far, shift))
    measured = np.zeros(len(track)) if depth_m is None else np.nan_to_num(1 / depth_m)
    gain = disparity_px_m * (measured > 0)
    miss = np.column_stack([miss, -gain * measured * far[:, 2]])
    slope = np.column_stack([slope, gain * (1 - measured * shift[:, 2])])

    weights = np.ones(len(track))
    for _ in range(3):
        information = np.bincount(track, weights * np.vecdot(slope, slope)) + 1e-12
        pull = -np.bincount(track, weights * np.vecdot(slope, miss))
        telling = (pull > 0) & (pull**2 > information)
        typical = np.median(pull[telling] / information[telling]) if telling.any() else 1.0
        prior = (0.1 / typical) ** 2
        inverse_depth = np.maximum((pull + prior * typical) / (information + prior), typical / _FARTHEST)
        residual = miss + inverse_depth[track, None] * slope
        squared_depth = np.maximum(far[:, 2] + inverse_depth[track] * shift[:, 2], 0.05) ** 2
        weights = 1 / (squared_depth + np.vecdot(residual, residual))
    return origins + rays / inverse_depth[:, None], 1 / (inverse_depth * np.sqrt(information))
