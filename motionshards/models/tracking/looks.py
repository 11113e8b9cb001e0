"""Finds a point by how it has lately looked, which holds on things that bend, turn and blur.

A look is a window of colours around a point: 15 rows of 16 RGB pixels, as 720 float32 in one row. A row of the window
is contiguous in the image too, so comparing one takes a few vector instructions. Images come from `soften`.
Indices are unsigned where it matters, since the test for a negative one would stop a loop from being vectorised.
"""

from typing import Any

import numpy as np
from numpy import float32, uint64

from motionshards.models.tracking.compiled import inner
from motionshards.models.tracking.patches import PAD
from motionshards.models.tracking.poses import clamped, norm, squared
from motionshards.schema.arrays import Array

_ROWS, _COLUMNS, _MIDDLE = 15, 16, 7
_LINE = 3 * _COLUMNS
LOOK = _ROWS * _LINE
_CENTRE = _MIDDLE * _LINE + 3 * _MIDDLE
_DY, _DX = np.repeat(np.mgrid[:_ROWS, :_COLUMNS] - _MIDDLE, 3, axis=2).reshape(2, LOOK).astype(np.float32)
_NEAR = 1 / (1 + (_DX**2 + _DY**2) / 4**2)
_SLOPE = np.where((_DX > -_MIDDLE) & (_DX <= _MIDDLE), 0.25, 0).astype(np.float32)
"""Makes a mean slope of two central differences, except in the outer columns, which lack a neighbour."""
_AROUND = np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)])

# In grey levels.
_NOISE = 2.0
_SAME_SURFACE = 45.0
_STEADY = 25.0
_UNEXPLAINED = 20.0
_OUTLIER = 6.0
_MOST_DIFFERENT = 60.0

_MOVING_FAVOUR = 0.9
_PULL = 0.15
_PLACE_STIFFNESS = 0.1
_SHAPE_STIFFNESS = 5.0


@inner
def read(image: Array, xy: complex, look: Array) -> None:
    """Fills `look` with what `image` shows around `xy`."""
    height, width = image.shape[:2]
    pixels = image.reshape(-1)
    corner = clamped(xy + (PAD - _MIDDLE) * (1 + 1j), 0j, complex(width - _COLUMNS - 1, height - _ROWS - 1))
    left, top = int(corner.real), int(corner.imag)
    right, down, beside = float32(corner.real - left), float32(corner.imag - top), uint64(3)
    for j in range(_ROWS):
        for i in range(_LINE):
            upper = uint64(3 * ((top + j) * width + left)) + uint64(i)
            lower = upper + uint64(3 * width)
            above = float32(pixels[upper]) + right * (float32(pixels[upper + beside]) - float32(pixels[upper]))
            below = float32(pixels[lower]) + right * (float32(pixels[lower + beside]) - float32(pixels[lower]))
            look[uint64(j * _LINE + i)] = above + down * (below - above)


@inner
def copy(look: Array, out: Array) -> None:
    for i in range(LOOK):
        out[i] = look[i]


@inner
def blend(first: Array, second: Array, share: float, out: Array) -> None:
    """Fills `out` with the look that lies a `share` of the way from `first` to `second`."""
    for i in range(LOOK):
        out[i] = first[i] + float32(share) * (second[i] - first[i])


@inner
def _apart(first: Array, i: int, second: Array, j: int) -> Any:
    """In grey levels: how far the pixel that starts at `i` in one look is from that at `j` in another."""
    total = float32(0)
    for k in range(3):
        total += abs(first[uint64(i + k)] - second[uint64(j + k)])
    return total * float32(1 / 3)


@inner
def _unexplained(look: Array, if_still: Array, i: int) -> Any:
    """From 0 to 1: how plainly a pixel does not move with the background."""
    error = _apart(look, i, if_still, i) ** 2
    return error / (error + float32(_UNEXPLAINED**2))


