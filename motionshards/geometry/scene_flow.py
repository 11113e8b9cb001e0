"""Scene flow and 3D tracks from depth, flow and poses.

`next_to_cam` is the (4,4) pose of the second frame's camera in the first's. With the identity, the camera's own
motion stays in the result.

Depth between pixels is interpolated as inverse depth, which is exact on a plane at any slant. A point is unknown
where it lands beside a hole or between two surfaces, or where its change of depth is far from its neighbours', as
when the flow carries it across an edge.
"""

import dataclasses

import cv2
import numpy as np

from motionshards.geometry.camera import lift, pixel_planes, transform
from motionshards.geometry.depth import EDGE_STEP, DepthImage, source_pixels
from motionshards.geometry.flow import flow_at, landings
from motionshards.schema.arrays import Array, Size


@dataclasses.dataclass(frozen=True)
class Points:
    """(H,W) float32 each: pixel coordinates, and depth that is NaN where unknown."""

    x: Array
    y: Array
    depth_m: Array

    def only(self, kept: Array) -> "Points":
        depth_m = self.depth_m.copy()
        np.copyto(depth_m, np.nan, where=~kept)
        return Points(self.x, self.y, depth_m)

    def mapped_plane(self, row: Array) -> Array:
        """(H,W): four numbers times each (x·depth, y·depth, depth, 1)."""
        of_x, of_y, of_depth, constant = row.tolist()
        plane = cv2.addWeighted(self.x, of_x, self.y, of_y, of_depth)
        plane *= self.depth_m
        if constant:
            plane += constant
        return plane


def follow(
    depth: DepthImage, next_depth: DepthImage, forward: Array, backward: Array, size: Size
) -> tuple[Points, Points]:
    """The surface seen at each pixel of an image of `size`, in this frame and in the next.

    The coordinates are in pixels of the depth and the (H,W,2) flow, which may be larger. The second depth is
    unknown where the surface is hidden or out of view, or the flow is inconsistent.
    """
    flow_size = forward.shape[1], forward.shape[0]
    to_x, to_y, valid = landings(forward, backward)
    if flow_size == tuple(size):
        start = Points(*pixel_planes(flow_size), depth.metres)
    else:
        x, y = source_pixels(flow_size, size)
        start, (to_x, to_y) = Points(x, y, depth.at(x, y)), _carried(x, y, forward)
        valid = cv2.remap(valid.view(np.uint8), x, y, cv2.INTER_NEAREST).view(bool)
    landing_m = next_depth.at(to_x, to_y)
    np.copyto(landing_m, np.nan, where=~valid)
    return start, Points(to_x, to_y, landing_m)


def drop_covered(start: Points, end: Points, depth: DepthImage, backward: Array) -> Points:
    """Drops what a slow surface covers: that passes the flow's own check, but leads back to another depth."""
    return_m = depth.at(*_carried(end.x, end.y, backward))
    return end.only(np.abs(return_m - start.depth_m) < EDGE_STEP * start.depth_m)


def _carried(x: Array, y: Array, flow: Array) -> tuple[Array, Array]:
    u, v = flow_at(flow, x, y)
    return x + u, y + v


def _lifting(intrinsics: Array) -> Array:
    """(4,4): (x·depth, y·depth, depth, 1) to the camera's axes."""
    matrix = np.eye(4)
    matrix[:3, :3] = np.linalg.inv(intrinsics.astype(float))
    return matrix


def departure(still: Points, end: Points, intrinsics: Array, next_to_cam: Array, out: Array | None = None) -> Array:
    """(H,W,3) float32 metres, in the first camera's axes, from where `if_still` expects the points to where they are.

    Both are in the second frame, so only a turn is left. The result is NaN where either depth is unknown.
    """
    x, y = end.x * end.depth_m, end.y * end.depth_m
    x -= still.x * still.depth_m
    y -= still.y * still.depth_m
    scaled = cv2.merge([x, y, end.depth_m - still.depth_m])
    return cv2.transform(scaled, (next_to_cam @ _lifting(intrinsics))[:3, :3], out)


def if_still(start: Points, intrinsics: Array, next_to_cam: Array) -> Points:
    """Where the next frame would show these points if only the camera moved."""
    lifting = _lifting(intrinsics)
    x, y, depth_m = map(start.mapped_plane, (np.linalg.inv(next_to_cam @ lifting) @ lifting)[:3])
    with np.errstate(divide="ignore", invalid="ignore"):
        x /= depth_m
        y /= depth_m
    return Points(x, y, depth_m)


def depth_under(depth: DepthImage, xy: Array, visible: Array) -> Array:
    """(N,) metres at one frame's tracks (N,2); NaN where hidden or unknown."""
    found, chosen = np.full(len(xy), np.nan), np.flatnonzero(visible & np.isfinite(xy).all(axis=-1))
    # cv2.remap takes fewer than 2**15 points a row.
    for first in range(0, len(chosen), 2**14):
        part = chosen[first : first + 2**14]
        found[part] = depth.at(*np.ascontiguousarray(xy[part].T[:, None], np.float32))[0]
    return found


def place_tracks(xy: Array, track_depth_m: Array, intrinsics: Array, cam_to_world: Array | None = None) -> Array:
    """Tracks (T,N,2) with their depths (T,N) as (T,N,3) float32 points in the world, or else the camera."""
    points = lift(xy, track_depth_m, intrinsics)
    return (points if cam_to_world is None else transform(cam_to_world, points)).astype(np.float32)
