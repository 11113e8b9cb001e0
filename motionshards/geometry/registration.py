"""Redraws a depth image as another camera would see it."""

import math

import numba
import numpy as np

from motionshards.schema.arrays import Array, Size

EDGE_STEP = 0.08
"""Neighbours whose depths differ by more than this share are on two surfaces, and nothing is drawn between them."""
_SLACK = 1e-3
"""In pixels and in triangles, so that rounding leaves no gap along an edge that two triangles share."""

_Corner = tuple[float, float, float]
"""The x and y of a point in the new image, and its inverse depth there."""


@numba.njit(cache=True, inline="always")
def _draw(inverse: Array, a: _Corner, b: _Corner, c: _Corner) -> None:
    """Draws one triangle wherever it is nearer than what `inverse` holds. A corner that is NaN draws nothing."""
    near, far = max(a[2], b[2], c[2]), min(a[2], b[2], c[2])
    area = (b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1])
    if not abs(area) > 1e-12 or near - far > EDGE_STEP * far:
        return
    left, right = max(0.0, min(a[0], b[0], c[0]) - _SLACK), min(inverse.shape[1] - 1.0, max(a[0], b[0], c[0]) + _SLACK)
    top, low = max(0.0, min(a[1], b[1], c[1]) - _SLACK), min(inverse.shape[0] - 1.0, max(a[1], b[1], c[1]) + _SLACK)
    if left > right or top > low:
        return
    for y in range(math.ceil(top), int(low) + 1):
        for x in range(math.ceil(left), int(right) + 1):
            of_b = ((x - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (y - a[1])) / area
            of_c = ((b[0] - a[0]) * (y - a[1]) - (x - a[0]) * (b[1] - a[1])) / area
            if min(of_b, of_c, 1 - of_b - of_c) >= -_SLACK:
                inverse[y, x] = max(inverse[y, x], a[2] + of_b * (b[2] - a[2]) + of_c * (c[2] - a[2]))


@numba.njit(cache=True, error_model="numpy")
def _draw_surface(inverse: Array, depth_m: Array, rays: Array, to_pixels: Array) -> None:
    rows = np.empty((2, 3, depth_m.shape[1]))
    for v in range(depth_m.shape[0]):
        row, above = rows[v % 2], rows[1 - v % 2]
        for u in range(depth_m.shape[1]):
            z = depth_m[v, u]
            x, y = rays[v, u, 0] * z, rays[v, u, 1] * z
            ahead = to_pixels[2, 0] * x + to_pixels[2, 1] * y + to_pixels[2, 2] * z + to_pixels[2, 3]
            row[2, u] = scale = 1 / ahead if ahead > 0 else np.nan
            row[0, u] = (to_pixels[0, 0] * x + to_pixels[0, 1] * y + to_pixels[0, 2] * z + to_pixels[0, 3]) * scale
            row[1, u] = (to_pixels[1, 0] * x + to_pixels[1, 1] * y + to_pixels[1, 2] * z + to_pixels[1, 3]) * scale
        for u in range(depth_m.shape[1] - 1 if v else 0):
            a, b = (above[0, u], above[1, u], above[2, u]), (above[0, u + 1], above[1, u + 1], above[2, u + 1])
            c, d = (row[0, u], row[1, u], row[2, u]), (row[0, u + 1], row[1, u + 1], row[2, u + 1])
            # When the new image is the smaller, most squares lie between two of its columns or rows.
            if np.ceil(min(a[0], b[0], c[0], d[0]) - _SLACK) > max(a[0], b[0], c[0], d[0]) + _SLACK:
                continue
            if np.ceil(min(a[1], b[1], c[1], d[1]) - _SLACK) > max(a[1], b[1], c[1], d[1]) + _SLACK:
                continue
            _draw(inverse, a, b, c)
            _draw(inverse, d, c, b)


def register_depth(depth_m: Array, rays: Array, depth_to_camera: Array, intrinsics: Array, size: Size) -> Array:
    """(H,W) float32 metres along the z of a pinhole camera with `intrinsics` and `size`; NaN where unknown.

    `rays` (h,w,2) has the x/z and y/z of each pixel of `depth_m` (h,w), and `depth_to_camera` is (4,4). Neighbouring
    pixels are joined into triangles, so a plane stays exact, a larger image has no holes, and nearer surfaces hide
    farther ones.
    """
    if rays.shape != (*depth_m.shape, 2):
        raise ValueError(f"rays of shape {rays.shape} do not go with depth of shape {depth_m.shape}")
    inverse = np.zeros(size[::-1], np.float32)
    _draw_surface(inverse, depth_m, rays, intrinsics @ depth_to_camera[:3])
    return np.divide(1, inverse, out=np.full_like(inverse, np.nan), where=inverse > 0)
