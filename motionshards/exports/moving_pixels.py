"""Tells the pixels that move from the noise in one frame's scene flow.

With real sensors a still room's scene flow is several millimetres a frame. The error of the poses moves the whole
room as one body, which can be fitted and taken away. What is left is the flow's error, which lies across the line of
sight and grows with distance, and the depth's, which lies along it and grows with the distance squared.
"""

import cv2
import numpy as np

from motionshards.geometry.camera import lift, pixel_grid
from motionshards.schema.arrays import Array

_NOISE_QUANTILE = 0.3
"""Noise is measured this low, so that movers may fill more than half of the picture."""
_ACROSS_LIMIT = 7
_ALONG_LIMIT = 20
"""A pixel moves if it is this many times past the measured noise. Both were chosen on two real RGB-D walks."""
_FIT_POINTS = 1500
_FIT_ROUNDS = 8
_LEAST_NOISE = 1e-7


def _nearest_depth(size: tuple[int, int], xy: Array, depth_m: Array) -> Array:
    """(H,W): the depth of the nearest track. Scene flow is often stored without depth, and noise needs no more."""
    from scipy.spatial import KDTree

    coarse = depth_m[KDTree(xy).query(pixel_grid(size)[2::4, 2::4])[1]].astype(np.float32)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_NEAREST)


def _errors(motion_m: Array, points: Array) -> tuple[Array, Array]:
    """Motions (N,3) of points (N,3), across and along the line of sight, in units that do not grow with distance."""
    distance_m = np.linalg.norm(points, axis=-1)
    along_m = (motion_m * points).sum(axis=-1) / distance_m
    across_m = np.linalg.norm(motion_m - points * (along_m / distance_m)[:, None], axis=-1)
    return across_m / distance_m, np.abs(along_m) / distance_m**2


def _noise(errors: Array) -> float:
    return max(float(np.quantile(errors, _NOISE_QUANTILE)), _LEAST_NOISE)


def _roughness(values: Array, known: Array) -> float:
    """How much the values at the `known` pixels differ from their neighbours', on the scale of `_noise`.

    A still camera's depth comes in steps, so most pixels may show no error at all while the others flicker.
    """
    image = np.full(known.shape, np.nan)
    image[known] = values
    differences = np.abs(image[:, 3:] - image[:, :-3])
    return float(np.nansum(differences)) / len(values) / 3


def _room_motion(motion_m: Array, points: Array) -> Array:
    """The small turn and shift (6,) that fits the stillest points. It starts from none, and so not from a mover's."""
    design = np.concatenate([np.cross(points[:, None], np.eye(3)), np.tile(np.eye(3), (len(points), 1, 1))], axis=2)
    distance_m = np.linalg.norm(points, axis=-1)[:, None, None]
    along = points[:, :, None] * points[:, None, :] / distance_m**2
    twist = np.zeros(6)
    for _ in range(_FIT_ROUNDS):
        across_errors, along_errors = _errors(motion_m - design @ twist, points)
        across_noise, along_noise = _noise(across_errors), _noise(along_errors)
        trust = 1 / (1 + (across_errors / (2 * across_noise)) ** 2 + (along_errors / (6 * along_noise)) ** 2)
        weights = (np.eye(3) - along) / (distance_m * across_noise) + along / (distance_m**2 * 2 * along_noise)
        weights *= trust[:, None, None]
        twist = np.linalg.lstsq((weights @ design).reshape(-1, 6), (weights @ motion_m[..., None]).ravel())[0]
    return twist


def moving_pixels(scene_flow: Array, intrinsics: Array, xy: Array, depth_m: Array, least_m: float) -> Array:
    """(H,W) bool: where `scene_flow` (H,W,3) is longer than `least_m`, and stands out from its own noise.

    `xy` (N,2) and `depth_m` (N,) are the frame's tracks that have depth.
    """
    size = scene_flow.shape[1], scene_flow.shape[0]
    known = np.asarray(np.isfinite(scene_flow).all(axis=-1))
    moving = np.zeros(known.shape, bool)
    if not (known.any() and len(xy)):
        return moving
    points = lift(pixel_grid(size)[known], _nearest_depth(size, xy, depth_m)[known], intrinsics)
    motion_m = scene_flow[known]
    some = np.linspace(0, len(points) - 1, min(_FIT_POINTS, len(points))).astype(int)
    twist = _room_motion(motion_m[some], points[some])
    across, along = _errors(motion_m - np.cross(twist[:3], points) - twist[3:], points)
    distance_m = np.linalg.norm(points, axis=-1)
    across_m = across * distance_m * (across > _ACROSS_LIMIT * _noise(across))
    along_m = along * distance_m**2 * (along > _ALONG_LIMIT * max(_noise(along), _roughness(along, known)))
    moving[known] = np.minimum(np.hypot(across_m, along_m), np.linalg.norm(motion_m, axis=-1)) > least_m
    return cv2.medianBlur(moving.view(np.uint8), 5).view(bool) & moving
