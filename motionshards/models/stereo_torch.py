"""The two costly steps of stereo, matching and refining, on a GPU."""

import math
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from motionshards.geometry.camera import pixel_planes
from motionshards.models import semi_global_torch
from motionshards.models.runtime import Runtime
from motionshards.models.settings import ModelSettings
from motionshards.models.stereo import Steps
from motionshards.models.stereo_filters import DETAIL_SIDE, DETAIL_SIGMA, SMOOTHING_SIGMA_PX, Filters
from motionshards.models.stereo_refinement import refine
from motionshards.schema.arrays import Array

_BYTES_A_CELL = 24
"""Of the volume of costs, at the peak of matching."""


class TorchSteps(Steps):
    def __init__(self, settings: ModelSettings) -> None:
        self._runtime = Runtime(settings)

    def frames_at_once(self, cells: float) -> int:
        return max(1, int(self._runtime.batch_bytes() // (_BYTES_A_CELL * cells)))

    def match(self, left: Array, right: Array, count: int) -> tuple[Array, Array]:
        greys = [np.stack([cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) for rgb in eye]) for eye in (left, right)]
        with self._runtime.inference():
            left_grey, right_grey, left_rgb = self._uploaded(*greys, left)
            found, clear = semi_global_torch.match(left_grey, right_grey, left_rgb, count)
            return found.cpu().numpy(), clear.cpu().numpy()

    def refine(self, left: Array, right: Array, found: Array, known: Array, offsets: Array) -> tuple[Array, Array]:
        with self._runtime.inference():
            x, y = pixel_planes((left.shape[2], left.shape[1]))
            left_rgb, right_rgb, disparity, counted, x, y = self._uploaded(left, right, found, known, x, y + offsets)
            disparity, kept = refine(_TorchFilters(), left_rgb, right_rgb, disparity, counted.float(), x, y)
            return disparity.cpu().numpy(), kept.cpu().numpy()

    def _uploaded(self, *arrays: Array) -> list[Any]:
        return [torch.tensor(np.ascontiguousarray(array), device=self._runtime.device) for array in arrays]


def _mirrored(images: Tensor, reach: int) -> Tensor:
    """(B,H,W) images with a margin, as OpenCV pads them. Torch cannot mirror farther than an image is wide."""
    for dimension in 1, 2:
        last = images.shape[dimension] - 1
        places = torch.arange(-reach, last + reach + 1, device=images.device) % (2 * last)
        images = images.index_select(dimension, places.minimum(2 * last - places))
    return images


class _TorchFilters(Filters):
    """Sums are written out where a convolution would serve, since a GPU may run that with fewer bits."""

    def detail(self, rgb: Tensor) -> Tensor:
        red, green, blue = rgb.float().unbind(-1)
        grey = 0.299 * red + 0.587 * green + 0.114 * blue
        weights = cv2.getGaussianKernel(DETAIL_SIDE, DETAIL_SIGMA).ravel().tolist()
        blurred = _mirrored(grey, DETAIL_SIDE // 2)
        for dimension in 1, 2:
            shifted = [blurred.narrow(dimension, start, grey.shape[dimension]) for start in range(DETAIL_SIDE)]
            blurred = torch.stack([weight * each for weight, each in zip(weights, shifted, strict=True)]).sum(dim=0)
        return grey - blurred

    def slope(self, image: Tensor) -> Tensor:
        return functional.pad((image[..., 2:] - image[..., :-2]) / 2, (1, 1))

    def mean(self, image: Tensor, side: int) -> Tensor:
        down = functional.avg_pool2d(_mirrored(image, side // 2), (side, 1), stride=1)
        return functional.avg_pool2d(down, (1, side), stride=1)

    def median(self, image: Tensor, side: int) -> Tensor:
        padded = functional.pad(image, (side // 2,) * 4, mode="replicate")
        return padded.unfold(1, side, 1).unfold(2, side, 1).flatten(3).median(dim=-1).values

    def smoothed(self, image: Tensor, side: int, edge: float) -> Tensor:
        reach, (height, width) = side // 2, image.shape[1:]
        padded, sums, totals = _mirrored(image, reach), torch.zeros_like(image), torch.zeros_like(image)
        for y, x in np.ndindex(side, side):
            distance_px = math.hypot(x - reach, y - reach)
            if distance_px <= reach:
                step = padded[:, y : y + height, x : x + width] - image
                weight = torch.exp(-0.5 * ((step / edge).square() + (distance_px / SMOOTHING_SIGMA_PX) ** 2))
                sums += weight * step
                totals += weight
        return image + sums / totals

    def read(self, image: Tensor, x: Tensor, y: Tensor, cubic: bool) -> Tensor:
        height, width = image.shape[1:]
        grid = torch.stack([2 * x / (width - 1) - 1, 2 * y / (height - 1) - 1], dim=-1)
        mode = "bicubic" if cubic else "bilinear"
        return functional.grid_sample(image[:, None], grid, mode, padding_mode="border", align_corners=True)[:, 0]
