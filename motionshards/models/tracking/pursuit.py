"""Follows points on things that bend, turn and blur, by how they have looked in the last few frames.

A look is a window of colours around a point, (N,15,48) float32: 15 rows of 16 RGB pixels. A row is contiguous in the
image too, so comparing one takes a few vector instructions. Images are padded by `PAD` on every side.
"""

from typing import Any

import numpy as np
from numpy import float32, uint64

from motionshards.models.tracking.compiled import compiled
from motionshards.schema.arrays import Array

PAD = 12
_ROWS, _COLUMNS, _MIDDLE = 15, 16, 7
_NEAR = (1 / (1 + np.square(np.mgrid[:_ROWS, :_COLUMNS] - _MIDDLE).sum(axis=0) / 4**2)).astype(np.float32)
_NEIGHBOURS = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)])

# In grey levels.
_NOISE = 2
_SAME_SURFACE = 45
_MOST_DIFFERENT = 60


def blank_looks(count: int) -> Array:
    return np.zeros((count, _ROWS, 3 * _COLUMNS), np.float32)


def centre_colours(looks: Array) -> Array:
    """(N,3): the mean of the 3×3 pixels at each look's point."""
    return looks[:, _MIDDLE - 1 : _MIDDLE + 2, 3 * _MIDDLE - 3 : 3 * _MIDDLE + 6].reshape(-1, 3, 3, 3).mean(axis=(1, 2))


@compiled
def refresh(looks: Array, image: Array, xy: Array, rates: Array) -> None:
    """Moves each of `looks` towards what `image` shows at `xy`, by a share of the way."""
    height, width = image.shape[:2]
    rows = image.reshape(height, 3 * width)
    for n in range(len(xy)):
        if rates[n] == 0:
            continue
        x = min(max(xy[n, 0] + PAD - _MIDDLE, 0), width - _COLUMNS - 1)
        y = min(max(xy[n, 1] + PAD - _MIDDLE, 0), height - _ROWS - 1)
        right, down, rate = float32(x - int(x)), float32(y - int(y)), rates[n]
        for j in range(_ROWS):
            upper, lower, look = rows[int(y) + j, 3 * int(x) :], rows[int(y) + j + 1, 3 * int(x) :], looks[n, j]
            for i in range(3 * _COLUMNS):
                above = float32(upper[i]) + right * (float32(upper[i + 3]) - float32(upper[i]))
                below = float32(lower[i]) + right * (float32(lower[i + 3]) - float32(lower[i]))
                look[i] += rate * (above + down * (below - above) - look[i])


@compiled
def _likelihood_near(likelihood: Array, scale: float, x: float, y: float) -> float:
    row = min(max(int((y + 0.5) * scale), 0), likelihood.shape[0] - 1)
    return likelihood[row, min(max(int((x + 0.5) * scale), 0), likelihood.shape[1] - 1)]


@compiled
def _weigh(look: Array, likelihood: Array, scale: float, xy: Array, is_moving: bool, weights: Array) -> Any:
    """Fills `weights`: high near the point, on its colour, and on things that move if it does. Gives the contrast."""
    total = contrast = float32(0)
    for j in range(_ROWS):
        for i in range(_COLUMNS):
            unlike = float32(0)
            for k in range(3):
                unlike += abs(look[j, 3 * i + k] - look[_MIDDLE, 3 * _MIDDLE + k])
            weight = _NEAR[j, i] / (float32(1) + unlike * unlike * float32(1 / (3 * _SAME_SURFACE) ** 2))
            on_mover = _likelihood_near(likelihood, scale, xy[0] + i - _MIDDLE, xy[1] + j - _MIDDLE)
            weight *= float32(0.1 + on_mover if is_moving else 1)
            for k in range(3):
                weights[j, 3 * i + k] = weight
            total += weight
            contrast += weight * unlike
    share = float32(1 / (3 * total))
    for j in range(_ROWS):
        for i in range(3 * _COLUMNS):
            weights[j, i] *= share
    return contrast * share


