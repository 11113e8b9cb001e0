"""Finds the motion of small objects before a still camera, which DIS's patches and smoothing average away.

Only pixels that changed are asked how they moved, so the background cannot hold an object back. Each pixel near
them then takes that motion or the background's, whichever the images favour.
"""

import cv2
import numpy as np

from motionshards.geometry.camera import pixel_planes
from motionshards.geometry.flow import planes, sample_at, squared_length
from motionshards.schema.arrays import Array

_STILL_PX = 0.25
_CELL = 4
"""The objects' motion is solved once for each square of this side, from the 7×7 squares around it."""
_WINDOW = np.array([1, 2, 3, 3, 3, 2, 1], np.float32) / (15 * _CELL)
_NEAR = 0.04
"""The share of changed pixels around a square from which it is judged again."""
_MOST_POINTS = 5000, 30_000
"""For a small image and a large one. cv2.remap takes fewer than 2**15 a row."""
_STEPS, _HASTE = 4, 1.4
"""Robust weights make each step fall short, so it is lengthened."""
_MOST_CHANGE_PX = 2.5
"""Lucas-Kanade's reach. A longer step has followed something else, such as a change of light."""


def is_mostly_still(flow: Array) -> bool:
    return min(flow.shape[:2]) >= _CELL and bool(np.median(squared_length(flow[::8, ::8])) < _STILL_PX**2)


def refine_small_objects(first: Array, second: Array, flow: Array) -> None:
    """Solves `flow` again, at full size, around what changed between the grey images. Changes it in place."""
    gain = _middle((first[::6, ::6] + 1.0) / (second[::6, ::6] + 1.0))
    first, second = first.astype(np.float32), second * np.float32(gain)
    background = _middle(flow[::8, ::8, 0]), _middle(flow[::8, ::8, 1])
    change = _misfit(first, second, *background)
    unexplained = np.abs(change)
    slopes = _slopes(first)
    noise = _mean(np.abs(slopes[0]) + np.abs(slopes[1]), 3)
    noise *= 0.07
    noise += 1 + 1.5 * max(_middle(unexplained[::5, ::5]), 0.3)
    # Light changes smoothly, and a moving edge sharply.
    changed = _mean(np.minimum(unexplained, np.abs(change - _mean(change, 9))), 3) / noise
    points = np.flatnonzero(changed > 1)
    if not len(points):
        return
    weights = np.minimum(changed.take(points) - 1, 1)
    every = 1 + len(points) // np.clip(first.size // 18, *_MOST_POINTS)
    motion, support = _solve(first, slopes, second, flow, points[::every], every * weights[::every])
    left, top, width, height = cv2.boundingRect((support > _NEAR).view(np.uint8))
    if not width:
        return
    cells = np.s_[max(top - 1, 0) : top + height + 1, max(left - 1, 0) : left + width + 1]
    crop = tuple(slice(_CELL * each.start, _CELL * each.stop) for each in cells)
    height, width = first[crop].shape
    u, v, support = (cv2.resize(each[cells], None, fx=_CELL, fy=_CELL)[:height, :width] for each in (*motion, support))
    before_u, before_v = planes(flow[crop])
    before, moving = (np.abs(_misfit(first, second, x, y, crop)) for x, y in ((before_u, before_v), (u, v)))
    moves, stays = _judge(before, moving, unexplained[crop], noise[crop])
    near = support > _NEAR
    moves &= near & (np.square(u - before_u) + np.square(v - before_v) < _MOST_CHANGE_PX**2)
    for axis, found in enumerate((u, v)):
        np.copyto(flow[crop][..., axis], found, where=moves)
        np.copyto(flow[crop][..., axis], background[axis], where=stays & near)


def _middle(values: Array) -> float:
    return float(np.sort(values, axis=None)[values.size // 2])


def _mean(image: Array, side: int) -> Array:
    return cv2.blur(image, (side, side))


def _slopes(image: Array) -> list[Array]:
    return [cv2.Sobel(image, -1, *along, ksize=1, scale=0.5) for along in ((1, 0), (0, 1))]


def _misfit(first: Array, second: Array, u: Array | float, v: Array | float, crop: tuple[slice, ...] = ()) -> Array:
    x, y = pixel_planes(first.shape[::-1])
    return sample_at(second, x[crop] + u, y[crop] + v) - first[crop]


def _solve(
    first: Array, slopes: list[Array], second: Array, flow: Array, points: Array, weights: Array
) -> tuple[tuple[Array, Array], Array]:
    """Robust Lucas-Kanade on weighted `points`, which are flat indices. Gives each cell's motion and weight."""
    rows, columns = (-(-side // _CELL) for side in first.shape)
    y, x = np.divmod(points, first.shape[1])
    cell = y // _CELL * columns + x // _CELL

    def around(values: Array) -> Array:
        sums = np.bincount(cell, values.ravel(), rows * columns).astype(np.float32).reshape(rows, columns)
        return cv2.sepFilter2D(sums, -1, _WINDOW, _WINDOW)

    support = around(weights)
    u, v = (around(weights * part) / (support + 1e-4) for part in flow[y, x].T)
    x, y = x[None].astype(np.float32), y[None].astype(np.float32)
    on_cells = (x + 0.5) / _CELL - 0.5, (y + 0.5) / _CELL - 0.5
    grey, our_x, our_y = (image.take(points) for image in (first, *slopes))
    their_x, their_y = _slopes(second)
    damping = 0.03 * (support + 0.01)
    for _ in range(_STEPS):
        point_u, point_v = sample_at(u, *on_cells), sample_at(v, *on_cells)
        to = x + point_u, y + point_v
        along_x, along_y = (our_x + sample_at(their_x, *to)) / 2, (our_y + sample_at(their_y, *to)) / 2
        error = sample_at(second, *to) - grey
        trust = weights / (36 + 0.5 * (along_x * along_x + along_y * along_y) + error * error)
        wanted, by_x, by_y = along_x * point_u + along_y * point_v - _HASTE * error, trust * along_x, trust * along_y
        xx, xy, yy = around(by_x * along_x) + damping, around(by_x * along_y), around(by_y * along_y) + damping
        pull_x, pull_y = around(by_x * wanted) + damping * u, around(by_y * wanted) + damping * v
        determinant = xx * yy - xy * xy
        u, v = (yy * pull_x - xy * pull_y) / determinant, (xx * pull_y - xy * pull_x) / determinant
    return (u, v), support


def _judge(before: Array, moving: Array, still: Array, noise: Array) -> tuple[Array, Array]:
    """From each pixel's misfit under the three flows: where it moves with the object, and where it is still.

    Where the images do not tell, or the flow before fitted clearly better, it is neither.
    """
    lead = _mean((still - moving) / (still + moving + noise), 3)
    lead += 2 * _mean(lead, 7)
    allowed = (_mean(before, 5) + 0.3) / 0.85
    moves = (lead > 0) & (_mean(moving, 5) < allowed)
    # Stillness takes a clear lead and a close fit, or a blank, changing or very fast object would get holes.
    stays = (lead < -0.5) & (_mean(still, 5) < allowed) & (_mean(still, 3) < 2 * noise)
    return moves, stays
