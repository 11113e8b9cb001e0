"""Takes a disparity map from about a fifth of a pixel to a twentieth, and checks it against the images."""

import cv2
import numpy as np

from motionshards.geometry.camera import pixel_planes
from motionshards.schema.arrays import Array

_STEPS = ((5, cv2.INTER_LINEAR), (7, cv2.INTER_CUBIC))
"""Each step's smoothing width and interpolation. Linear is cheaper, but leaves a bias of 0.05 px."""
_NEAR, _WIDE, _EVIDENCE = (5, 5), (15, 15), (25, 25)
"""Windows for a step where texture is strong, for one where it is weak, and for the final check."""
_WEAK_TEXTURE = 24
"""The mean squared gradient, in grey levels a pixel, at which the near and wide windows count equally."""
_MAX_STEP_PX = 0.7
_STRONG_SLOPE = 2
_MARGIN_PX = 2
_COMPANY, _MIN_KNOWN_SHARE = (41, 41), 0.4


def refine(left: Array, right: Array, disparity: Array, known: Array, offsets: Array | float) -> tuple[Array, Array]:
    """Gauss-Newton steps on (H,W) `disparity`, which must be finite. Returns it, and where it is still known.

    `offsets` is how far down the right eye's rows lie.
    """
    height, width = known.shape
    x, y = pixel_planes((width, height))
    y = y + offsets
    ours, theirs = detail(left), detail(right)
    our_slope, counted = _slope(ours), known.astype(np.float32)
    # Near an image's side, the filters see a mirror image that the other eye does not.
    usable = counted * ((x - disparity >= _MARGIN_PX) & (x < width - _MARGIN_PX))
    for smoothing, interpolation in _STEPS:
        # Smoothing before the step, and not the step's result, keeps slanted surfaces unbiased.
        disparity = cv2.bilateralFilter(disparity, smoothing, _MAX_STEP_PX, 3)
        warped = cv2.remap(theirs, x - disparity, y, interpolation, borderMode=cv2.BORDER_REPLICATE)
        their_slope = _slope(warped)
        error, slope = warped - ours, (our_slope + their_slope) / 2
        # An error that a small shift cannot explain is a highlight or another surface.
        explained = 2 + slope * slope / 4
        weighted = usable * slope * explained / (explained + error * error)
        pull, texture = cv2.blur(weighted * error, _NEAR), cv2.blur(weighted * slope, _NEAR)
        wide_step = cv2.blur(pull, _WIDE) / (cv2.blur(texture, _WIDE) + 0.1)
        step = (pull + _WEAK_TEXTURE * wide_step) / (texture + _WEAK_TEXTURE)
        disparity += np.clip(step, -_MAX_STEP_PX, _MAX_STEP_PX)
    median = cv2.medianBlur(disparity, 5)
    # A median that is far off has rounded a corner or wiped out something thin.
    np.copyto(disparity, median, where=np.abs(median - disparity) < 1)
    # Where there is no true match, as for something nearer than the range, chance ones are few and far apart.
    known = known & (cv2.blur(counted, _COMPANY) > _MIN_KNOWN_SHARE) & (x - disparity >= -0.5)
    return disparity, known & _share_texture(our_slope, their_slope)


def _share_texture(ours: Array, theirs: Array) -> Array:
    """Where two aligned gradient images correlate. Matching alone spreads a guess over blank walls and noise."""
    # Otherwise one strong edge of another surface would outweigh all the texture around it.
    ours, theirs = (np.clip(slope, -_STRONG_SLOPE, _STRONG_SLOPE) for slope in (ours, theirs))
    shared = cv2.blur(ours * theirs, _EVIDENCE)
    energy = cv2.blur(ours * ours + theirs * theirs, _EVIDENCE) / 2
    # Faint texture is partly noise, so less is asked of it.
    return (shared > 0.15 * energy + 0.01) & (shared > 0.4 * energy - 1)


def detail(rgb: Array) -> Array:
    """Grey levels without their local mean, in which the two eyes' exposures differ."""
    grey = cv2.cvtColor(rgb.astype(np.float32), cv2.COLOR_RGB2GRAY)
    return grey - cv2.GaussianBlur(grey, (9, 9), 1.5)


def _slope(image: Array) -> Array:
    return cv2.Sobel(image, -1, 1, 0, ksize=1, scale=0.5)
