"""Depth from a rectified stereo pair, on a CPU. Each frame is matched on its own."""

import math

import cv2
import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.camera import pixel_planes
from motionshards.geometry.depth import fill_holes
from motionshards.models.depth_settings import DepthSettings
from motionshards.models.interfaces import Views
from motionshards.models.semi_global import match
from motionshards.models.stereo_planes import fill_flat_patches
from motionshards.models.stereo_refinement import refine
from motionshards.models.stereo_rows import row_offsets
from motionshards.schema.arrays import Array

_MIN_DISPARITY_PX = 0.5
"""Less cannot be told from infinity."""
_SPECKLE_PIXELS = 100
"""Smaller islands of disparity are taken for false matches."""
_MIN_HALVED_SIDE = 96
_FINGERS_M = 0.125
"""Just nearer than a gripper's fingers are to a wrist camera."""


class StereoDepth:
    def __init__(self, settings: DepthSettings) -> None:
        self._quality, self._min_depth_m = settings.quality, settings.min_depth

    def depth(self, views: Views) -> Array:
        if views.right is None or views.intrinsics is None or not (views.baseline_m or 0) > 0:
            raise EpisodeError("stereo depth needs a right eye, intrinsics and a positive baseline")
        if views.right.shape != views.rgb.shape:
            raise EpisodeError(f"the right eye has shape {views.right.shape}, but the left {views.rgb.shape}")
        focal_baseline, width = float(views.intrinsics[0, 0] * views.baseline_m), views.rgb.shape[2]
        reach_px = _reach_px(focal_baseline, width, self._min_depth_m)
        depth_m = np.empty(views.rgb.shape[:3], np.float32)
        for t, (left, right) in enumerate(zip(views.rgb, views.right, strict=True)):
            depth_m[t] = focal_baseline / disparity(left, right, reach_px, self._quality)
        return depth_m


def _reach_px(focal_baseline: float, width: int, min_depth_m: float | None) -> float:
    if min_depth_m:
        return min(focal_baseline / min_depth_m, width)
    # Only a close-range camera sees something that near with both eyes over most of its width.
    fingers_px = focal_baseline / _FINGERS_M
    return fingers_px if width / 5 < fingers_px <= width / 3 else width / 5


def disparity(left: Array, right: Array, reach_px: float, quality: str) -> Array:
    """(H,W) float32 pixels, up to `reach_px`, from two (H,W,3) uint8 images; NaN where unsure."""
    offsets: Array | float = 0
    if min(left.shape[:2]) < _MIN_HALVED_SIDE:
        found, known = _match(left, right, reach_px, _SPECKLE_PIXELS // 4)
    else:
        found, known, offsets = _match_halved(left, right, reach_px)
        if quality == "best":
            x, y = pixel_planes((left.shape[1], left.shape[0]))
            right, offsets = cv2.remap(right, x, y + offsets, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE), 0
            # The full size has sharper edges, but the half size sees more through noise.
            fine, clear = _match(left, right, reach_px, _SPECKLE_PIXELS)
            known = clear | (known & (np.abs(fine - found) < 1))
            found = np.where(clear, fine, found)
    found, known = refine(left, right, found, known, offsets)
    fill_flat_patches(left, right, found, known)
    found[~known | (found < _MIN_DISPARITY_PX) | (found > reach_px)] = np.nan
    return found


def _match(left: Array, right: Array, reach_px: float, speckle_pixels: int) -> tuple[Array, Array]:
    """Disparity and where it is known. Unknown pixels copy the nearest known one, so that filters can run."""
    found, clear = match(np.ascontiguousarray(left), np.ascontiguousarray(right), math.ceil(reach_px) + 2)
    halves = np.where(clear, 2 * found + 0.5, -9).astype(np.int16)
    known = cv2.filterSpeckles(halves, -9, speckle_pixels, 2)[0] >= 0
    return cv2.medianBlur(fill_holes(found, known), 3), known


def _match_halved(left: Array, right: Array, reach_px: float) -> tuple[Array, Array, Array]:
    """The same at an eighth of the cost, and how far down the right eye's rows lie."""
    height, width = left.shape[:2]
    half, full = ((width + 1) // 2, (height + 1) // 2), (width, height)
    small_left, small_right = (cv2.resize(eye, half, interpolation=cv2.INTER_AREA) for eye in (left, right))
    found, known = _match(small_left, small_right, reach_px / 2, _SPECKLE_PIXELS // 4)
    offsets = cv2.resize(row_offsets(small_left, small_right, found, known) * (height / half[1]), full)
    found *= width / half[0]
    blended, nearest = cv2.resize(found, full), cv2.resize(found, full, interpolation=cv2.INTER_NEAREST_EXACT)
    known = cv2.resize(known.view(np.uint8), full, interpolation=cv2.INTER_NEAREST_EXACT).view(bool)
    return np.where(np.abs(blended - nearest) < 0.5, blended, nearest), known, offsets
