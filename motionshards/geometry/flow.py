"""Sampling, resizing and checking optical flow: (H,W,2) float32 pixels, x then y."""

import cv2
import numpy as np

from motionshards.geometry.camera import inside_planes, pixel_planes
from motionshards.schema.arrays import Array, Size

_ROW = 2**14
"""OpenCV's remap takes fewer than 32,767 rows or columns, so long lists of points are folded."""
EVERY_PIXEL = np.s_[:, :]


def sample(image: Array, xy: Array) -> Array:
    """Bilinear values of `image`, (H,W) or (H,W,C), at pixels (..., 2). The border repeats outwards."""
    shape, count = xy.shape[:-1] + image.shape[2:], xy.size // 2
    if count == 0:
        return np.empty(shape, image.dtype)
    points: Array = np.asarray(xy, np.float32).reshape(count, 2)
    if count > _ROW:
        points = np.pad(points, ((0, -count % _ROW), (0, 0)))
    rows = points.reshape(-1, min(count, _ROW), 2)
    values = cv2.remap(image, rows, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return values.reshape(len(points), -1)[:count].reshape(shape)


def warp(image: Array, flow: Array) -> Array:
    """Bilinear values of `image` where `flow` sends each pixel. The border repeats outwards."""
    flags = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    return cv2.remap(image, np.asarray(flow, np.float32), None, flags, borderMode=cv2.BORDER_REPLICATE)


def mismatch(first: Array, second: Array, flow: Array) -> Array:
    """(H,W) uint16: how much two grey images differ along `flow`, summed over 5×5 pixels."""
    return cv2.boxFilter(cv2.absdiff(first, warp(second, flow)), cv2.CV_16U, (5, 5), normalize=False)


def resize_flow(flow: Array, size: Size) -> Array:
    """The flow between the same two frames once they are resized to `size`."""
    height, width = flow.shape[:2]
    if (width, height) == size:
        return flow
    factors = (size[0] / width, size[1] / height, 0, 0)
    if size[0] * size[1] < width * height:
        return cv2.multiply(cv2.resize(flow, size, interpolation=cv2.INTER_AREA), factors)
    return cv2.resize(cv2.multiply(flow, factors), size, interpolation=cv2.INTER_LINEAR)


def squared_length(vectors: Array) -> Array:
    """Of each vector (..., 2)."""
    return np.square(vectors[..., 0]) + np.square(vectors[..., 1])


def length(vectors: Array) -> Array:
    """Of each vector (..., 2)."""
    return np.sqrt(squared_length(vectors))


def planes(flow: Array) -> tuple[Array, Array]:
    """The x and y parts, each (H,W). NumPy and OpenCV are several times as fast on these as on pairs."""
    return flow[..., 0].astype(np.float32, order="C"), flow[..., 1].astype(np.float32, order="C")


def sample_at(image: Array, x: Array, y: Array) -> Array:
    """As `sample`, for points that are held apart: float32 arrays of one 2D shape."""
    return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def flow_at(flow: Array, x: Array, y: Array) -> tuple[Array, Array]:
    """The x and y parts of `flow` at the points `x`, `y`: float32 arrays of one 2D shape."""
    u, v = (sample_at(part, x, y) for part in planes(flow))
    return u, v


def landings(forward: Array, backward: Array, pixels: tuple[slice, slice] = EVERY_PIXEL) -> tuple[Array, Array, Array]:
    """The x and y to which `forward` sends each pixel, and whether that is in view and `backward` leads back.

    The tolerance grows with the motion, as in Sundaram, Brox and Keutzer (2010).
    """
    size, (u, v) = (forward.shape[1], forward.shape[0]), planes(forward[pixels])
    x, y = (start[pixels] + step for start, step in zip(pixel_planes(size), (u, v), strict=True))
    back_u, back_v = flow_at(backward, x, y)
    motion = u * u
    for part in v, back_u, back_v:
        cv2.accumulateSquare(part, motion)
    gap = cv2.accumulateSquare(v + back_v, np.square(u + back_u))
    return x, y, (gap < 0.01 * motion + 0.5) & inside_planes(x, y, size)


def flow_valid(forward: Array, backward: Array) -> Array:
    """(H,W) bool: where `forward` stays in view and `backward` leads back to the start."""
    return landings(forward, backward)[2]
