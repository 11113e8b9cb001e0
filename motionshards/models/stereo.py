"""Depth from a rectified stereo pair. Each frame is matched on its own, though a GPU takes many at once.

1. Semi-global matching runs at half size, on census costs, which ignore a difference in exposure between the eyes.
2. That match shows how far the right eye's rows lie from the left eye's, and the later steps allow for it.
3. `--quality best` matches again at full size, and keeps that match where it is clear. Elsewhere it keeps the
   half-size match if the two agree within a pixel.
4. A match is dropped if the right eye prefers another, if a second disparity fits nearly as well, or if it is a
   small island.
5. Two Gauss-Newton steps at full size refine the disparity. A pixel is kept only if the two aligned images share
   texture around it.
6. A blank patch gets the depth of the surface around it, if that surface is one plane and the two eyes agree on the
   patch's brightness at that depth.
"""

import math

import cv2
import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.camera import pixel_planes
from motionshards.geometry.depth import fill_holes
from motionshards.models import semi_global
from motionshards.models.depth_settings import DepthSettings
from motionshards.models.interfaces import Views
from motionshards.models.out_of_memory import in_batches
from motionshards.models.stereo_filters import Filters
from motionshards.models.stereo_planes import fill_flat_patches
from motionshards.models.stereo_refinement import refine
from motionshards.models.stereo_rows import row_offsets
from motionshards.schema.arrays import Array, Size

_MIN_DISPARITY_PX = 0.5
"""Less cannot be told from infinity."""
_SPECKLE_PIXELS = 100
"""Smaller islands of disparity are taken for false matches."""
_MIN_HALVED_SIDE = 96
_FINGERS_M = 0.125
"""Just nearer than a gripper's fingers are to a wrist camera."""


class Steps:
    """The two costly steps. Their arrays hold `frames_at_once` frames, and the eyes are (B,H,W,3) uint8.

    These run on the CPU, and `stereo_torch.py` overrides each for a GPU.
    """

    def frames_at_once(self, cells: float) -> int:
        """How many frames make a batch, if each has this many pixels times disparities."""
        return 1

    def match(self, left: Array, right: Array, count: int) -> tuple[Array, Array]:
        """As `semi_global.match`."""
        found, clear = semi_global.match(np.ascontiguousarray(left[0]), np.ascontiguousarray(right[0]), count)
        return found[None], clear[None]

    def refine(self, left: Array, right: Array, found: Array, known: Array, offsets: Array) -> tuple[Array, Array]:
        """As `stereo_refinement.refine`. `offsets` is how far down the right eye's rows lie."""
        x, y = pixel_planes((left.shape[2], left.shape[1]))
        counted = known[0].astype(np.float32)
        found, known = refine(Filters(), left[0], right[0], found[0], counted, x, y + offsets[0])
        return found[None], known[None]


class StereoDepth:
    def __init__(self, settings: DepthSettings) -> None:
        self._quality, self._min_depth_m = settings.quality, settings.min_depth
        self.steps = Steps()
        if settings.device != "cpu":
            from motionshards.models.stereo_torch import TorchSteps

            self.steps = TorchSteps(settings)

    def depth(self, views: Views) -> Array:
        if views.right is None or views.intrinsics is None or not (views.baseline_m or 0) > 0:
            raise EpisodeError("stereo depth needs a right eye, intrinsics and a positive baseline")
        if views.right.shape != views.rgb.shape:
            raise EpisodeError(f"the right eye has shape {views.right.shape}, but the left {views.rgb.shape}")
        focal_baseline, width = float(views.intrinsics[0, 0] * views.baseline_m), views.rgb.shape[2]
        reach_px = _reach_px(focal_baseline, width, self._min_depth_m)
        cells = views.rgb.shape[1] * width * reach_px / (1 if self._quality == "best" else 4)
        left, right = views.rgb, views.right

        def disparity(some: slice) -> Array:
            return _disparity(self.steps, left[some], right[some], reach_px, self._quality)

        batch = min(len(left), self.steps.frames_at_once(cells))
        found = in_batches(disparity, np.concatenate, len(left), batch, "lower --size or --label-size")
        return np.divide(focal_baseline, found, out=found)


def _reach_px(focal_baseline: float, width: int, min_depth_m: float | None) -> float:
    if min_depth_m:
        return min(focal_baseline / min_depth_m, width)
    # Only a close-range camera sees something that near with both eyes over most of its width.
    fingers_px = focal_baseline / _FINGERS_M
    return fingers_px if width / 5 < fingers_px <= width / 3 else width / 5


def _disparity(steps: Steps, left: Array, right: Array, reach_px: float, quality: str) -> Array:
    """(B,H,W) float32 pixels, up to `reach_px`; NaN where unsure."""
    if min(left.shape[1:3]) < _MIN_HALVED_SIDE:
        found, known = _match(steps, left, right, reach_px, _SPECKLE_PIXELS // 4)
        offsets = np.zeros_like(found)
    else:
        found, known, offsets = _match_halved(steps, left, right, reach_px)
        if quality == "best":
            x, y = pixel_planes((left.shape[2], left.shape[1]))
            right = np.stack([Filters().read(rgb, x, y + down, True) for rgb, down in zip(right, offsets, strict=True)])
            offsets.fill(0)
            # The full size has sharper edges, but the half size sees more through noise.
            fine, clear = _match(steps, left, right, reach_px, _SPECKLE_PIXELS)
            known = clear | (known & (np.abs(fine - found) < 1))
            found = np.where(clear, fine, found)
    found, known = steps.refine(left, right, found, known, offsets)
    for t in range(len(left)):
        fill_flat_patches(left[t], right[t], found[t], known[t])
    found[~known | (found < _MIN_DISPARITY_PX) | (found > reach_px)] = np.nan
    return found


def _match(steps: Steps, left: Array, right: Array, reach_px: float, speckle_pixels: int) -> tuple[Array, Array]:
    """Disparity and where it is known. Unknown pixels copy the nearest known one, so that filters can run."""
    found, known = steps.match(left, right, math.ceil(reach_px) + 2)
    for t in range(len(left)):
        halves = np.where(known[t], 2 * found[t] + 0.5, -9).astype(np.int16)
        known[t] = cv2.filterSpeckles(halves, -9, speckle_pixels, 2)[0] >= 0
        found[t] = cv2.medianBlur(fill_holes(found[t], known[t]), 3)
    return found, known


def _resized(images: Array, size: Size, interpolation: int = cv2.INTER_LINEAR) -> Array:
    return np.stack([cv2.resize(image, size, interpolation=interpolation) for image in images])


def _match_halved(steps: Steps, left: Array, right: Array, reach_px: float) -> tuple[Array, Array, Array]:
    """The same at an eighth of the cost, and how far down the right eye's rows lie."""
    height, width = left.shape[1:3]
    half, full = ((width + 1) // 2, (height + 1) // 2), (width, height)
    small_left, small_right = _resized(left, half, cv2.INTER_AREA), _resized(right, half, cv2.INTER_AREA)
    found, known = _match(steps, small_left, small_right, reach_px / 2, _SPECKLE_PIXELS // 4)
    offsets = np.stack(list(map(row_offsets, small_left, small_right, found, known))) * (height / half[1])
    found *= width / half[0]
    blended, nearest = _resized(found, full), _resized(found, full, cv2.INTER_NEAREST_EXACT)
    known = _resized(known.view(np.uint8), full, cv2.INTER_NEAREST_EXACT).view(bool)
    return np.where(np.abs(blended - nearest) < 0.5, blended, nearest), known, _resized(offsets, full)
