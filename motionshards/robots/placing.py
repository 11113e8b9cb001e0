"""The compiled inner loop: under one camera, finds the link and the point on it that best explain each piece.

Vectors are tuples here, since arrays would be allocated. A pose is an array whose first three rows count.
"""

import math

import numba
import numpy as np

from motionshards.schema.arrays import Array

Vector = tuple[float, float, float]

_compiled = numba.njit(cache=True, fastmath=True, error_model="numpy", nogil=True)
_inlined = numba.njit(forceinline=True, fastmath=True, error_model="numpy")
"""Otherwise the process that compiles a function calls another copy than Numba caches, and so rounds differently."""
NEAREST_M = 0.02
_FARTHEST_M = 20.0
_HIDDEN_M = 0.1
"""A link that lies this far behind another one on the same ray is hidden."""
TETHER = 0.25
"""A point is drawn weakly to where it started, as if that were known to this share of its distance."""


@_inlined
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@_inlined
def _add(a: Vector, scale: float, b: Vector) -> Vector:
    return a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]


@_inlined
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@_inlined
def _row(poses: Array, sample: int, row: int) -> Vector:
    return poses[sample, row, 0], poses[sample, row, 1], poses[sample, row, 2]


@_inlined
def _apply(poses: Array, sample: int, point: Vector) -> Vector:
    x = _dot(_row(poses, sample, 0), point) + poses[sample, 0, 3]
    y = _dot(_row(poses, sample, 1), point) + poses[sample, 1, 3]
    z = _dot(_row(poses, sample, 2), point) + poses[sample, 2, 3]
    return x, y, z


@_inlined
def _turn_back(poses: Array, sample: int, vector: Vector) -> Vector:
    turned = _add((0.0, 0.0, 0.0), vector[0], _row(poses, sample, 0))
    turned = _add(turned, vector[1], _row(poses, sample, 1))
    return _add(turned, vector[2], _row(poses, sample, 2))


@_inlined
def _ray(to_cam: Array, sight: Vector) -> tuple[Vector, Vector]:
    """The camera's centre and a direction of its own, in the link's frame at the first sample."""
    return _turn_back(to_cam, 0, (-to_cam[0, 0, 3], -to_cam[0, 1, 3], -to_cam[0, 2, 3])), _turn_back(to_cam, 0, sight)


@_inlined
def _segment(capsules: Array, index: int) -> tuple[Vector, Vector]:
    """A capsule's start, and the way from there to its end."""
    start = capsules[index, 0], capsules[index, 1], capsules[index, 2]
    return start, _add((capsules[index, 3], capsules[index, 4], capsules[index, 5]), -1.0, start)


@_inlined
def _meet(capsules: Array, first: int, last: int, eye: Vector, ray: Vector) -> tuple[float, float]:
    """By how far a ray of unit length misses these capsules, and how far along it the nearest one is."""
    best_miss_m, best_range_m = 1e9, 1e9
    for index in range(first, last):
        start, along = _segment(capsules, index)
        offset = _add(start, -1.0, eye)
        offset_across, along_across = _add(offset, -_dot(offset, ray), ray), _add(along, -_dot(along, ray), ray)
        share = min(1.0, max(0.0, -_dot(offset_across, along_across) / (_dot(along_across, along_across) + 1e-12)))
        gap = _add(offset_across, share, along_across)
        gap_squared, radius_m = _dot(gap, gap), capsules[index, 6]
        miss_m = max(0.0, math.sqrt(gap_squared) - radius_m)
        range_m = _dot(_add(offset, share, along), ray) - math.sqrt(max(0.0, radius_m**2 - gap_squared))
        if range_m > NEAREST_M and (miss_m < best_miss_m or (miss_m == best_miss_m and range_m < best_range_m)):
            best_miss_m, best_range_m = miss_m, range_m
    return best_miss_m, best_range_m


@_inlined
def _surface(capsules: Array, first: int, last: int, point: Vector) -> tuple[float, Vector]:
    """How far a point lies outside these capsules, and the direction in which that grows. Zero without any."""
    best_m, normal = 0.0, (0.0, 0.0, 0.0)
    for index in range(first, last):
        start, along = _segment(capsules, index)
        offset = _add(point, -1.0, start)
        away = _add(offset, -min(1.0, max(0.0, _dot(offset, along) / (_dot(along, along) + 1e-12))), along)
        length_m = math.sqrt(_dot(away, away)) + 1e-9
        if index == first or length_m - capsules[index, 6] < best_m:
            best_m, normal = length_m - capsules[index, 6], _add((0.0, 0.0, 0.0), 1 / length_m, away)
    return best_m, normal


@_inlined
def _triangulate(to_cam: Array, rays: Array, count: int, eye: Vector, ray: Vector) -> float:
    """How far along the first sample's ray the other samples put a point."""
    numerator, denominator = 0.0, 1e-12
    for sample in range(1, count):
        seen = rays[sample, 0], rays[sample, 1], 1.0
        origin = _apply(to_cam, sample, eye)
        direction = _add(_apply(to_cam, sample, _add(eye, 1.0, ray)), -1.0, origin)
        baseline, parallax = _cross(seen, origin), _cross(seen, direction)
        numerator -= _dot(baseline, parallax)
        denominator += _dot(baseline, baseline)
    return 1 / min(0.5 / NEAREST_M, max(1 / _FARTHEST_M, numerator / denominator))


@_inlined
def _scale(system: Array, factor: float) -> None:
    for row in range(3):
        for column in range(4):
            system[row, column] *= factor


@_inlined
def _accumulate(system: Array, weight: float, slope: Vector, miss: float) -> None:
    for row in range(3):
        for column in range(3):
            system[row, column] += weight * slope[row] * slope[column]
        system[row, 3] += weight * slope[row] * miss


