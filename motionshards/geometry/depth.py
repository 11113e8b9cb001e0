"""Reading a depth image between its pixels, without blending two surfaces.

A plane's inverse depth is linear in the pixel coordinates, so interpolating that is exact at any slant.
"""

import cv2
import numpy as np

from motionshards.schema.arrays import Array, Size

EDGE_STEP = 0.02
"""A step between neighbours is an edge when it exceeds the slope around it by this share of the depth."""


def _inverse(depth_m: Array) -> Array:
    """float32 1/m, and zero where the depth is unknown."""
    with np.errstate(divide="ignore", over="ignore"):
        inverse = np.divide(1, depth_m, dtype=np.float32)
    np.copyto(inverse, 0, where=~((inverse > 0) & (inverse < np.inf)))
    return inverse


def _joined_down(inverse: Array) -> Array:
    """(H-1,W): whether each pixel is on one surface with the one below it."""
    step = np.empty((len(inverse) + 1, inverse.shape[1]), np.float32)
    step[0] = step[-1] = 0
    np.subtract(inverse[1:], inverse[:-1], out=step[1:-1])
    bend = step[1:] - step[:-1]
    limit = np.minimum(inverse[1:], inverse[:-1], out=step[1:-1])
    limit *= EDGE_STEP
    # An edge is a step that stands out from both its neighbours: a hole next door spoils only one of them.
    into, out_of = bend[:-1], bend[1:]
    not_up, not_down = into < limit, out_of < limit
    np.negative(limit, out=limit)
    not_up |= out_of > limit
    not_down |= into > limit
    return not_up & not_down & (limit < 0)


def _smooth_cells(inverse: Array) -> Array:
    """(H,W) uint8: whether the square of four pixels with this top left corner is on one surface."""
    if min(inverse.shape) < 2:
        return np.zeros(inverse.shape, np.uint8)
    down, across = _joined_down(inverse), cv2.transpose(_joined_down(cv2.transpose(inverse)).view(np.uint8))
    cells = np.zeros(inverse.shape, np.uint8)
    cells[:-1, :-1] = down[:, 1:] & down[:, :-1] & across[1:] & across[:-1]
    return cells


class DepthImage:
    """An (H,W) depth image, NaN where unknown, that can be read at any point."""

    def __init__(self, depth_m: Array) -> None:
        self.metres = depth_m.astype(np.float32, copy=False)
        self._inverse = _inverse(self.metres)
        self._smooth = _smooth_cells(self._inverse)

    def at(self, x: Array, y: Array, *, or_nearest: bool = False) -> Array:
        """float32 metres at the points `x`, `y`: two finite float32 arrays of one 2D shape.

        A point between pixels of two surfaces, or beside a hole or the image's edge, has no certain depth. It
        gets NaN, or with `or_nearest` the value of the pixel that it lies on.
        """
        blended = cv2.remap(self._inverse, x, y, cv2.INTER_LINEAR)
        nearest = cv2.remap(self._inverse, x, y, cv2.INTER_NEAREST)
        smooth = cv2.remap(self._smooth, np.floor(x), np.floor(y), cv2.INTER_NEAREST).view(bool)
        gap = np.abs(blended - nearest)
        gap *= 1e5
        unsure = (gap >= nearest) & ~smooth
        np.copyto(blended, nearest if or_nearest else 0, where=unsure)
        np.copyto(blended, np.nan, where=blended == 0)
        return np.divide(1, blended, out=blended)


def fill_holes(values: Array, known: Array) -> Array:
    """(H,W) values in which each unknown pixel copies the nearest known one. For filters, never for labels."""
    if not known.any():
        return np.zeros_like(values)
    _, nearest = cv2.distanceTransformWithLabels(
        (~known).view(np.uint8), cv2.DIST_L1, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return values[known].take(nearest - 1)


def source_pixels(old: Size, new: Size) -> tuple[Array, Array]:
    """The x and y, each (H,W) float32, at which the pixels of a resized image lie in the original."""
    x, y = (((np.arange(n) + 0.5) * o / n - 0.5).astype(np.float32) for o, n in zip(old, new, strict=True))
    return np.tile(x, (len(y), 1)), np.repeat(y[:, None], len(x), axis=1)


def resize_depth(depth_m: Array, size: Size) -> Array:
    """(H,W) or (T,H,W) depth at another size, as float32: the depth at each new pixel's centre."""
    old = depth_m.shape[-1], depth_m.shape[-2]
    if old == tuple(size):
        return depth_m.astype(np.float32, copy=False)
    x, y = source_pixels(old, size)
    resized = np.empty((*depth_m.shape[:-2], *x.shape), np.float32)
    for index in np.ndindex(depth_m.shape[:-2]):
        resized[index] = DepthImage(depth_m[index]).at(x, y, or_nearest=True)
    return resized


def depth_around(depth_m: Array, frame: Array, xy: Array, radius: int) -> Array:
    """(M,S): the square of pixels of (T,H,W) depth around each point (M,2), in its own frame (M,)."""
    steps, (height, width) = np.arange(-radius, radius + 1), depth_m.shape[1:]
    x, y = np.rint(xy).astype(int).T[:, :, None] + steps
    square = depth_m[frame[:, None, None], y.clip(0, height - 1)[:, :, None], x.clip(0, width - 1)[:, None]]
    return square.reshape(len(xy), len(steps) ** 2)
