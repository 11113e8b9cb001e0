"""Takes a disparity map from about a fifth of a pixel to a twentieth, and checks it against the images."""

from motionshards.models.stereo_filters import Filters, Image

_STEPS = ((5, False), (7, True))
"""Each step's smoothing width, and whether it reads between pixels by a cubic. Linear leaves a bias of 0.05 px."""
_NEAR, _WIDE, _EVIDENCE = 5, 15, 25
"""Windows for a step where texture is strong, for one where it is weak, and for the final check."""
_WEAK_TEXTURE = 24
"""The mean squared gradient, in grey levels a pixel, at which the near and wide windows count equally."""
_MAX_STEP_PX = 0.7
_STRONG_SLOPE = 2
_MARGIN_PX = 2
_COMPANY, _MIN_KNOWN_SHARE = 41, 0.4


def refine(
    filters: Filters, left: Image, right: Image, disparity: Image, counted: Image, x: Image, y: Image
) -> tuple[Image, Image]:
    """Gauss-Newton steps on `disparity`, which must be finite. Returns it, and where it is still known.

    `counted` is 1 where the disparity is known, and else 0. `x` is each pixel's column, and `y` is the row at which
    the right eye shows it.
    """
    mean, width = filters.mean, disparity.shape[-1]
    ours, theirs = filters.detail(left), filters.detail(right)
    our_slope = filters.slope(ours)
    # Near an image's side, the filters see a mirror image that the other eye does not.
    usable = counted * ((x - disparity >= _MARGIN_PX) & (x < width - _MARGIN_PX))
    for smoothing, cubic in _STEPS:
        # Smoothing before the step, and not the step's result, keeps slanted surfaces unbiased.
        disparity = filters.smoothed(disparity, smoothing, _MAX_STEP_PX)
        warped = filters.read(theirs, x - disparity, y, cubic)
        their_slope = filters.slope(warped)
        error, slope = warped - ours, (our_slope + their_slope) / 2
        # An error that a small shift cannot explain is a highlight or another surface.
        explained = 2 + slope * slope / 4
        weighted = usable * slope * explained / (explained + error * error)
        pull, texture = mean(weighted * error, _NEAR), mean(weighted * slope, _NEAR)
        wide_step = mean(pull, _WIDE) / (mean(texture, _WIDE) + 0.1)
        step = (pull + _WEAK_TEXTURE * wide_step) / (texture + _WEAK_TEXTURE)
        disparity += step.clip(-_MAX_STEP_PX, _MAX_STEP_PX)
    median = filters.median(disparity, 5)
    # A median that is far off has rounded a corner or wiped out something thin.
    is_close = abs(median - disparity) < 1
    disparity[is_close] = median[is_close]
    # Where there is no true match, as for something nearer than the range, chance ones are few and far apart.
    known = (counted > 0) & (mean(counted, _COMPANY) > _MIN_KNOWN_SHARE) & (x - disparity >= -0.5)
    return disparity, known & _share_texture(filters, our_slope, their_slope)


def _share_texture(filters: Filters, ours: Image, theirs: Image) -> Image:
    """Where two aligned gradient images correlate. Matching alone spreads a guess over blank walls and noise."""
    # Otherwise one strong edge of another surface would outweigh all the texture around it.
    ours, theirs = (slope.clip(-_STRONG_SLOPE, _STRONG_SLOPE) for slope in (ours, theirs))
    shared = filters.mean(ours * theirs, _EVIDENCE)
    energy = filters.mean(ours * ours + theirs * theirs, _EVIDENCE) / 2
    # Faint texture is partly noise, so less is asked of it.
    return (shared > 0.15 * energy + 0.01) & (shared > 0.4 * energy - 1)
