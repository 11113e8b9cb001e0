"""Where a point goes when its own flow cannot be trusted: with the background, or with its object."""

import numpy as np

from motionshards.geometry.camera import inside, pixel_grid, resize_points
from motionshards.geometry.flow import length, sample, squared_length
from motionshards.models.tracking.scene_motion import fit_planes, plane_terms, reversed_planes
from motionshards.schema import limits
from motionshards.schema.arrays import Array, Size

_GRID = (22, 14)
_COMPASS = np.array([(np.cos(turn), np.sin(turn)) for turn in np.arange(8) * np.pi / 4], np.float32)
_NEAR_RINGS = np.concatenate([_COMPASS * radius for radius in (3, 6, 9)])
_WIDE_RINGS = np.concatenate([_COMPASS * radius for radius in (4, 9, 16, 26, 42, 66)])
_COASTING = 0.01
"""The weight of a hidden point's own pace, against that of the moving places around it."""


def step_at(flow: Array, xy: Array) -> Array:
    """The flow at pixels (..., 2), bounded so that no model's output can overflow what follows."""
    return sample(flow, xy).clip(-limits.MAX_SIDE, limits.MAX_SIDE)


def likelihood_at(likelihood: Array, xy: Array, size: Size) -> Array:
    """One frame's map of moving things, which is smaller than the picture, at the picture's pixels (..., 2)."""
    return sample(likelihood, (xy + 0.5) * np.divide(likelihood.shape[::-1], size, dtype=np.float32) - 0.5)


def fit_background(images: Array, forward: Array, backward: Array) -> tuple[Array, Array]:
    """(P,6,2) each: for P pairs, the quadratic flow that most textured, consistent places follow, and the way back.

    `images` are the pairs' first frames.
    """
    size = images.shape[2], images.shape[1]
    nodes = resize_points(pixel_grid(_GRID), _GRID, size).reshape(-1, 2).astype(np.float32)
    steps = np.stack([step_at(there, nodes) for there in forward])
    returns = np.stack([step_at(back, nodes + step) for back, step in zip(backward, steps, strict=True)])
    cross = nodes + 2 * _COMPASS[::2, None]
    texture = np.stack([np.ptp(sample(image, cross)[..., 1], axis=0) for image in images]) + np.float32(0.2)
    trust = inside(nodes + steps, size) * texture / (texture + 12) / (1 + 4 * squared_length(steps + returns))
    onwards = fit_planes(plane_terms(nodes, size), steps, trust + np.float32(1e-6))
    return onwards, reversed_planes(nodes, onwards, size)


def with_background(poses: Array, coefficients: Array, size: Size) -> Array:
    """Poses (..., 3, 2) one frame later, if they move, turn and stretch as the background does."""
    corners = poses.copy()
    corners[..., :2, :] += poses[..., 2:, :]
    steps = plane_terms(corners, size) @ coefficients
    steps[..., :2, :] -= steps[..., 2:, :]
    return poses + steps


def object_step(forward: Array, likelihood: Array, xy: Array, background_step: Array, pace: Array) -> Array:
    """(N,2): the mean flow near each hidden point, over moving things that go at about its own `pace`.

    The pace is a step against the background.
    """
    size, nodes = (forward.shape[1], forward.shape[0]), xy[:, None] + _WIDE_RINGS
    own_steps = step_at(forward, nodes) - background_step[:, None]
    spread_px = 4 + 0.15 * length(background_step + pace)[:, None]
    unlike = np.square(1 + squared_length(own_steps - pace[:, None]) / np.square(spread_px))
    unlike *= 1 + 0.5 * squared_length(pace)[:, None] / (squared_length(own_steps) + 1e-3)
    unlike *= 1 + squared_length(_WIDE_RINGS) / 20**2
    weights = np.square(likelihood_at(likelihood, nodes, size)) * inside(nodes, size) / unlike
    total = (weights[:, None] @ own_steps)[:, 0] + _COASTING * pace
    return background_step + total / (weights.sum(axis=1, keepdims=True) + _COASTING)


def towards_movers(likelihood: Array, xy: Array, size: Size) -> Array:
    """(N,2), at most 1 long: the way from each point to the moving things right beside it."""
    around = likelihood_at(likelihood, xy[:, None] + _NEAR_RINGS, size)
    way = around @ (_NEAR_RINGS / length(_NEAR_RINGS)[:, None]) / len(_NEAR_RINGS)
    return way / (length(way)[:, None] + 0.05)
