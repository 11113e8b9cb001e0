"""The motion of a whole thing across the picture, from its masks' outlines and the flow within them."""

import dataclasses

import cv2
import numpy as np

from motionshards.geometry.flow import sample
from motionshards.geometry.masks import pixels_at
from motionshards.models.tracking.points import Footage
from motionshards.models.tracking.poses import as_pairs
from motionshards.schema import limits
from motionshards.schema.arrays import Array

_POINTS = 48
_ROUNDS = 2
_COVERED_WEIGHT = 0.15
"""Of a stretch of outline that borders on the agent or the picture's edge, and so may not be the thing's own."""
_FLOW_WEIGHT = 2.0
_STIFFNESS = np.array([0.01, 0.1, 0.3])
"""Against a change of place, of turn and scale, and of shear, from one frame to the next."""
_OUTLIER = 0.25
"""Of the thing's radius."""
_UPRIGHT = 0.02
"""The share of its turn and shear that a thing loses in a frame, unless its outline or its flow holds them."""
_MOST_SHEAR = 0.35


@dataclasses.dataclass(frozen=True)
class _Shape:
    """A thing's mask in one frame. Places are complex."""

    outline: Array
    weights: Array
    within: Array
    centre: complex
    area: int


def _shape(ids: Array, id: int, is_agent: Array) -> _Shape | None:
    mask = cv2.compare(ids, id, cv2.CMP_EQ)
    left, top, width, height = cv2.boundingRect(mask)
    if not width:
        return None
    mask = mask[top : top + height, left : left + width]
    pixels = cv2.findNonZero(mask) + np.array([left, top])
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE, offset=(left, top))[0]
    outline, within = _some(np.concatenate(contours)), _some(pixels)
    around = outline[:, None] + np.array([0, 3, -3, 3j, -3j])
    weights = np.where(_is_covered(ids, is_agent, around).any(axis=1), _COVERED_WEIGHT, 1)
    x, y = pixels.reshape(-1, 2).mean(axis=0)
    return _Shape(outline, weights / len(outline), within, complex(x, y), len(pixels))