@compiled
def _difference(rows: Array, look: Array, weights: Array, x: int, y: int) -> Any:
    """In grey levels: how far `look` is from the image at the whole pixel `x`, `y`."""
    left = 3 * min(max(x + PAD - _MIDDLE, 0), rows.shape[1] // 3 - _COLUMNS)
    top = min(max(y + PAD - _MIDDLE, 0), rows.shape[0] - _ROWS)
    total = float32(0)
    for j in range(_ROWS):
        for i in range(3 * _COLUMNS):
            # Unsigned indices need no test for a negative one, which would stop the loop from being vectorised.
            off = abs(float32(rows[uint64(top + j), uint64(left + i)]) - look[j, i])
            total += weights[j, i] * min(off, float32(_MOST_DIFFERENT))
    return total


@compiled
def pursue(
    image: Array, before: Array, after: Array, looks: Array, chosen: Array, xy: Array, guesses: Array, cling: Array
) -> Array:
    """(M,4): the x and y where `image` best shows each `chosen` look, its difference there, and its contrast.

    The search runs downhill from each of `guesses` (M,G,2), and prefers places near the first. `before` and `after` are
    the maps of moving things in the last frame, where the points were at `xy` (M,2), and in this one. `cling` (M,) is
    how much dearer a place off those things is for each point; it is negative for a still point.
    """
    rows, scale = image.reshape(image.shape[0], 3 * image.shape[1]), before.shape[0] / (image.shape[0] - 2 * PAD)
    found, weights = np.empty((len(chosen), 4), np.float32), np.empty((_ROWS, 3 * _COLUMNS), np.float32)
    for n in range(len(chosen)):
        look, prior = looks[chosen[n]], guesses[n, 0]
        found[n, 3] = _weigh(look, before, scale, xy[n], cling[n] >= 0, weights)
        lowest, least, best_x, best_y = 1e9, 0.0, 0, 0
        for guess in range(guesses.shape[1]):
            x, y = round(guesses[n, guess, 0]), round(guesses[n, guess, 1])
            if guess and abs(x - best_x) + abs(y - best_y) < 3:
                continue
            cost = difference = 1e9
            for stride in (0, 3, 1, 1):
                from_x, from_y = x, y
                for way in range(8 if stride else 1):
                    to_x, to_y = from_x + stride * _NEIGHBOURS[way, 0], from_y + stride * _NEIGHBOURS[way, 1]
                    there = _difference(rows, look, weights, to_x, to_y)
                    if there + _NOISE < cost:
                        away_px = np.sqrt((to_x - prior[0]) ** 2 + (to_y - prior[1]) ** 2)
                        price = (there + _NOISE) * (1 + 0.15 * np.log1p(away_px / 2))
                        on_mover = _likelihood_near(after, scale, float(to_x), float(to_y))
                        price *= 1 + max(cling[n], 0) * max(1 - 2 * on_mover, 0)
                        if price < cost:
                            cost, difference, x, y = price, there, to_x, to_y
                if stride == 1 and x == from_x and y == from_y:
                    break
            if cost < lowest:
                lowest, least, best_x, best_y = cost, difference, x, y
        # A parabola along each axis gives the part of a pixel. Where it is flat, the first guess decides.
        for axis in range(2):
            lower = _difference(rows, look, weights, best_x - 1 + axis, best_y - axis) ** 2
            higher = _difference(rows, look, weights, best_x + 1 - axis, best_y + axis) ** 2
            whole, pull = best_y if axis else best_x, 0.2 * (least**2 + 1)
            shift = (lower - higher) / 2 + pull * min(max(prior[axis] - whole, -1), 1)
            found[n, axis] = whole + min(max(shift / (max(lower + higher - 2 * least**2, 0.0) + pull), -1), 1)
        found[n, 2] = least
    return found