@_inlined
def _solve(system: Array) -> Vector:
    a = system[0, 0], system[1, 0], system[2, 0]
    b = system[0, 1], system[1, 1], system[2, 1]
    c = system[0, 2], system[1, 2], system[2, 2]
    right = system[0, 3], system[1, 3], system[2, 3]
    scale = 1 / _dot(a, _cross(b, c))
    return scale * _dot(right, _cross(b, c)), scale * _dot(right, _cross(c, a)), scale * _dot(right, _cross(a, b))


@_inlined
def _reproject(to_cam: Array, rays: Array, count: int, lens: Array, point: Vector, system: Array) -> float:
    """The mean squared error of a point in pixels. Fills `system` with its normal equations."""
    _scale(system, 0.0)
    squared = 0.0
    for sample in range(count):
        seen = _apply(to_cam, sample, point)
        if seen[2] < NEAREST_M:
            return 1e9
        for axis in range(2):
            place = seen[axis] / seen[2]
            miss_px = lens[axis] * (place - rays[sample, axis])
            slope = _add(_row(to_cam, sample, axis), -place, _row(to_cam, sample, 2))
            _accumulate(system, 1 / count, _add((0.0, 0.0, 0.0), lens[axis] / seen[2], slope), miss_px)
            squared += miss_px**2 / count
    return squared


@_inlined
def _compose(carrier_to_cam: Array, poses: Array, frame: int, link: int, out: Array, sample: int) -> None:
    for row in range(3):
        for column in range(4):
            total = 0.0
            for inner in range(4):
                total += carrier_to_cam[row, inner] * poses[frame, link, inner, column]
            out[sample, row, column] = total


@_compiled
def place_pieces(
    poses: Array,
    capsules: Array,
    bounds: Array,
    carrier_to_cam: Array,
    lens: Array,
    frame: Array,
    xy: Array,
    count: Array,
    scale_px: Array,
    tolerance: tuple[float, float, float, float],
    steps: int,
) -> Array:
    """(N,12) for each piece, the values that `fitting.Placed` lists.

    `poses` (T,L,4,4) lead from each link to whatever carries the camera. The capsules of link l are the rows from
    `bounds[l]` to `bounds[l + 1]`. If there are no capsules at all, a point may lie anywhere. `lens` is fx, fy, cx and
    cy. A piece scores above zero if its error is below its `scale_px`. `tolerance` is as `fitting.Tolerance`.
    """
    noise_px, slack_m, weight, reach_m = tolerance
    found = np.zeros((len(count), 12))
    found[:, 0] = -1
    to_cam, rays, system = np.empty((frame.shape[1], 3, 4)), np.empty((frame.shape[1], 2)), np.zeros((3, 4))
    meetings = np.empty((poses.shape[1], 2))
    for piece in range(len(count)):
        if count[piece] == 0:
            continue
        for sample in range(count[piece]):
            for axis in range(2):
                rays[sample, axis] = (xy[piece, sample, axis] - lens[2 + axis]) / lens[axis]
        sight = rays[0, 0], rays[0, 1], 1.0
        sight = _add((0.0, 0.0, 0.0), 1 / math.sqrt(_dot(sight, sight)), sight)
        front_m = 1e9
        for link in range(poses.shape[1]):
            _compose(carrier_to_cam, poses, frame[piece, 0], link, to_cam, 0)
            eye, ray = _ray(to_cam, sight)
            meetings[link, 0], meetings[link, 1] = _meet(capsules, bounds[link], bounds[link + 1], eye, ray)
            if meetings[link, 0] == 0:
                front_m = min(front_m, meetings[link, 1])

        for link in range(poses.shape[1]):
            first, last, range_m = bounds[link], bounds[link + 1], meetings[link, 1]
            if len(capsules) and (meetings[link, 0] > reach_m or range_m > front_m + _HIDDEN_M):
                continue
            for sample in range(count[piece]):
                _compose(carrier_to_cam, poses, frame[piece, sample], link, to_cam, sample)
            eye, ray = _ray(to_cam, sight)
            if not len(capsules):
                range_m = _triangulate(to_cam, rays, count[piece], eye, ray)

            start = point = _add(eye, range_m, ray)
            squared = _reproject(to_cam, rays, count[piece], lens, point, system)
            outside_m, normal = _surface(capsules, first, last, point)
            for _ in range(steps):
                if squared > 9 * (scale_px[piece] ** 2 + noise_px**2):
                    break
                _scale(system, weight / (squared + noise_px**2))
                _accumulate(system, 1 / (slack_m**2 + outside_m**2 / 2), normal, outside_m)
                for axis in range(3):
                    system[axis, axis] += 1 / (TETHER * range_m) ** 2
                    system[axis, 3] += (point[axis] - start[axis]) / (TETHER * range_m) ** 2
                point = _add(point, -1.0, _solve(system))
                squared = _reproject(to_cam, rays, count[piece], lens, point, system)
                outside_m, normal = _surface(capsules, first, last, point)

            score = weight / 2 * math.log((scale_px[piece] ** 2 + noise_px**2) / (squared + noise_px**2))
            score -= math.log1p((outside_m / slack_m) ** 2 / 2)
            behind_m = max(0.0, range_m - front_m)
            score -= behind_m / _HIDDEN_M
            if score > found[piece, 1]:
                found[piece, 0], found[piece, 1] = link, score
                found[piece, 2], found[piece, 3] = math.sqrt(squared), outside_m
                found[piece, 4], found[piece, 5] = range_m * sight[2], behind_m
                for axis in range(3):
                    found[piece, 6 + axis], found[piece, 9 + axis] = point[axis], normal[axis]
    return found
