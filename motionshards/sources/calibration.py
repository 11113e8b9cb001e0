"""Checks on calibration and queries that any source may read."""

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.camera import inside
from motionshards.schema.arrays import Array, Size
from motionshards.schema.episode import Camera


def check_camera_matrix(matrix: Array, where: str) -> None:
    if matrix.shape != (3, 3) or not np.isfinite(matrix).all():
        raise EpisodeError(f"{where} must be a finite 3x3 matrix")
    if min(matrix[0, 0], matrix[1, 1]) <= 0 or not np.allclose([matrix[1, 0], *matrix[2]], [0, 0, 0, 1]):
        raise EpisodeError(f"{where} must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], found {matrix.tolist()}")


def checked_intrinsics(matrix: Array, size: Size, where: str) -> Array:
    """A (3,3) camera matrix as float64, if it can belong to an image of `size`."""
    matrix = np.asarray(matrix, float)
    check_camera_matrix(matrix, where)
    # Half-size or double-size frames put the principal point on the edge or a quarter of the way in.
    offset = np.abs((matrix[:2, 2] + 0.5) / size - 0.5)
    if offset.max() > 0.45 or offset.min() > 0.24:
        raise EpisodeError(
            f"{where} puts the principal point at ({matrix[0, 2]:g}, {matrix[1, 2]:g}), which does not fit "
            f"frames of {size[0]}x{size[1]}: the calibration is for another size"
        )
    return matrix


def check_frames(frames: Array, camera: Camera, where: str) -> None:
    count = len(camera.time_s)
    if len(off := frames[~np.isin(frames, np.arange(count))]):
        raise EpisodeError(f"{where} is at frame {off[0]:g}, but the frames are 0 to {count - 1}")


def check_points(xy: Array, size: Size, where: str) -> None:
    if (xy % 1).any() and np.abs(xy).max() <= 1:
        raise EpisodeError(
            f'{where} has only coordinates up to 1; give pixels, or in an annotation file say "units": "fractions"'
        )
    if len(off := xy[~inside(xy, size)]):
        x, y = off[0]
        raise EpisodeError(f"{where} has the point ({x:g}, {y:g}), which is off the {size[0]}x{size[1]} picture")


def check_queries(queries: Array, camera: Camera, size: Size, where: str) -> None:
    """Each row of frame, x and y must be a point on one of the camera's pictures, which are of `size`."""
    check_frames(queries[:, 0], camera, f"{where}: a query")
    check_points(queries[:, 1:], size, f"{where}: a query")
