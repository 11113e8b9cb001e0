"""How an image topic's pixels relate to rays, from its CameraInfo."""

import dataclasses
from typing import Any

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.camera import is_rigid, pixel_grid, rays_through, resize_intrinsics, rigid
from motionshards.geometry.lens import Lens
from motionshards.media.frame_size import same_shape
from motionshards.schema.arrays import Array, Size
from motionshards.sources.calibration import checked_intrinsics
from motionshards.sources.depth_names import words
from motionshards.sources.frames.description import Calibration
from motionshards.sources.lenses import checked_lens
from motionshards.sources.ros.realsense import DISTORTION_MODELS

_SAME_PX = 0.05
_OFF_CENTRE = 0.08
"""As a share of the picture. A real lens's principal point is nearer to the centre."""
_WIDE_FOCAL = 0.6
"""A focal length below this share of the width sees over 80 degrees."""
_ASKEW, _ASKEW_IF_WIDE = 0.05, 0.01
"""Tangential coefficients that no real lens reaches."""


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
    doubt: str = ""
    """Why the CameraInfo cannot be taken at its word, and what would settle it."""
    may_be_rectified: bool = False
    """Whether the doubt is only which of its two matrices applies."""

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
        rays = rays_through(pixel_grid(self.size).astype(float), self.intrinsics)[..., :2]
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


def _is_rectified(topic: str, info: Any) -> bool:
    """By its name. The RealSense driver calls pictures `image_rect_raw` that it has left as their D describes them."""
    is_as_given = np.allclose(field(info, "P").reshape(3, 4)[:, :3], field(info, "K").reshape(3, 3), atol=_SAME_PX)
    if "rect_raw" in topic and field(info, "D").any() and is_as_given:
        return False
    return bool(words(topic) & {"rect", "rectified"})


def _looks_rectified(topic: str, matrix: Array, projection: Array, size: Size) -> bool:
    """Whether a picture that is not named as rectified has the shape that P was made for, and not K."""
    own, rectified = (np.linalg.norm((each[:2, 2] + 0.5) / size - 0.5) for each in (matrix, projection))
    return bool(words(topic) & {"undistort", "undistorted"}) or bool(own > max(_OFF_CENTRE, 2 * rectified))


def _looks_like_a_fisheye(topic: str, lens: Lens | None, matrix: Array, size: Size) -> bool:
    """Drivers label a fisheye's four coefficients `plumb_bob`. The last two then read as a lens that is far askew."""
    if lens is None or lens.model != "plumb_bob" or any(lens.coefficients[4:]):
        return False
    askew = np.abs(lens.coefficients[2:4]).max()
    is_wide = matrix[0, 0] < _WIDE_FOCAL * size[0]
    return "fisheye" in words(topic) or bool(askew > (_ASKEW_IF_WIDE if is_wide else _ASKEW))


def _turn(info: Any) -> Array:
    """R. All zeros mean that it was not filled in, and anything else that is no rotation leaves the pose unknown."""
    turn = field(info, "R").reshape(3, 3)
    if not turn.any():
        return np.eye(3)
    return turn if is_rigid(rigid(turn, np.zeros(3))) else np.full((3, 3), np.nan)


def view_of(info: Any, topic: str, size: Size, where: str, stated: Calibration) -> View:
    """K and D describe the raw picture. A topic such as `image_rect_color` has been rectified by R to the matrix P."""
    matrix, turn, projection = field(info, "K").reshape(3, 3), _turn(info), field(info, "P").reshape(3, 4)
    has_projection = bool(np.isfinite(projection).all() and projection[0, 0] > 0)
    lens = None
    if stated.rectified or (stated.rectified is None and _is_rectified(topic, info)):
        matrix, is_rectified = projection[:, :3] if has_projection else matrix, has_projection
    else:
        if stated.distortion is None:
            model = DISTORTION_MODELS.get(info.distortion_model, info.distortion_model)
            lens = checked_lens(model, field(info, "D"), where)
        is_unchanged = np.allclose(projection[:, :3], matrix, atol=_SAME_PX) and np.allclose(turn, np.eye(3), atol=1e-4)
        is_rectified = lens is None and has_projection and is_unchanged
    stated_size = info.width or size[0], info.height or size[1]
    # A region of the sensor may lie anywhere, so only the calibration as it was stated can be checked.
    fitted = _fitted(matrix, info, size, where)
    checked_intrinsics(matrix, stated_size, where)
    view = View(
        size,
        fitted,
        lens,
        rigid(turn.T if is_rectified else np.eye(3), np.zeros(3)),
        float(-projection[0, 3] / projection[0, 0]) if is_rectified else None,
    )
    if _looks_like_a_fisheye(topic, lens, matrix, stated_size):
        doubt = 'its CameraInfo says plumb_bob, but the lens seems to be a fisheye; state its "distortion"'
        return dataclasses.replace(view, doubt=f"{doubt} in a --calibration file")
    if (
        lens
        and has_projection
        and stated.rectified is None
        and _looks_rectified(topic, matrix, projection, stated_size)
    ):
        doubt = 'its CameraInfo has distortion, but its pictures seem to be rectified already; state "rectified"'
        return dataclasses.replace(
            view, doubt=f"{doubt} as true or false in a --calibration file", may_be_rectified=True
        )
    return view
