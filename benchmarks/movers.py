"""Pairs of frames from a still camera, in which small objects and a shadow move over a photograph."""

import dataclasses

import cv2
import numpy as np

from benchmarks.scenes import SIZE, photograph, sense
from motionshards.geometry.camera import pixel_grid, resize_points
from motionshards.schema.arrays import Array

_FINE = 3
"""They are drawn this many times as large."""


@dataclasses.dataclass(frozen=True)
class Movers:
    rgb: Array
    """(2,H,W,3) uint8."""
    flow: Array
    """(H,W,2), exact."""
    moving: Array
    """(H,W) bool."""


def _outline(rng: np.random.Generator, size: tuple[int, int]) -> tuple[Array, Array]:
    """A polygon, 12 to 80 pixels long once shrunk, as a mask and its centre."""
    centre, radius = rng.uniform(0.1, 0.9, 2) * size, _FINE * np.exp(rng.uniform(np.log(6), np.log(40)))
    angles = (np.arange(corners := rng.integers(4, 9)) + rng.uniform(0, 0.6, corners)) * 2 * np.pi / corners
    points = (np.cos(angles) + 1j * rng.uniform(0.4, 1) * np.sin(angles)) * radius * np.exp(1j * rng.uniform(0, 7))
    polygon = (np.column_stack([points.real, points.imag]) + centre).astype(np.int32)
    return cv2.fillPoly(np.zeros(size[::-1], np.float32), [polygon], 1), centre


def _step(rng: np.random.Generator, centre: Array) -> Array:
    """(2,3): a shift of 0.4 to 5 pixels once shrunk, and a turn of about a degree."""
    shift = _FINE * np.exp(rng.uniform(np.log(0.4), np.log(5)) + 1j * rng.uniform(0, 7))
    matrix = cv2.getRotationMatrix2D(centre.tolist(), rng.normal(0, 1), 1 + rng.normal(0, 0.005))
    matrix[:, 2] += shift.real, shift.imag
    return matrix


def render_movers(seed: int) -> Movers:
    rng, size = np.random.default_rng(seed), (_FINE * SIZE[0], _FINE * SIZE[1])
    still = cv2.resize(photograph(seed), size).astype(np.float32)
    shadow, centre = _outline(rng, size)
    shadow = 1 - 0.3 * cv2.GaussianBlur(shadow, (0, 0), _FINE * rng.uniform(1, 4))
    lights = shadow, cv2.warpAffine(shadow, _step(rng, centre), size, borderValue=1)
    frames = [still * light[..., None] for light in lights]
    fine_grid = resize_points(pixel_grid(SIZE), SIZE, size)
    flow, moving = np.zeros_like(fine_grid), np.zeros(SIZE[::-1], bool)
    for _ in range(4):
        mask, centre = _outline(rng, size)
        step, texture = _step(rng, centre), cv2.resize(photograph(rng.integers(99)), size).astype(np.float32)
        texture = np.roll(texture, rng.integers(100, 500, 2), (0, 1))
        for t, matrix in enumerate([np.eye(2, 3), step]):
            cover = cv2.warpAffine(mask, matrix, size)[..., None]
            frames[t] += cover * (cv2.warpAffine(texture, matrix, size) - frames[t])
        on = mask[1::_FINE, 1::_FINE] > 0
        flow[on], moving[on] = (fine_grid[on] @ (step - np.eye(2, 3))[:, :2].T + step[:, 2]) / _FINE, True
    # From a third to all of the sensor's noise is left after shrinking a larger video.
    share = rng.uniform(0.3, 1)
    noisy = [sense(frame, SIZE, t, rng, noise=2 * share) for t, frame in enumerate(frames)]
    return Movers(np.stack(noisy), flow, moving)
