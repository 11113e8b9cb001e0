"""Where a point goes when its own flow cannot be trusted: with the background, or with its object."""

import numpy as np

from motionshards.geometry.camera import inside, pixel_grid, resize_points
from motionshards.geometry.flow import sample, squared_length
from motionshards.schema import limits
from motionshards.schema.arrays import Array, Size

_GRID = (22, 14)
_OUTLIER_PX = (6, 2.5, 1, 0.5, 0.25, 0.25)
_RIDGE = np.diag(np.array([0, 1e-5, 1e-5, 1e-4, 1e-4, 1e-4], np.float32))

COMPASS = np.array([(np.cos(turn), np.sin(turn)) for turn in np.arange(8) * np.pi / 4], np.float32)
_RINGS = np.concatenate([COMPASS * radius for radius in (4, 9, 16, 26, 42, 66)])


def step_at(flow: Array, xy: Array) -> Array:
    """The flow at pixels (..., 2), bounded so that no model's output can overflow what follows."""
    return sample(flow, xy).clip(-limits.MAX_SIDE, limits.MAX_SIDE)


def _terms(xy: Array, size: Size) -> Array:
    """(..., 6): the terms of a quadratic, held constant well beyond the image, where it would run away."""
    unit = np.clip(xy * (2 / np.array(size, np.float32)) - 1, -1.5, 1.5)
    return np.concatenate([np.ones_like(unit[..., :1]), unit, unit * unit, unit[..., :1] * unit[..., 1:]], -1)


def fit_background(images: Array, forward: Array, backward: Array) -> Array:
    """(P,6,2): for each of P pairs, the quadratic flow that most textured, consistent places follow.

    A quadratic is how a plane moves, or any scene when the camera only turns. `images` are the
    pairs' first frames.
    """
    size = images.shape[2], images.shape[1]
    nodes = resize_points(pixel_grid(_GRID), _GRID, size).reshape(-1, 2).astype(np.float32)
    steps = np.stack([step_at(there, nodes) for there in forward])
    returns = np.stack([step_at(back, nodes + step) for back, step in zip(backward, steps, strict=True)])
    cross = nodes + 2 * COMPASS[::2, None]
    texture = np.stack([np.ptp(sample(image, cross)[..., 1], axis=0) for image in images]) + np.float32(0.2)
    trust = inside(nodes + steps, size) * texture / (texture + 12) / (1 + 4 * squared_length(steps + returns))

    terms, fitted = _terms(nodes, size), np.median(steps, axis=1, keepdims=True)
    for outlier_px in _OUTLIER_PX:
        weights = (trust + 1e-6) / np.square(1 + squared_length(steps - fitted) / outlier_px**2) + 1e-20
        weighted = terms.T * (weights / weights.sum(axis=1, keepdims=True))[:, None]
        coefficients = np.linalg.solve(weighted @ terms + _RIDGE, weighted @ steps)
        fitted = terms @ coefficients
    return coefficients


def with_background(poses: Array, coefficients: Array, size: Size) -> Array:
    """Poses (..., 3, 2) one frame later, if they move, turn and stretch as the background does."""
    corners = poses.copy()
    corners[..., :2, :] += poses[..., 2:, :]
    steps = _terms(corners, size) @ coefficients
    steps[..., :2, :] -= steps[..., 2:, :]
    return poses + steps


def object_step(
    image: Array, forward: Array, xy: Array, colour: Array, background_step: Array, own_step: Array
) -> Array:
    """(N,2): the mean flow near each point, over places that seem to be on the same moving object.

    Those have its `colour` (N,3), move much as it last did (`own_step`), and do not move with the background.
    """
    nodes = xy[:, None] + _RINGS
    steps = step_at(forward, nodes)
    relative = steps - background_step[:, None]
    spread_px = 2 + 0.15 * np.sqrt(squared_length(own_step))[:, None]
    unlike = (
        (1 + squared_length(_RINGS) / 30**2)
        * (1 + np.square(sample(image, nodes) - colour[:, None]).mean(axis=-1) / 60**2)
        * np.square(1 + squared_length(relative - own_step[:, None]) / np.square(spread_px))
        * np.square(1 + 5**2 / (squared_length(relative) + 1e-3))
    )
    weights = inside(nodes, (image.shape[1], image.shape[0])) / unlike + 1e-14
    return (weights[:, None] @ steps)[:, 0] / weights.sum(axis=1, keepdims=True)
