"""Semi-global matching (Hirschmüller, 2008) with census costs.

OpenCV's matcher compares brightness, fattens near objects and cannot see the image's left band. Here a volume
is (D,H,W) uint8, so that each call works on long runs of bytes.
"""

import cv2
import numpy as np

from motionshards.schema.arrays import Array

_NEIGHBOURS = [(y, x) for y in range(5) for x in range(5) if (y, x) != (2, 2)]
_OUT_OF_VIEW = 9
"""The cost of a match left of the right image, between a good match's and a chance one's 12."""
_SMALL_STEP = 20
_LARGE_STEPS = np.maximum(160 * 8 // (8 + np.arange(256)), _SMALL_STEP).astype(np.uint8)
"""Penalties for a step of one pixel, and for a larger one by the change of colour. With a cost they fit a byte."""
_MIN_LEAD = 24
"""By how much the best disparity's total must beat that of any but its two neighbours."""
_MAX_VOLUME, _OVERLAP = 2**25, 16
"""Larger volumes are matched in strips that share some rows, to bound the memory."""


def match(left: Array, right: Array, count: int) -> tuple[Array, Array]:
    """The (H,W) float32 disparity of two RGB images, below `count`, and where it is clear.

    A clear match has no close rival, and is also the best one as seen from the right eye.
    """
    height, width = left.shape[:2]
    rows = max(_MAX_VOLUME // (count * width), 4 * _OVERLAP)
    disparity, clear = np.empty((height, width), np.float32), np.empty((height, width), bool)
    for top in range(0, height, rows):
        skip = min(top, _OVERLAP)
        strip = slice(top - skip, top + rows + _OVERLAP)
        found = _choose(_aggregate(_costs(left[strip], right[strip], count), left[strip]))
        disparity[top : top + rows], clear[top : top + rows] = (part[skip : skip + rows] for part in found)
    return disparity, clear


def _census(rgb: Array) -> Array:
    """(3,H·W) uint8: a bit for each neighbour that is brighter than the pixel."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    (height, width), padded = grey.shape, cv2.copyMakeBorder(grey, 2, 2, 2, 2, cv2.BORDER_REPLICATE)
    codes = np.zeros((3, height, width), np.uint8)
    for bit, (y, x) in enumerate(_NEIGHBOURS):
        code = codes[bit // 8]
        code += code
        code += (padded[y : y + height, x : x + width] > grey).view(np.uint8)
    return codes.reshape(3, -1)


def _costs(left: Array, right: Array, count: int) -> Array:
    """The number of census bits that differ, summed over 3×3 pixels and divided by four."""
    ours, theirs = _census(left), np.pad(_census(right), ((0, 0), (count, 0)))
    costs = np.empty((count, *left.shape[:2]), np.uint8)
    for d, plane in enumerate(costs):
        first, second, third = np.bitwise_count(ours ^ theirs[:, count - d :][:, : plane.size])
        bits = (first + second + third).reshape(plane.shape)
        bits[:, :d] = _OUT_OF_VIEW
        np.right_shift(cv2.boxFilter(bits, -1, (3, 3), normalize=False), 2, out=plane)
    return costs


def _aggregate(costs: Array, rgb: Array) -> Array:
    """The cost of the best path to each cell from four sides, summed up to 255. Overwrites `costs`."""
    count, height, width = costs.shape
    vertical, horizontal = (
        np.empty((height, count, 2 * width), np.uint8),
        np.empty((width, count, 2 * height), np.uint8),
    )
    # Opposite paths lie side by side, which halves the number of steps.
    for d, plane in enumerate(costs):
        for paths, image in (vertical, plane), (horizontal, cv2.transpose(plane)):
            paths[:, d, : image.shape[1]], paths[:, d, image.shape[1] :] = image, image[::-1]
    _sweep(vertical, rgb)
    _sweep(horizontal, cv2.transpose(rgb))
    for d, plane in enumerate(costs):
        cv2.add(_both_ways(vertical[:, d]), cv2.transpose(_both_ways(horizontal[:, d])), plane)
    return costs


def _both_ways(paths: Array) -> Array:
    width = paths.shape[1] // 2
    return cv2.add(paths[:, :width], cv2.flip(paths[:, width:], 0))


def _sweep(paths: Array, rgb: Array) -> None:
    """Adds to each row of costs (H,D,2W) the cheapest way to reach it from the row before."""
    if len(paths) < 2:
        return
    red, green, blue = cv2.split(cv2.absdiff(rgb[1:], rgb[:-1]))
    large = cv2.LUT(np.maximum(np.maximum(red, green), blue), _LARGE_STEPS)
    extra, best, small = np.empty_like(paths[0]), np.empty_like(paths[0]), np.uint8(_SMALL_STEP)
    best_above, best_below, extra_above, extra_below = best[1:], best[:-1], extra[1:], extra[:-1]
    for before, here, limit in zip(paths[:-1], paths[1:], np.hstack([large, large[::-1]]), strict=True):
        np.subtract(before, np.minimum.reduce(before), out=extra)
        np.minimum(extra, limit, out=best)
        extra += small
        np.minimum(best_above, extra_below, out=best_above)
        np.minimum(best_below, extra_above, out=best_below)
        here += best


def _cheapest(volume: Array) -> Array:
    """`volume.argmin(axis=0)`, which NumPy does not vectorise. The last of equal cells wins."""
    lowest = volume.min(axis=0)
    found = np.zeros(lowest.shape, np.min_scalar_type(len(volume)))
    for d, plane in enumerate(volume):
        np.maximum(found, (plane == lowest).view(np.uint8) * found.dtype.type(d), out=found)
    return found.astype(np.intp)


def _choose(totals: Array) -> tuple[Array, Array]:
    count, height, width = totals.shape
    pixels, planes = np.arange(height * width), totals.reshape(count, -1)
    whole = _cheapest(planes)
    # Moving each plane left by its disparity gives the right eye's volume.
    seen_from_right = np.full_like(totals, 255)
    for d in range(min(count, width)):
        seen_from_right[d, :, : width - d] = totals[d, :, d:]
    clear = np.abs(_cheapest(seen_from_right).take(pixels - whole, mode="clip") - whole) <= 1
    # A best match at the end of the range is only the nearest thing to one beyond it.
    clear = (clear & (whole < count - 1)).reshape(height, width) & (whole.reshape(height, width) <= pixels[:width])

    cells = np.stack([np.abs(whole - 1), whole, np.minimum(whole + 1, count - 1)]) * len(pixels) + pixels
    below, best, above = totals.take(cells).astype(np.float32).reshape(3, height, width)
    totals.put(cells, 255)
    clear &= cv2.blur(totals.min(axis=0) - best, (3, 3)) >= _MIN_LEAD
    # Census costs rise in a V. Fitting a parabola would pull results towards whole pixels.
    fraction = (below - above) / (2 * np.maximum(np.maximum(below, above) - best, 1))
    return whole.astype(np.float32).reshape(height, width) + fraction, clear