def _some(pixels: Array) -> Array:
    chosen = pixels.reshape(-1, 2)[np.arange(_POINTS) * len(pixels) // _POINTS]
    return chosen[:, 0] + 1j * chosen[:, 1]


def _is_covered(ids: Array, is_agent: Array, xy: Array) -> Array:
    height, width = ids.shape
    x, y = np.rint(xy.real).astype(int), np.rint(xy.imag).astype(int)
    off_image = (x < 0) | (x >= width) | (y < 0) | (y >= height)
    return off_image | is_agent[ids[y % height, x % width]]


def _terms(on_thing: Array) -> Array:
    """(M,3). A map is three complex numbers, whose product with these terms gives places in the picture."""
    return np.column_stack([np.ones(len(on_thing)), on_thing, on_thing.conj()])


def _matrix(map: Array) -> Array:
    right, down = map[1] + map[2], 1j * (map[1] - map[2])
    return np.array([[right.real, down.real, map[0].real], [right.imag, down.imag, map[0].imag], [0, 0, 1]])


def follow_outline(ids: Array, id: int, is_agent: Array, onwards: Footage, backwards: Footage) -> tuple[Array, float]:
    """(T,3,3) affine maps from places on the thing to each frame's pixels, and its radius. It must show in a frame.

    Every frame is fitted to the one that shows the thing best, so errors do not add up.
    """
    shapes = {t: shape for t, frame in enumerate(ids) if (shape := _shape(frame, id, is_agent))}
    usual_area = np.quantile([shape.area for shape in shapes.values()], 0.75)
    clearness = {t: each.weights.sum() - abs(np.log(each.area / usual_area)) for t, each in shapes.items()}
    best = max(clearness, key=clearness.__getitem__)
    radius_px = float(np.sqrt(shapes[best].area / np.pi))
    model = dataclasses.replace(shapes[best], outline=(shapes[best].outline - shapes[best].centre) / radius_px)

    maps = np.tile(np.array([model.centre, radius_px, 0]), (len(ids), 1))
    for footage, back in (onwards, backwards), (backwards, onwards):
        way, last = footage.way, best
        for t in range(best + way, len(ids) if way > 0 else -1, way):
            maps[t] = maps[last]
            if t not in shapes:
                continue
            before = shapes[last]
            landed, trust = _flowed(footage, back, min(t, t - way), before.within)
            trust *= (pixels_at(ids, np.array(t), as_pairs(landed)) == id) * (last == t - way)
            x, y, _ = np.linalg.inv(_matrix(maps[last])) @ [before.within.real, before.within.imag, np.ones(_POINTS)]
            flow = _terms(x + 1j * y), landed, _FLOW_WEIGHT * trust * trust.mean() / _POINTS
            leap = shapes[t].centre - before.centre
            maps[t], last = _fitted(model, shapes[t], maps[last], leap, flow, ids[t], is_agent), t
    return np.stack([_matrix(map) for map in maps]), radius_px


def _flowed(footage: Footage, back: Footage, pair: int, xy: Array) -> tuple[Array, Array]:
    """Where the flow takes places, and from 0 to 1, how well its round trip closes."""
    places = [xy]
    for flow in footage.flow[pair], back.flow[pair]:
        steps = sample(flow[..., None].view(np.float32), as_pairs(places[-1])).clip(-limits.MAX_SIDE, limits.MAX_SIDE)
        places.append(places[-1] + steps[:, 0] + 1j * steps[:, 1])
    return places[1], 1 / (1 + np.abs(places[2] - xy) ** 2 / 0.5**2)


def _fitted(
    model: _Shape, shape: _Shape, last: Array, leap: complex, flow: tuple[Array, ...], ids: Array, is_agent: Array
) -> Array:
    """The map near `last` that lays the model's outline on the shape's, by iterated closest points."""
    terms, (flow_terms, landed, flow_weights) = _terms(model.outline), flow
    outlier_px = _OUTLIER * abs(last[1]) + 1

    def pairs(map: Array) -> tuple[Array, Array, Array]:
        """The terms, targets and weights of all that the map should satisfy."""
        placed = terms @ map
        apart = np.abs(placed[:, None] - shape.outline)
        nearest, nearest_placed = apart.argmin(axis=1), apart.argmin(axis=0)
        shows = np.where(_is_covered(ids, is_agent, placed), _COVERED_WEIGHT, 1)
        # Cover cannot explain a stretch that lies outside the model.
        beyond = np.abs(shape.outline - map[0]) > np.abs(placed[nearest_placed] - map[0])
        return (
            np.concatenate([terms, terms[nearest_placed], flow_terms]),
            np.concatenate([shape.outline[nearest], shape.outline, landed]),
            np.concatenate([model.weights * shows, np.where(beyond, 1 / _POINTS, shape.weights), flow_weights]),
        )

    def misfit(map: Array) -> float:
        rows, targets, weights = pairs(map)
        return float(weights @ np.log1p(np.abs(rows @ map - targets) ** 2 / outlier_px**2) / weights.sum())

    flow_step = flow_weights @ (landed - flow_terms @ last) / (flow_weights.sum() + 1e-9)
    steps = [flow_step]
    for step in 0, leap, shape.centre - last[0]:
        if all(abs(step - other) > outlier_px for other in steps):
            steps.append(step)
    starts = [last + np.array([step, 0, 0]) for step in steps]
    map = expected = min(starts, key=misfit) if len(starts) > 1 else starts[0]
    # Nothing else takes out the turn and shear that a round thing gathers while it is partly covered.
    expected = expected + _UPRIGHT * np.array([0, abs(last[1]) - last[1], -last[2]])
    for _ in range(_ROUNDS):
        rows, targets, weights = pairs(map)
        weighted = rows.conj().T * (weights / (1 + np.abs(rows @ map - targets) ** 2 / outlier_px**2))
        map = np.linalg.solve(weighted @ rows + np.diag(_STIFFNESS), weighted @ targets + _STIFFNESS * expected)
    return _large_enough(map, shape.area)


def _large_enough(map: Array, area: int) -> Array:
    """Cover hides a part of a thing and does not squeeze it, so it is no smaller than what shows of it, nor flat."""
    place, scale, shear = map
    if abs(scale) < 1e-3:
        scale = 1e-3
    shear *= min(1, _MOST_SHEAR * abs(scale) / (abs(shear) + 1e-9))
    growth = max(1, np.sqrt(area / np.pi / (abs(scale) ** 2 - abs(shear) ** 2)))
    return np.array([place, growth * scale, growth * shear])