@inner
def weigh(look: Array, earlier: Array, if_still: Array, weights: Array) -> float:
    """Fills `weights`, which are high for the pixels that are likely to be on the point's own thing.

    Those are near it, have its colour, and have stayed as they were in the `earlier` look. If the point departs from
    the background, which `if_still` follows into the next frame, then so do they. Gives the look's contrast.
    """
    departs, one = float32(0), float32(1)
    for way in range(9):
        departs += _unexplained(look, if_still, _CENTRE + _AROUND[way, 1] * _LINE + _AROUND[way, 0] * 3) / float32(9)
    favour = float32(_MOVING_FAVOUR) * departs
    total = contrast = float32(0)
    for pixel in range(LOOK // 3):
        i = 3 * pixel
        unlike, unsteady = _apart(look, i, look, _CENTRE), _apart(look, i, earlier, i)
        doubt = (one + (unlike / float32(_SAME_SURFACE)) ** 2) * (one + (unsteady / float32(_STEADY)) ** 2)
        weight = _NEAR[uint64(i)] * (one - favour + favour * _unexplained(look, if_still, i)) / doubt
        for k in range(3):
            weights[uint64(i + k)] = weight
        total += weight
        contrast += weight * unlike
    for i in range(LOOK):
        weights[i] *= one / (float32(3) * total)
    return float(contrast / total)


@inner
def difference(first: Array, second: Array, weights: Array) -> float:
    """Between two looks, in grey levels."""
    total = float32(0)
    for i in range(LOOK):
        total += weights[i] * min(abs(first[i] - second[i]), float32(_MOST_DIFFERENT))
    return float(total)


@inner
def tint(first: Array, second: Array) -> float:
    """In grey levels: how far apart the mean colours of the 3×3 pixels at the points of two looks are."""
    total = 0.0
    for k in range(3):
        off = 0.0
        for way in range(9):
            i = _CENTRE + _AROUND[way, 1] * _LINE + _AROUND[way, 0] * 3 + k
            off += first[i] - second[i]
        total += abs(off)
    return total / 27


@inner
def descend(image: Array, look: Array, weights: Array, start: complex, expected: complex) -> tuple[complex, float]:
    """The whole pixel downhill from `start` that best shows `look`, and its cost, which grows away from `expected`."""
    height, width = image.shape[:2]
    pixels, best, lowest = image.reshape(-1), complex(round(start.real), round(start.imag)), 1e9
    for stride in 3, 1, 1:
        centre = best
        for way in range(int(stride == 1), 9):
            xy = centre + stride * complex(_AROUND[way, 0], _AROUND[way, 1])
            left = min(max(int(xy.real) + PAD - _MIDDLE, 0), width - _COLUMNS)
            top = min(max(int(xy.imag) + PAD - _MIDDLE, 0), height - _ROWS)
            total = float32(_NOISE)
            for j in range(_ROWS):
                row, own = uint64(3 * ((top + j) * width + left)), uint64(j * _LINE)
                for i in range(_LINE):
                    off = abs(float32(pixels[row + uint64(i)]) - look[own + uint64(i)])
                    total += weights[own + uint64(i)] * min(off, float32(_MOST_DIFFERENT))
            if total < lowest:
                cost: Any = total * dearer(xy - expected)
                if cost < lowest:
                    best, lowest = xy, cost
        if stride == 1 and best == centre:
            break
    return best, lowest


@inner
def dearer(surprise: complex) -> float:
    """The factor by which a match costs more for lying so far from where it was expected."""
    return 1 + _PULL * np.log1p(norm(surprise) / 2)


@inner
def scan(image: Array, look: Array, around: complex, least_px: float, most_px: int) -> complex:
    """The place on a coarse grid, between two distances from `around`, at which nine pixels best fit `look`."""
    height, width = image.shape[:2]
    pixels, best, lowest = image.reshape(-1), around, 1e9
    middle_x, middle_y = round(around.real) + PAD, round(around.imag) + PAD
    for y in range(max(middle_y - most_px, PAD), min(middle_y + most_px + 1, height - PAD), 4):
        for x in range(max(middle_x - most_px, PAD), min(middle_x + most_px + 1, width - PAD), 4):
            away = (x - middle_x) ** 2 + (y - middle_y) ** 2
            if away < least_px**2:
                continue
            price, cost = 1 + 0.5 * away / most_px**2, 20.0
            for way in range(9):
                dx, dy, off = 3 * _AROUND[way, 0], 3 * _AROUND[way, 1], float32(0)
                for k in range(3):
                    colour = float32(pixels[uint64(3 * ((y + dy) * width + x + dx) + k)])
                    off += abs(colour - look[uint64(_CENTRE + dy * _LINE + 3 * dx + k)])
                cost += min(float(off), 100.0) if way else 4.0 * float(off)
                if cost * price > lowest:
                    break
            if cost * price < lowest:
                best, lowest = complex(x - PAD, y - PAD), cost * price
    return best


@inner
def refine(
    image: Array, look: Array, weights: Array, xy: complex, expected: complex, shown: Array
) -> tuple[complex, complex, float]:
    """Fits the look's place, turn and scale by Lucas-Kanade. Where the look is blank, `expected` decides.

    Gives the place, the turn and scale as a factor, and the variance of the place in its least certain direction.
    Fills `shown` with what the image shows there.
    """
    growth, light, variance, strictness = 0j, float32(0), 0.0, float32(1 / _OUTLIER**2)
    beside, below = uint64(3), uint64(_LINE)
    for _ in range(3):
        read(image, xy, shown)
        scale, turn = float32(growth.real), float32(growth.imag)
        # Weighted sums of products. x, y, s and t are the slopes by place, scale and turn, and e is the error.
        xx = xy_ = yy = ss = tt = xs = ys = xt = yt = xe = ye = se = te = ee = errors = total = float32(0)
        for index in range(_LINE, LOOK - _LINE):
            i = uint64(index)
            x = (look[i + beside] - look[i - beside] + shown[i + beside] - shown[i - beside]) * _SLOPE[i]
            y = (look[i + below] - look[i - below] + shown[i + below] - shown[i - below]) * _SLOPE[i]
            s, t = x * _DX[i] + y * _DY[i], y * _DX[i] - x * _DY[i]
            e = look[i] - shown[i] - s * scale - t * turn - light
            w = weights[i] / (float32(1) + e * e * strictness)
            xx, xy_, yy, ss, tt = xx + w * x * x, xy_ + w * x * y, yy + w * y * y, ss + w * s * s, tt + w * t * t
            xs, ys, xt, yt = xs + w * x * s, ys + w * y * s, xt + w * x * t, yt + w * y * t
            xe, ye, se, te, ee = xe + w * x * e, ye + w * y * e, se + w * s * e, te + w * t * e, ee + w * e * e
            errors, total = errors + w * e, total + w
        noise = ee + 1.0
        stiffness = _PLACE_STIFFNESS * noise / (1 + squared(expected - xy) / 4)
        pull = complex(xe, ye) + stiffness * (expected - xy)
        wide, high = xx + stiffness, yy + stiffness
        step = complex(high * pull.real - xy_ * pull.imag, wide * pull.imag - xy_ * pull.real)
        step = clamped(step * (1 / max(float(wide * high - xy_ * xy_), 1e-9)), -1.5 - 1.5j, 1.5 + 1.5j)
        xy += step
        stiffness = _SHAPE_STIFFNESS * noise
        growth += complex(
            (se - xs * step.real - ys * step.imag - stiffness * scale) / (ss + stiffness),
            (te - xt * step.real - yt * step.imag - stiffness * turn) / (tt + stiffness),
        )
        light += errors / total
        variance = float(noise) / (max(float((xx + yy) / 2 - norm(complex((xx - yy) / 2, xy_))), 0.0) + 0.05)
    read(image, xy, shown)
    return xy, 1 + clamped(growth, -0.2 - 0.2j, 0.2 + 0.2j), variance
