"""Checks on calibration and queries that any source may read."""

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.camera import inside
from motionshards.schema.arrays import Array, Size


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


def check_queries(queries: Array, frames: int, size: Size, where: str) -> None:
    """Each row of frame, x and y must be a point on one of the camera's pictures."""
    good = np.isin(queries[:, 0], np.arange(frames)) & inside(queries[:, 1:], size)
    if not good.all():
        row = ", ".join(f"{value:.10g}" for value in queries[~good][0])
        raise EpisodeError(
            f"{where}: the query [{row}] is not a frame from 0 to {frames - 1} and a point on the "
            f"{size[0]}x{size[1]} image"
        )
