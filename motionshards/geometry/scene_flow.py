"""Scene flow and 3D tracks from depth, flow and poses.

`next_to_cam` is the (4,4) pose of the second frame's camera in the first's. With the identity, the camera's own
motion stays in the result.
"""

import dataclasses

import cv2
import numpy as np

from motionshards.arrays import Array, Size
from motionshards.geometry.camera import lift, transform
from motionshards.geometry.depth import EDGE_STEP, DepthImage, source_pixels
from motionshards.geometry.flow import flow_valid


@dataclasses.dataclass(frozen=True)
class Points:
    """(H,W) float32 each: pixel coordinates, and depth that is NaN where unknown."""

    x: Array
    y: Array
    depth_m: Array

    def only(self, kept: Array) -> "Points":
        return Points(self.x, self.y, np.where(kept, self.depth_m, np.nan))

    def mapped(self, matrix: Array) -> Array:
        """(H,W,3): a (3,4) matrix times each (x·depth, y·depth, depth, 1)."""
        return cv2.transform(cv2.merge([self.x * self.depth_m, self.y * self.depth_m, self.depth_m]), matrix)


def follow(
    depth: DepthImage, next_depth: DepthImage, forward: Array, backward: Array, size: Size
) -> tuple[Points, Points]:
    """The surface seen at each pixel of an image of `size`, in this frame and in the next.

    The coordinates are in pixels of the depth and the (H,W,2) flow, which may be larger. The second depth is
    unknown where the surface is hidden or out of view, or the flow is inconsistent.
    """
    x, y = source_pixels((forward.shape[1], forward.shape[0]), size)
    valid = flow_valid(forward, backward)
    if x.shape == valid.shape:
        start, landing = Points(x, y, depth.metres), (x + forward[..., 0], y + forward[..., 1])
    else:
        start, landing = Points(x, y, depth.at(x, y)), _carried(x, y, forward)
        valid = cv2.remap(valid.view(np.uint8), x, y, cv2.INTER_NEAREST).view(bool)
    landing_m = next_depth.at(*landing)
    landing_m[~valid] = np.nan
    return start, Points(*landing, landing_m)


def drop_covered(start: Points, end: Points, depth: DepthImage, backward: Array) -> Points:
    """Drops what a slow surface covers: that passes the flow's own check, but leads back to another depth."""
    return_m = depth.at(*_carried(end.x, end.y, backward))
    return end.only(np.abs(return_m - start.depth_m) < EDGE_STEP * start.depth_m)


def _carried(x: Array, y: Array, flow: Array) -> tuple[Array, Array]:
    u, v = (cv2.remap(part, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) for part in cv2.split(flow))
    return x + u, y + v


def _lifting(intrinsics: Array) -> Array:
    """(4,4): (x·depth, y·depth, depth, 1) to the camera's axes."""
    matrix = np.eye(4)
    matrix[:3, :3] = np.linalg.inv(intrinsics)
    return matrix


def displacement(start: Points, end: Points, intrinsics: Array, next_to_cam: Array) -> Array:
    """(H,W,3) float32 metres in the first camera's axes; NaN where either depth is unknown."""
    lifting = _lifting(intrinsics)
    return end.mapped((next_to_cam @ lifting)[:3]) - start.mapped(lifting[:3])


def if_still(start: Points, intrinsics: Array, next_to_cam: Array) -> Points:
    """Where the next frame would show these points if only the camera moved."""
    lifting = _lifting(intrinsics)
    x, y, depth_m = cv2.split(start.mapped((np.linalg.inv(next_to_cam @ lifting) @ lifting)[:3]))
    with np.errstate(divide="ignore", invalid="ignore"):
        return Points(x / depth_m, y / depth_m, depth_m)


def lift_tracks(
    xy: Array, visible: Array, depth_m: Array, intrinsics: Array, cam_to_world: Array | None = None
) -> Array:
    """Tracks (T,N,2) on depth images (T,H,W) as (T,N,3) float32 points in the world, or else the camera.

    NaN where a track is hidden, or its depth or its frame's pose is unknown.
    """
    track_depth_m = np.full(visible.shape, np.nan)
    for t, seen in enumerate(visible & np.isfinite(xy).all(axis=-1)):
        depth, chosen = DepthImage(depth_m[t]), np.flatnonzero(seen)
        # cv2.remap takes fewer than 2**15 points a row.
        for first in range(0, len(chosen), 2**14):
            part = chosen[first : first + 2**14]
            track_depth_m[t, part] = depth.at(*np.ascontiguousarray(xy[t, part].T[:, None], np.float32))[0]
    points = lift(xy, track_depth_m, intrinsics)
    return (points if cam_to_world is None else transform(cam_to_world, points)).astype(np.float32)
