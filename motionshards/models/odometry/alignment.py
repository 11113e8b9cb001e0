"""Holds a corner to the patch in which it was found, so that its errors do not add up from frame to frame.

This is Lucas-Kanade with an affine warp, on patches whose brightness and contrast are normalised. A warp is a (2,3)
matrix from the patch to the frame, so its last column is the corner's place.
"""

import cv2
import numpy as np

from motionshards.schema.arrays import Array

RADIUS = 5
_SIDE = 2 * RADIUS + 1
_STEPS = 6
_SETTLED_PX = 0.03
_STIFFNESS = np.diag(np.array([0.2, 0.2, 2e-5] * 2, np.float32))
"""How firmly a patch keeps the shape that was predicted for it, where the image does not say otherwise."""
_GRID = np.vstack([np.mgrid[:_SIDE, :_SIDE][::-1].reshape(2, -1) - RADIUS, np.ones(_SIDE**2)]).astype(np.float32)


def upright_warps(xy: Array) -> Array:
    warps = np.tile(np.eye(2, 3, dtype=np.float32), (len(xy), 1, 1))
    warps[:, :, 2] = xy
    return warps


def _read(image: Array, warps: Array) -> Array:
    """The patches (N,S) under the warps, each with a mean of zero and a length of one."""
    patches = np.empty((0, _SIDE**2), np.float32)
    if len(warps):
        patches = cv2.remap(image, warps[:, 0] @ _GRID, warps[:, 1] @ _GRID, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
    patches -= patches.mean(axis=1, keepdims=True)
    return patches / np.sqrt(np.vecdot(patches, patches)[:, None] + np.float32(1e-6))


def cut_patches(image: Array, xy: Array) -> tuple[Array, Array]:
    """The patches (N,S) of a float32 image around points, and the (N,6,S) matrices from a mismatch to a step."""
    patches = _read(image, upright_warps(xy))
    sides = [_read(image, upright_warps(xy + shift)) for shift in ((0.5, 0), (-0.5, 0), (0, 0.5), (0, -0.5))]
    gradients = np.stack([sides[0] - sides[1], sides[2] - sides[3]], axis=1)
    slopes = (gradients[:, :, None] * _GRID).reshape(len(xy), 6, _SIDE**2)
    # Normalising undoes a change of brightness or contrast, so a warp cannot be told by those.
    slopes -= slopes.mean(axis=2, keepdims=True) + (slopes @ patches[..., None]) * patches[:, None]
    return patches, -np.linalg.inv(slopes @ slopes.mT + _STIFFNESS) @ slopes


def align(image: Array, patches: Array, solvers: Array, warps: Array) -> Array:
    """Moves each warp, in place, to where its patch fits. Returns the (N,) correlations there."""
    likeness, rows = np.empty(len(warps)), np.arange(len(warps))
    for _ in range(_STEPS):
        seen = _read(image, warps[rows])
        likeness[rows] = np.vecdot(seen, patches[rows])
        step = np.vecdot(solvers[rows], seen[:, None]).reshape(-1, 2, 3)
        warps[rows] += warps[rows, :, :2] @ step
        rows = rows[np.abs(step[:, :, 2]).max(axis=1) > _SETTLED_PX]
    return likeness
