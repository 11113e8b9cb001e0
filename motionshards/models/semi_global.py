"""Semi-global matching (Hirschmüller, 2008) with census costs.

OpenCV's matcher compares brightness, fattens near objects and cannot see the image's left band. Here a volume is
(H,D,W), and every inner loop runs along a row of small integers, which the compiler turns into vector code.
"""

import cv2
import numba
import numpy as np

from motionshards.schema.arrays import Array

NEIGHBOURS = [(y, x) for y in range(5) for x in range(5) if (y, x) != (2, 2)]
OUT_OF_VIEW = 9
"""The cost of a match left of the right image, between a good match's and a chance one's 12."""
SMALL_STEP = 20
LARGE_STEPS = np.maximum(160 * 8 // (8 + np.arange(256)), SMALL_STEP).astype(np.uint8)
"""Penalties for a step of one pixel, and for a larger one by the change of colour. With a cost they fit a byte."""
MIN_LEAD = 24
"""By how much the best disparity's total must beat that of any but its two neighbours."""
_MAX_VOLUME, _OVERLAP = 2**25, 16
"""Larger volumes are matched in strips that share some rows, to bound the memory."""
_compiled = numba.njit(cache=True, nogil=True)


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
        found, lead, mutual = _choose(_aggregate(_costs(left[strip], right[strip], count), left[strip]))
        mutual &= cv2.blur(lead, (3, 3)) >= MIN_LEAD
        disparity[top : top + rows], clear[top : top + rows] = (part[skip : skip + rows] for part in (found, mutual))
    return disparity, clear


def _census(rgb: Array) -> Array:
    """(H,W) uint32: a bit for each neighbour that is brighter than the pixel."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    (height, width), padded = grey.shape, cv2.copyMakeBorder(grey, 2, 2, 2, 2, cv2.BORDER_REPLICATE)
    codes = np.zeros((4, height, width), np.uint8)
    for bit, (y, x) in enumerate(NEIGHBOURS):
        code = codes[bit // 8]
        code += code
        code += (padded[y : y + height, x : x + width] > grey).view(np.uint8)
    return cv2.merge(codes).view(np.uint32).reshape(height, width)


def _costs(left: Array, right: Array, count: int) -> Array:
    """The number of census bits that differ, summed over 3×3 pixels and divided by four."""
    height, width = left.shape[:2]
    bits = np.full((height, count, width), OUT_OF_VIEW, np.uint8)
    _count_differing_bits(_census(left), _census(right), bits)
    summed = cv2.boxFilter(bits.reshape(height, -1), -1, (3, 3), normalize=False)
    summed >>= 2
    return summed.reshape(bits.shape)


@_compiled
def _count_differing_bits(ours: Array, theirs: Array, out: Array) -> None:
    height, count, width = out.shape
    for y in range(height):
        for d in range(count):
            for x in range(width - d):
                at = np.uint64(x + d)  # Unsigned, so that no test for a negative index is compiled in.
                bits = np.uint32(ours[y, at] ^ theirs[y, x])
                bits = np.uint32(bits - ((bits >> 1) & 0x55555555))
                bits = np.uint32((bits & 0x33333333) + ((bits >> 2) & 0x33333333))
                bits = np.uint32((bits + (bits >> 4)) & 0x0F0F0F0F)
                out[y, d, at] = np.uint32(bits * 0x01010101) >> 24


def _aggregate(costs: Array, rgb: Array) -> Array:
    """(H,D,W) uint8: the cost of the best path to each cell from four sides, summed up to 255."""
    height, count, width = costs.shape
    # Transposed, the volume is (D,W,H), and paths along the image's rows also step from one run of bytes to the next.
    runs = np.arange(count * width).reshape(count, width).T
    along = _sweep(cv2.transpose(costs.reshape(height, -1)), runs, cv2.transpose(rgb))
    down = _sweep(costs.reshape(-1, width), np.arange(height * count).reshape(height, count), rgb)
    return cv2.add(down.reshape(height, -1), cv2.transpose(along)).reshape(costs.shape)


def _sweep(costs: Array, runs: Array, rgb: Array) -> Array:
    """The cheapest paths to each cell down the image and up it, summed up to 255.

    `runs[y, d]` is the row of `costs`, and of the result, that holds one disparity of the image's row y.
    """
    red, green, blue = cv2.split(cv2.absdiff(rgb, np.roll(rgb, 1, axis=0)))
    large = cv2.LUT(np.maximum(np.maximum(red, green), blue), LARGE_STEPS)
    totals, shape = np.zeros_like(costs), (runs.shape[1] + 2, costs.shape[1])
    for order, steps in (runs, large), (runs[::-1], np.roll(large[::-1], 1, axis=0)):
        paths, lowest = np.zeros((2, *shape), np.uint8), np.zeros((2, shape[1]), np.uint8)
        paths[:, [0, -1]] = 255 - SMALL_STEP
        _add_paths(costs, np.ascontiguousarray(order), np.ascontiguousarray(steps), paths, lowest, totals)
    return totals


@_compiled
def _add_paths(costs: Array, runs: Array, large: Array, paths: Array, lowest: Array, totals: Array) -> None:
    """`paths` (2,D+2,W) and their minima `lowest` (2,W) hold the last step and this one, in turn."""
    width = costs.shape[1]
    for step in range(len(runs)):
        before, here = paths[step % 2], paths[1 - step % 2]
        floor, new_floor, jump = lowest[step % 2], lowest[1 - step % 2], large[step]
        for x in range(width):
            new_floor[x] = 255
        for d in range(runs.shape[1]):
            run = runs[step, d]
            for x in range(width):
                stay = np.uint8(before[d + 1, x] - floor[x])
                slide = np.uint8(min(before[d, x], before[d + 2, x]) - floor[x] + SMALL_STEP)
                cost = np.uint8(costs[run, x] + min(stay, slide, jump[x]))
                here[d + 1, x] = cost
                new_floor[x] = min(new_floor[x], cost)
                totals[run, x] += min(cost, np.uint8(255 - totals[run, x]))


def _choose(totals: Array) -> tuple[Array, Array, Array]:
    """Each pixel's best disparity, its lead over the best rival, and whether the right eye agrees."""
    height, count, width = totals.shape
    whole, from_right, x = _cheapest(totals, 0), _cheapest(totals, 1), np.arange(width)
    rows = np.arange(height)[:, None] * width
    mutual = np.abs(from_right.take(rows + x - whole, mode="clip") - whole) <= 1
    # A best match at the end of the range is only the nearest thing to one beyond it.
    mutual &= (whole < count - 1) & (whole <= x)
    cells = np.stack([np.abs(whole - 1), whole, np.minimum(whole + 1, count - 1)]) * width + (rows * count + x)
    below, best, above = totals.take(cells).astype(np.float32)
    totals.put(cells, 255)
    # Census costs rise in a V. Fitting a parabola would pull results towards whole pixels.
    fraction = (below - above) / (2 * np.maximum(np.maximum(below, above) - best, 1))
    return whole.astype(np.float32) + fraction, totals.min(axis=1) - best, mutual


def _cheapest(totals: Array, shear: int) -> Array:
    """(H,W) `totals.argmin(axis=1)`, which NumPy does not vectorise. A `shear` of 1 gives the right eye's."""
    keys = np.full(totals.shape[::2], 2**24, np.int32)
    _lower_keys(totals, shear, keys)
    return 0xFFFF - (keys & 0xFFFF)


@_compiled
def _lower_keys(totals: Array, shear: int, keys: Array) -> None:
    """A key holds a total above its disparity, reversed so that the last of equal totals wins."""
    height, count, width = totals.shape
    for y in range(height):
        for d in range(count):
            for x in range(width - shear * d):
                key = np.int32((np.int32(totals[y, d, np.uint64(x + shear * d)]) << 16) | (0xFFFF - d))
                keys[y, x] = min(keys[y, x], key)
