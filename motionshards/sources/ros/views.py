"""How an image topic's pixels relate to rays, from its CameraInfo."""

import dataclasses
import re
from typing import Any

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.camera import lift, pixel_grid, resize_intrinsics, rigid
from motionshards.geometry.lens import Lens
from motionshards.media.frame_size import same_shape
from motionshards.schema.arrays import Array, Size
from motionshards.sources.calibration import checked_intrinsics
from motionshards.sources.lenses import checked_lens
from motionshards.sources.ros.realsense import DISTORTION_MODELS

_SAME_PX = 0.05


def field(info: Any, name: str) -> Array:
    """D, K, R or P. ROS 2 spells them in lower case."""
    return np.array(getattr(info, name) if hasattr(info, name) else getattr(info, name.lower()), float)


@dataclasses.dataclass(frozen=True)
class View:
    size: Size
    intrinsics: Array
    lens: Lens | None
    to_frame: Array
    """(4,4), from the picture's axes to those of the header's frame. Rectification turns a picture a little."""
    offset_m: float | None
    """For a rectified picture, how far it is to the right of its stereo pair's left eye; else None."""

    def shows_the_same(self, other: "View") -> bool:
        """Whether the two have the same rays, once `other` is resized to this size."""
        lenses = [
            (view.lens.model, *np.round(view.lens.coefficients, 5)) if view.lens else () for view in (self, other)
        ]
        matrix = resize_intrinsics(other.intrinsics, other.size, self.size)
        # Drivers that shrink an image scale its principal point by either of two conventions, half a pixel apart.
        slack_px = _SAME_PX + abs(self.size[0] / other.size[0] - 1) / 2
        return lenses[0] == lenses[1] and np.allclose(matrix, self.intrinsics, rtol=0, atol=slack_px)

    def rays(self) -> Array:
        """(H,W,2): the x/z and y/z of each pixel."""
        xy = pixel_grid(self.size).astype(float)
        rays = lift(xy, np.ones(xy.shape[:2]), self.intrinsics)[..., :2]
        return np.ascontiguousarray(self.lens.undistort(rays) if self.lens else rays, np.float32)


def _fitted(matrix: Array, info: Any, size: Size, where: str) -> Array:
    """A calibration is for the whole sensor, and an image may be a region of that, binned or resized."""
    roi, stated = info.roi, (info.width, info.height)
    if roi.width and roi.height:
        matrix = matrix - [[0, 0, roi.x_offset], [0, 0, roi.y_offset], [0, 0, 0]]
        stated = roi.width, roi.height
    if not min(stated) or stated == size:
        return matrix
    binned = stated[0] // max(1, info.binning_x), stated[1] // max(1, info.binning_y)
    if not (min(binned) and same_shape(binned, size)):
        raise EpisodeError(
            f"{where} is for images of {binned[0]:g}x{binned[1]:g}, but they are {size[0]}x{size[1]}; "
            "name another topic with --ros-camera-info, or none"
        )
    return resize_intrinsics(matrix, stated, size)


def view_of(info: Any, image_topic: str, size: Size, where: str) -> View:
    """K and D describe the raw picture. A topic such as `image_rect_color` has been rectified by R to the matrix P."""
    matrix, turn, projection = (
        field(info, "K").reshape(3, 3),
        field(info, "R").reshape(3, 3),
        field(info, "P").reshape(3, 4),
    )
    turn = turn if np.allclose(turn @ turn.T, np.eye(3), atol=1e-3) else np.eye(3)
    has_projection = bool(np.isfinite(projection).all() and projection[0, 0] > 0)
    if re.search(r"(?<![a-z])rect(ified)?(?![a-z])", image_topic.lower()):
        matrix, lens, is_rectified = projection[:, :3] if has_projection else matrix, None, has_projection
    else:
        model = DISTORTION_MODELS.get(info.distortion_model, info.distortion_model)
        lens = checked_lens(model, field(info, "D"), where)
        is_unchanged = np.allclose(projection[:, :3], matrix, atol=_SAME_PX) and np.allclose(turn, np.eye(3), atol=1e-4)
        is_rectified = lens is None and has_projection and is_unchanged
    fitted = _fitted(matrix, info, size, where)
    # A region of the sensor may lie anywhere, so only the calibration as it was stated can be checked.
    checked_intrinsics(matrix, (info.width or size[0], info.height or size[1]), where)
    return View(
        size,
        fitted,
        lens,
        rigid(turn.T if is_rectified else np.eye(3), np.zeros(3)),
        float(-projection[0, 3] / projection[0, 0]) if is_rectified else None,
    )
