"""The image filters of stereo refinement, through OpenCV. `stereo_torch.py` overrides each for a GPU."""

from typing import Any

import cv2
import numpy as np

Image = Any
"""One (H,W) NumPy array, or a (B,H,W) torch tensor of several."""
DETAIL_SIDE, DETAIL_SIGMA = 9, 1.5
SMOOTHING_SIGMA_PX = 3


class Filters:
    def detail(self, rgb: Image) -> Image:
        """Grey levels without their local mean, in which the two eyes' exposures differ."""
        grey = cv2.cvtColor(rgb.astype(np.float32), cv2.COLOR_RGB2GRAY)
        return grey - cv2.GaussianBlur(grey, (DETAIL_SIDE, DETAIL_SIDE), DETAIL_SIGMA)

    def slope(self, image: Image) -> Image:
        """The gradient along x."""
        return cv2.Sobel(image, -1, 1, 0, ksize=1, scale=0.5)

    def mean(self, image: Image, side: int) -> Image:
        """The mean over a square around each pixel."""
        return cv2.blur(image, (side, side))

    def median(self, image: Image, side: int) -> Image:
        return cv2.medianBlur(image, side)

    def smoothed(self, image: Image, side: int, edge: float) -> Image:
        """A bilateral filter, which keeps steps that are higher than about `edge`."""
        return cv2.bilateralFilter(image, side, edge, SMOOTHING_SIGMA_PX)

    def read(self, image: Image, x: Image, y: Image, cubic: bool) -> Image:
        """The image's values between its pixels."""
        interpolation = cv2.INTER_CUBIC if cubic else cv2.INTER_LINEAR
        return cv2.remap(image, x, y, interpolation, borderMode=cv2.BORDER_REPLICATE)
