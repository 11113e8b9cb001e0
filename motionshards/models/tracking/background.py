"""How most of the picture moves from one frame to the next: a quadratic flow, as of a plane or a turning camera."""

import numpy as np

from motionshards.geometry.camera import inside, pixel_grid, resize_points
from motionshards.geometry.flow import sample, squared_length
from motionshards.models.tracking.compiled import inner
from motionshards.models.tracking.poses import Pose, clamped
from motionshards.models.tracking.scene_motion import fit_planes, plane_terms, reversed_planes
from motionshards.schema import limits
from motionshards.schema.arrays import Array

_GRID = (22, 14)
_CROSS = np.array([(2, 0), (0, 2), (-2, 0), (0, -2)], np.float32)
_STILL_PX = 0.1
_PAIRS_A_FIT = 256
"""This bounds the working memory."""


def fit_background(rgb: Array, forward: Array, backward: Array) -> tuple[Array, Array]:
    """(T-1,6) complex, onwards and back: the coefficients that most textured, consistent places follow."""
    size = rgb.shape[2], rgb.shape[1]
    nodes = resize_points(pixel_grid(_GRID), _GRID, size).reshape(-1, 2).astype(np.float32)
    fits = np.empty((2, len(forward), 6, 2))
    for first in range(0, len(forward), _PAIRS_A_FIT):
        block = slice(first, first + _PAIRS_A_FIT)
        steps = np.stack([_step_at(flow, nodes) for flow in forward[block]])
        returns = np.stack([_step_at(flow, nodes + step) for flow, step in zip(backward[block], steps, strict=True)])
        greens = np.stack([sample(image, nodes + _CROSS[:, None])[..., 1] for image in rgb[:-1][block]])
        texture = np.ptp(greens, axis=1) + np.float32(0.2)
        trust = inside(nodes + steps, size) * texture / (texture + 12) / (1 + 4 * squared_length(steps + returns))
        onwards = fit_planes(plane_terms(nodes, size), steps, trust + np.float32(1e-6))
        # Before a still camera, the fit holds only traces of what moves, and they would add up.
        is_still = (trust * (squared_length(steps) < _STILL_PX**2)).sum(axis=1) > 0.5 * trust.sum(axis=1)
        onwards[is_still] = 0
        fits[:, block] = onwards, reversed_planes(nodes, onwards, size)
    there, back = fits.view(np.complex128)[..., 0]
    return there, back


def _step_at(flow: Array, xy: Array) -> Array:
    """Bounded, so that no model's output can overflow what follows."""
    return sample(flow, xy).clip(-limits.MAX_SIDE, limits.MAX_SIDE)


@inner
def with_background(pose: Pose, fit: Array, size: complex) -> Pose:
    """The pose one frame later, if it moves, turns and stretches as the background does."""
    unit = clamped(complex(2 * pose.xy.real / size.real - 1, 2 * pose.xy.imag / size.imag - 1), -1.5 - 1.5j, 1.5 + 1.5j)
    x, y = unit.real, unit.imag
    step = fit[0] + fit[1] * x + fit[2] * y + fit[3] * (x * x) + fit[4] * (y * y) + fit[5] * (x * y)
    by_x = (fit[1] + fit[3] * (2 * x) + fit[5] * y) * (2 / size.real)
    by_y = (fit[2] + fit[4] * (2 * y) + fit[5] * x) * (2 / size.imag)
    across = pose.across + by_x * pose.across.real + by_y * pose.across.imag
    down = pose.down + by_x * pose.down.real + by_y * pose.down.imag
    return Pose(pose.xy + step, across, down)
