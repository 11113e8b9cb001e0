"""Scene flow and 3D tracks from depth, flow and poses."""

import cv2
import numpy as np

from motionshards.arrays import Array
from motionshards.geometry.camera import lift, transform
from motionshards.geometry.depth import sample_depth


def displacement(
    start: tuple[Array, Array, Array],
    end: tuple[Array, Array, Array],
    intrinsics: Array,
    next_to_cam: Array | None = None,
) -> Array:
    """(H,W,3) float32 metres from `start` to `end`, in the first camera's axes.

    Each is the x, y and depth of (H,W) points, in its own frame. `next_to_cam` is the (4,4) pose of the second
    camera in the first; without it the camera's own motion stays in the result.
    """
    pose = np.eye(4) if next_to_cam is None else next_to_cam
    rays = np.linalg.inv(intrinsics)
    (x0, y0, z0), (x1, y1, z1) = start, end
    moved = cv2.transform(
        cv2.merge([x1 * z1, y1 * z1, z1]), np.column_stack([pose[:3, :3] @ rays, pose[:3, 3]])
    )
    return moved - cv2.transform(cv2.merge([x0 * z0, y0 * z0, z0]), rays)


def lift_tracks(
    xy: Array, visible: Array, depth_m: Array, intrinsics: Array, cam_to_world: Array | None = None
) -> Array:
    """Tracks (T,N,2) on depth images (T,H,W) as (T,N,3) float32 points in the world, or else the camera.

    NaN where a track is hidden, or its depth or its frame's pose is unknown.
    """
    track_depth_m = np.full(visible.shape, np.nan)
    for t, seen in enumerate(visible & np.isfinite(xy).all(axis=-1)):
        # cv2.remap takes fewer than 2**15 points a row.
        for part in np.array_split(np.flatnonzero(seen), 1 + len(seen) // 30_000):
            if len(part):
                x, y = np.ascontiguousarray(xy[t, part].T[:, None], np.float32)
                track_depth_m[t, part] = sample_depth(depth_m[t], x, y)[0]
    points = lift(xy, track_depth_m, intrinsics)
    return (points if cam_to_world is None else transform(cam_to_world, points)).astype(np.float32)
