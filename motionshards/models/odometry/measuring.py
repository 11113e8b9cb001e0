"""Takes a clip's frames to the corners that the solver works on, and its results back to the frames' pixels."""

import dataclasses

import cv2
import numpy as np

from motionshards.geometry.camera import project, rays_through, resize_intrinsics, resize_points
from motionshards.geometry.depth import depth_around
from motionshards.models.odometry.background import fitting
from motionshards.models.odometry.corners import track_corners
from motionshards.models.odometry.growing import INLIER_PX
from motionshards.models.odometry.scene import Scene
from motionshards.models.odometry.sightings import Sightings
from motionshards.schema.arrays import Array, Size

_MOST_PIXELS = 130_000
"""Larger frames are shrunk to this, which bounds the cost and keeps the tolerances, in pixels, meaningful."""
_GUESSED_FOCAL = 0.75
"""Of the longer side, which is a view 67° wide."""
_LANDMARK_DOUBT = 0.15


@dataclasses.dataclass(frozen=True)
class Corners:
    """A clip's corners, in a picture with square pixels that is the same whatever the frames' size."""

    seen: Sightings
    intrinsics: Array
    """Of that picture."""
    to_frames: Array
    """(3,3) from its pixels to the frames'."""

    @classmethod
    def of(cls, rgb: Array, intrinsics: Array, depth_m: Array | None = None, stereo: bool = False) -> "Corners":
        size = rgb.shape[2], rgb.shape[1]
        shrink = min(1, np.sqrt(_MOST_PIXELS / (size[0] * size[1])))
        small = max(1, round(size[0] * shrink)), max(1, round(size[1] * shrink))
        if small != size:
            rgb = np.stack([cv2.resize(frame, small, interpolation=cv2.INTER_AREA) for frame in rgb])
        seen = track_corners(rgb)
        xy, square = resize_points(seen.xy, small, size), resize_intrinsics(intrinsics, size, small)
        square[0, 1], square[1, 1] = 0, square[0, 0]
        seen = dataclasses.replace(seen, xy=project(rays_through(xy, intrinsics), square))
        if depth_m is not None:
            seen = dataclasses.replace(seen, depth_m=_steady_depth(depth_m, seen.frame, xy, 1 / shrink), stereo=stereo)
        return cls(seen, square, intrinsics @ np.linalg.inv(square))

    def rows(self, scene: Scene | None = None) -> Array:
        """(M,5): each sighting's frame, track, x and y in the frames' pixels, and depth in the scene, or NaN."""
        seen, depth = self.seen, np.full(len(self.seen.xy), np.nan)
        if scene is not None and len(depth):
            sure = fitting(scene, seen) & (scene.doubt[seen.track] < _LANDMARK_DOUBT)
            depth[sure] = scene.in_camera(seen)[sure, 2]
        xy = seen.xy @ self.to_frames[:2, :2].T + self.to_frames[:2, 2]
        return np.column_stack([seen.frame, seen.track, xy, depth])

    def scores(self, scene: Scene) -> tuple[Array, Array]:
        """For each frame, how many of its corners the scene explains, and how many it has."""
        frame = self.seen.frame
        explained = np.bincount(frame, scene.errors_px(self.seen) < INLIER_PX, self.seen.frames)
        return explained, np.bincount(frame, minlength=self.seen.frames)


def _steady_depth(depth_m: Array, frame: Array, xy: Array, pixel: float) -> Array:
    """The depth at each corner, unless it is beside an edge. Sparse depth, such as lidar's, is sought further off."""
    dense = np.isfinite(depth_m[:, ::4, ::4]).mean() > 0.2
    around = np.sort(depth_around(depth_m, frame, xy, round(pixel * (1 if dense else 3))), axis=1)
    count, rows = np.isfinite(around).sum(axis=1), np.arange(len(xy))
    nearest, middle, farthest = around[:, 0], around[rows, count // 2], around[rows, count - 1]
    return np.where(farthest - nearest < 0.1 * middle, middle, np.nan).astype(float)


def guessed_intrinsics(source_size: Size, size: Size) -> Array:
    """A start for a camera of which nothing is known: square pixels in the source, around its middle."""
    focal = _GUESSED_FOCAL * max(source_size)
    centred = np.array([[focal, 0, (source_size[0] - 1) / 2], [0, focal, (source_size[1] - 1) / 2], [0, 0, 1]])
    return resize_intrinsics(centred, source_size, size)
