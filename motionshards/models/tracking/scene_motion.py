"""How a still scene moves in the picture when the camera moves, fitted to flow that also holds moving things.

The model is a plane plus parallax. The plane is the smooth flow that most of the picture follows. Whatever is nearer or
farther than that plane departs from it along the line to one point, the epipole. The fits trust the picture's rim
most, because moving things tend to be in the middle.
"""

import numpy as np

from motionshards.geometry.flow import length, squared_length
from motionshards.schema.arrays import Array, Size

_RIDGE = np.diag(np.array([0, 1e-5, 1e-5, 1e-4, 1e-4, 1e-4], np.float32))
_OUTLIER_PX = (8, 3, 1.2, 0.5, 0.3)
_EPIPOLE_DRAWS = np.random.default_rng(0).random((2, 40))


def centred(xy: Array, size: Size) -> Array:
    """Pixels (..., 2) in units that run from -1 to 1 across the picture."""
    return xy * (2 / np.array(size, np.float32)) - 1


def plane_terms(xy: Array, size: Size) -> Array:
    """(..., 6): the terms of a quadratic, held constant well beyond the image, where it would run away."""
    unit = np.clip(centred(xy, size), -1.5, 1.5)
    return np.concatenate([np.ones_like(unit[..., :1]), unit, unit * unit, unit[..., :1] * unit[..., 1:]], -1)


def weighted_quantile(values: Array, weights: Array, share: float) -> float:
    order = np.argsort(values, axis=None)
    sums = np.cumsum(weights.take(order))
    return float(values.take(order[np.searchsorted(sums, share * sums[-1])]))


def fit_planes(terms: Array, steps: Array, weights: Array) -> Array:
    """(P,6,2): for each of P pairs, the quadratic flow that most of its `steps` (P,N,2) follow, by their `weights`.

    `terms` (N,6) are those of the steps' starts. A quadratic is how a plane moves, or any scene when the camera turns.
    """
    medians = [
        [weighted_quantile(part, each, 0.5) for part in pair.T] for pair, each in zip(steps, weights, strict=True)
    ]
    fitted = np.array(medians, np.float32)[:, None]
    for outlier_px in _OUTLIER_PX:
        robust = weights / np.square(1 + squared_length(steps - fitted) / outlier_px**2) + 1e-20
        weighted = terms.T * (robust / robust.sum(axis=1, keepdims=True))[:, None]
        coefficients = np.linalg.solve(weighted @ terms + _RIDGE, weighted @ steps)
        fitted = terms @ coefficients
    return coefficients


def reversed_planes(nodes: Array, coefficients: Array, size: Size) -> Array:
    """(P,6,2): the quadratic flows that undo those of `coefficients` at `nodes` (N,2)."""
    steps = plane_terms(nodes, size) @ coefficients
    terms = plane_terms(nodes + steps, size)
    averaging = terms.swapaxes(1, 2) / len(nodes)
    return np.linalg.solve(averaging @ terms + _RIDGE, averaging @ -steps)


def fit_epipole(xy: Array, departures: Array, weights: Array) -> Array:
    """(3,), homogeneous: the point towards or away from which most `departures` (N,2) from the plane run.

    `xy` (N,2) is where the plane would take each point, in units of about the picture's size.
    """
    xy, departures = xy.astype(float), departures.astype(float)
    size_px = length(departures)
    tolerance_px = 0.3 + 0.06 * size_px
    weights = weights * size_px**2 / (size_px**2 + 0.5**2) + 1e-12
    (x, y), (u, v) = xy.T, departures.T
    lines = np.column_stack([-v, u, x * v - y * u]) / tolerance_px[:, None]

    def agreement(epipoles: Array) -> tuple[Array, Array]:
        distance = np.square(epipoles[:, :1] - x * epipoles[:, 2:]) + np.square(epipoles[:, 1:2] - y * epipoles[:, 2:])
        return distance / (distance + np.square(epipoles @ lines.T) + 1e-30), distance

    sums = np.cumsum(weights)
    guesses = np.cross(*lines[np.searchsorted(sums, _EPIPOLE_DRAWS * sums[-1])])
    epipole = guesses[np.argmax(agreement(guesses)[0] @ weights)]
    for _ in range(2):
        [agrees], [distance] = agreement(epipole[None])
        robust = weights * agrees**2 / (distance / (distance.mean() + 1e-30) + 0.05)
        epipole = np.linalg.eigh(lines.T * robust @ lines)[1][:, 0]
    return epipole.astype(np.float32)


def parallax(xy: Array, departures: Array, epipole: Array) -> Array:
    """The part of each of `departures` (..., 2) that runs along the line from `xy` to the epipole."""
    along = epipole[:2] - xy * epipole[2]
    share = (departures[..., 0] * along[..., 0] + departures[..., 1] * along[..., 1]) / (squared_length(along) + 1e-12)
    return along * share[..., None]
