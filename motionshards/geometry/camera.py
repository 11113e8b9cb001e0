"""The pinhole camera and rigid transforms."""

import functools

import numpy as np

from motionshards.schema.arrays import Array, Size


def resize_points(xy: Array, old: Size, new: Size) -> Array:
    """Pixel coordinates (..., 2) after the image is resized from `old` to `new`."""
    if old == new:
        return xy
    return (xy + 0.5) * np.divide(new, old) - 0.5


def resize_intrinsics(intrinsics: Array, old: Size, new: Size) -> Array:
    """The (3,3) camera matrix after the image is resized from `old` to `new`."""
    sx, sy = np.divide(new, old)
    return np.array([[sx, 0, (sx - 1) / 2], [0, sy, (sy - 1) / 2], [0, 0, 1]]) @ intrinsics


def inside(xy: Array, size: Size) -> Array:
    """Whether each point (..., 2) lies on the image, whose edge is half a pixel beyond the outer centres."""
    return inside_planes(xy[..., 0], xy[..., 1], size)


def inside_planes(x: Array, y: Array, size: Size) -> Array:
    """The same, for coordinates that are held apart."""
    return (x >= -0.5) & (x < size[0] - 0.5) & (y >= -0.5) & (y < size[1] - 0.5)


@functools.lru_cache(4)
def pixel_planes(size: Size) -> tuple[Array, Array]:
    """The x and the y of every pixel, each (H,W) float32 and read-only."""
    x, y = np.meshgrid(np.arange(size[0], dtype=np.float32), np.arange(size[1], dtype=np.float32))
    x.flags.writeable = y.flags.writeable = False
    return x, y


def pixel_grid(size: Size) -> Array:
    """(H,W,2) float32: the x and y of every pixel."""
    return np.stack(pixel_planes((size[0], size[1])), axis=-1)


def project(points: Array, intrinsics: Array) -> Array:
    """Points (..., 3) in camera axes to pixels (..., 2). The result means nothing where z is not positive."""
    scaled = points @ intrinsics.T
    with np.errstate(divide="ignore", invalid="ignore"):
        return scaled[..., :2] / scaled[..., 2:]


def rays_through(xy: Array, intrinsics: Array) -> Array:
    """Pixels (..., 2) to the points (..., 3) in camera axes that they show at a depth of one."""
    inverse = np.linalg.inv(intrinsics)
    return xy @ inverse[:, :2].T + inverse[:, 2]


def lift(xy: Array, depth_m: Array, intrinsics: Array) -> Array:
    """Pixels (..., 2) with their depth along z (...) to points (..., 3) in camera axes."""
    return rays_through(xy, intrinsics) * depth_m[..., None]


def transform(a_to_b: Array, points: Array) -> Array:
    """Points (..., N, 3) in frame a to frame b, by one (4,4) transform or a stack (..., 4, 4)."""
    return points @ np.swapaxes(a_to_b[..., :3, :3], -1, -2) + a_to_b[..., None, :3, 3]


def transform_back(a_to_b: Array, points: Array) -> Array:
    """The inverse of `transform`, for rigid transforms, any of which may be NaN."""
    return (points - a_to_b[..., None, :3, 3]) @ a_to_b[..., :3, :3]


def nearest_rotation(matrices: Array) -> Array:
    """For each (..., 3, 3). It is never a reflection, although one would fit flat points as well."""
    left, _, right = np.linalg.svd(matrices)
    left[..., 2] *= np.linalg.det(left @ right)[..., None]
    return left @ right


def rigid(rotation: Array, translation_m: Array) -> Array:
    """(..., 4, 4) transforms from rotations (..., 3, 3) and translations (..., 3)."""
    pose = np.zeros((*rotation.shape[:-2], 4, 4))
    pose[..., :3, :3], pose[..., :3, 3], pose[..., 3, 3] = rotation, translation_m, 1
    return pose


def is_rigid(poses: Array) -> Array:
    """Whether each (..., 4, 4) is a finite rotation and translation, to the precision of a typed file."""
    poses = np.where(np.isfinite(poses).all(axis=(-2, -1), keepdims=True), poses, 0)
    rotation = poses[..., :3, :3]
    orthonormal = np.abs(rotation @ np.swapaxes(rotation, -1, -2) - np.eye(3)).max(axis=(-2, -1)) < 0.02
    last_row = np.abs(poses[..., 3, :] - (0, 0, 0, 1)).max(axis=-1) < 1e-3
    return orthonormal & last_row & (np.linalg.det(rotation) > 0)
