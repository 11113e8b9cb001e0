"""Follows one point at a time through a clip, in one direction of time, and notes what each frame shows of it."""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32

from motionshards.models.tracking import looks
from motionshards.models.tracking.background import with_background
from motionshards.models.tracking.compiled import SOURCES, compiled, inner
from motionshards.models.tracking.patches import align
from motionshards.models.tracking.poses import Pose, clamped, moved_to, norm, squared
from motionshards.schema import limits
from motionshards.schema.arrays import Array

# Mismatches with the query's patch.
_PLAIN = 0.15
_TRUSTED = 0.2
_FOUND = 0.38
_AT_HOME = 0.35
_CLEARLY_BETTER = 0.02
_PROOF = 0.5
"""Of the patch's distinctness."""

# Changes of look, as shares of the usual one.
_SEEN = 1.0
_SEEN_AGAIN = 0.9
_SEEK_WIDELY = 0.8

_WIDE_PX = 36
_OWN_THING_PX = 14.0
"""A place that looks like the query counts as a rival if it is farther away than this."""
_WIDE_PRICE = 1.25
_HOME_SURE_PX = 1.0
_HOME_LOST_PX = 20.0
_HOME_LEEWAY_PX = 0.3
_HOME_LEEWAY = 0.3
_SLIP_PX = 0.005
_SLIGHT_PX = 0.7
_SLIP = 0.3
_EARLIER_SHARE = 0.2
_EARLIER_RATE = 0.2
_PACE_RATE = 0.4
_PACE_SPREAD_PX = 3.0
_RINGS = np.outer((4, 9, 16, 26, 42), np.exp(2j * np.pi * np.arange(8) / 8)).ravel()


class Footage(NamedTuple):
    """A clip, for one direction of time."""

    images: Array
    """From `soften`."""
    flow: Array
    """(T-1,H,W) complex64, in the direction of travel."""
    flow_back: Array
    background: Array
    """From `fit_background`, in the direction of travel."""
    way: int
    """1 for onwards, and -1 for backwards."""


SIGHTING = np.dtype(
    [
        ("xy", np.complex128),
        ("home", np.complex128),
        # Whether the point seems to be in view.
        ("seen", bool),
        # Whether the query's patch fits so well that it could be nowhere else nearby.
        ("proven", bool),
        ("mismatch", float32),
        # In grey levels: how far its look and its colour are from the query's.
        ("unlike", float32),
        ("tint", float32),
        # Of its place, by `looks.refine`.
        ("variance", float32),
        ("round_trip_px", float32),
        ("off_flow_px", float32),
        # How unevenly the flow runs around it, and by what share its surroundings have grown.
        ("strain", float32),
        ("growth", float32),
        # Against the background: its step, and how far that is from its last one.
        ("speed_px", float32),
        ("jerk_px", float32),
    ],
    align=True,
)

POINT = np.dtype(
    [
        # Its looks: at the query, when it was last seen, a running mean of those before, and the one that is sought.
        *[(name, float32, (looks.LOOK,)) for name in ("first", "last", "earlier", "sought")],
        # What the new frame shows, and the weights of `first` and of `sought`.
        *[(name, float32, (looks.LOOK,)) for name in ("shown", "first_weights", "weights")],
        # Against the background: its last step, the mean of the last few, and the mean between trusted matches.
        *[(name, np.complex128) for name in ("step", "pace", "drift")],
        ("drift_count", float),
        # How much brighter the frame is than the query's.
        ("gain", float),
        ("usual_change", float),
        # The cost of the best match to the query's look on another thing in its own frame, or 0 until that is needed.
        ("rival", float),
        # How far its home may be from the truth.
        ("slip_px", float),
        ("seen", bool),
        ("trusted", bool),
    ],
    align=True,
)


@compiled
def follow(
    footage: Footage, queries: Array, patches: Array, steps: int, point: Any, sightings: Array, _: int = SOURCES
) -> None:
    """Fills `sightings` (N,T) beyond each query's frame. `point` is a `POINT` to work in, and `steps` is for `align`.

    A point has two places. Its pose follows its look wherever that goes, so it goes along when its object is picked
    up, and may be dragged by what covers it. Its home is its last trusted pose, carried on by the background and its
    own steady drift, which nothing can drag. Whichever shows the query's patch wins.
    """
    images, way = footage.images, footage.way
    size = complex(footage.flow.shape[2], footage.flow.shape[1])
    for n in range(len(queries)):
        patch, track, start = patches[n], sightings[n], int(queries[n, 0])
        query = queries[n, 1] + queries[n, 2] * 1j
        pose = home = Pose(query, 1 + 0j, 1j)
        left_home = start
        _begin(point, images[start], query)
        for t in range(start + way, len(images) if way > 0 else -1, way):
            pair, image, sighting = min(t, t - way), images[t], track[t]
            carried = with_background(pose, footage.background[pair], size)
            flowed = pose.xy + _flow_at(footage.flow[pair], pose.xy)
            round_trip_px = norm(flowed + _flow_at(footage.flow_back[pair], flowed) - pose.xy)
            if t == start + way:
                point.step = point.pace = point.drift = flowed - carried.xy
            # A slight drift is noise, and would add up over a long occlusion.
            drift = point.drift * (squared(point.drift) / (squared(point.drift) + _SLIGHT_PX**2))
            home = with_background(home, footage.background[pair], size)
            home = moved_to(home, home.xy + drift)
            if point.seen:
                coasted, guess = carried.xy + point.step, flowed
            else:
                coasted = guess = carried.xy + _pace_nearby(footage.flow[pair], pose.xy, carried.xy, point.pace)

            followed, seen, came_home = moved_to(carried, guess), False, False
            match, gain, mismatch = followed, point.gain, 1.0
            if point.trusted:
                match, gain, mismatch = align(image, patch, followed, point.gain, steps)
            if mismatch > min(_PLAIN, _PROOF * patch.distinctness):
                if _in_view(guess, size) or point.seen:
                    # Flow that fails its round trip says less than the point's last step does.
                    expected = coasted + (guess - coasted) * (1 / (1 + round_trip_px**2))
                    starts = guess, coasted, carried.xy, pose.xy if point.seen else flowed
                    xy, growth, seen = _pursue(point, image, starts, expected, images[start], query, sighting)
                    followed = Pose(xy, carried.across * growth, carried.down * growth)
                    other = align(image, patch, followed, point.gain, steps)
                    if other[2] < mismatch:
                        match, gain, mismatch = other
                is_apart = norm(home.xy - match.xy) > 1 or not point.seen
                if is_apart and point.slip_px < _HOME_LOST_PX and _in_view(home.xy, size):
                    other = _match_at_home(point, image, patch, home, steps + 1)
                    if other[2] < mismatch - _CLEARLY_BETTER:
                        match, gain, mismatch = other
                        came_home = True

            # A blank patch matches in many places, so after a break it needs proof, or to be where it was left.
            proven = mismatch < min(_FOUND, _PROOF * patch.distinctness)
            found = proven or came_home or (point.seen and mismatch < _FOUND)
            if found:
                pose, point.gain, seen = match, gain, True
            elif seen and _in_view(followed.xy, size):
                pose = followed
            else:
                pose, seen = moved_to(carried, coasted), False
            pose = _bounded(pose, size)

            sighting.xy, sighting.home, sighting.mismatch = pose.xy, home.xy, mismatch
            sighting.seen, sighting.proven = seen and _in_view(pose.xy, size), proven
            sighting.round_trip_px, sighting.off_flow_px = round_trip_px, norm(pose.xy - flowed)
            sighting.strain, sighting.growth = _strain(footage.flow_back[pair], pose.xy)
            point.step = pose.xy - carried.xy
            if came_home:
                _never_left(track, left_home, t, way)
                point.step = point.pace = drift
                looks.read(image, pose.xy, point.earlier)
            sighting.speed_px, sighting.jerk_px = norm(point.step), norm(pose.xy - coasted)
            trusted = found and mismatch < _TRUSTED
            leeway_px = _HOME_LEEWAY_PX + _HOME_LEEWAY * (norm(drift) + norm(carried.xy - track[t - way].xy))
            if trusted and (proven or came_home or norm(pose.xy - home.xy) < leeway_px):
                if left_home == t - way:
                    point.drift_count += 1
                    point.drift += (point.step - point.drift) * (1 / min(point.drift_count, 6.0))
                home, left_home = pose, t
            else:
                point.slip_px += _SLIP_PX + _SLIP * norm(drift)
            if proven:
                point.slip_px = 0.0
            _remember(point, image, sighting, seen)
            point.seen, point.trusted = seen, trusted


@inner
def _begin(point: Any, image: Array, query: complex) -> None:
    looks.read(image, query, point.first)
    looks.copy(point.first, point.last)
    looks.copy(point.first, point.earlier)
    looks.weigh(point.first, point.first, point.first, point.first_weights)
    point.drift_count = point.gain = point.rival = point.slip_px = 0.0
    point.usual_change = 5.0
    point.seen = point.trusted = True


@inner
def _in_view(xy: complex, size: complex) -> bool:
    return -0.5 <= xy.real < size.real - 0.5 and -0.5 <= xy.imag < size.imag - 0.5


@inner
def _bounded(pose: Pose, size: complex) -> Pose:
    most = 8 + 8j
    return Pose(clamped(pose.xy, -size, 2 * size), clamped(pose.across, -most, most), clamped(pose.down, -most, most))


@inner
def _flow_at(flow: Array, xy: complex) -> complex:
    """Bilinear, and bounded so that no model's output can overflow what follows."""
    height, width = flow.shape
    at = clamped(xy, 0j, complex(width - 1, height - 1))
    left, top = int(at.real), int(at.imag)
    right, bottom = min(left + 1, width - 1), min(top + 1, height - 1)
    above = flow[top, left] + (at.real - left) * (flow[top, right] - flow[top, left])
    below = flow[bottom, left] + (at.real - left) * (flow[bottom, right] - flow[bottom, left])
    most = limits.MAX_SIDE * (1 + 1j)
    return clamped(above + (at.imag - top) * (below - above), -most, most)


@inner
def _strain(flow_back: Array, xy: complex) -> tuple[float, float]:
    by_x = (_flow_at(flow_back, xy + 3) - _flow_at(flow_back, xy - 3)) * (1 / 6)
    by_y = (_flow_at(flow_back, xy + 3j) - _flow_at(flow_back, xy - 3j)) * (1 / 6)
    return np.sqrt(squared(by_x) + squared(by_y)), -by_x.real - by_y.imag


@inner
def _pace_nearby(flow: Array, xy: complex, carried: complex, pace: complex) -> complex:
    """A hidden point's step against the background: the mean of those around it that are like its own `pace`."""
    spread_px = _PACE_SPREAD_PX * min(0.1 + norm(pace), 1.0) + 0.15 * norm(pace)
    steps, total = 0.01 * pace, 0.01
    for offset in _RINGS:
        step = xy + _flow_at(flow, xy + offset) - carried
        unlike = (1 + squared(step - pace) / spread_px**2) ** 2 * (1 + 0.5 * squared(pace) / (squared(step) + 1e-3))
        weight = 1 / (unlike * (1 + squared(offset) / 20**2))
        steps += weight * step
        total += weight
    return steps * (1 / total)


@inner
def _pursue(
    point: Any,
    image: Array,
    starts: tuple[complex, complex, complex, complex],
    expected: complex,
    query_image: Array,
    query: complex,
    sighting: Any,
) -> tuple[complex, complex, bool]:
    """Where the point's recent look fits best, how it has turned and grown, and whether it fits well enough.

    `starts` are its likeliest place, where its last step would take it, where the background would, and one more.
    """
    if point.seen:
        looks.read(image, starts[2], point.shown)
    else:
        looks.copy(point.last, point.shown)
    contrast = looks.weigh(point.last, point.earlier, point.shown, point.weights)
    looks.blend(point.last, point.earlier, _EARLIER_SHARE, point.sought)
    usual = 6 + 0.4 * contrast + point.usual_change

    best, lowest = starts[0], 1e9
    for index in range(4):
        if index == 0 or norm(starts[index] - best) >= 3:
            xy, cost = looks.descend(image, point.sought, point.weights, starts[index], expected)
            if cost < lowest:
                best, lowest = xy, cost
    # At a low frame rate a thing can leap farther than the flow sees. A look that has a rival cannot be sought so far.
    looks.read(image, best, point.shown)
    if looks.difference(point.shown, point.last, point.weights) > _SEEK_WIDELY * usual:
        if point.rival == 0:
            xy = looks.scan(query_image, point.first, query, _OWN_THING_PX, _WIDE_PX)
            point.rival = looks.descend(query_image, point.first, point.first_weights, xy, xy)[1]
        xy = looks.scan(image, point.sought, starts[0], 0.0, _WIDE_PX)
        xy, cost = looks.descend(image, point.sought, point.weights, xy, xy)
        if cost < point.rival and cost * _WIDE_PRICE * looks.dearer(xy - starts[0]) < lowest:
            best = xy

    best, growth, sighting.variance = looks.refine(image, point.sought, point.weights, best, starts[0], point.shown)
    change = looks.difference(point.shown, point.last, point.weights)
    seen = change < usual * (_SEEN if point.seen else _SEEN_AGAIN)
    if seen and point.seen:
        point.usual_change += 0.3 * (change - point.usual_change)
    return best, growth, seen


@inner
def _match_at_home(point: Any, image: Array, patch: Any, home: Pose, steps: int) -> tuple[Pose, float, float]:
    """As `align`, at home or a few pixels from it. A match that cannot be believed is a full mismatch."""
    match, gain, mismatch = align(image, patch, home, point.gain, steps)
    proof = _PROOF * patch.distinctness
    if mismatch > _TRUSTED:
        xy = looks.descend(image, point.first, point.first_weights, home.xy, home.xy)[0]
        if norm(xy - match.xy) > 1.5:
            other = align(image, patch, moved_to(home, xy), point.gain, steps)
            if other[2] < min(mismatch, proof):
                match, gain, mismatch = other
    if mismatch > _AT_HOME or (mismatch > proof and point.slip_px > _HOME_SURE_PX):
        mismatch = 1.0
    return match, gain, mismatch


@inner
def _never_left(track: Array, left_home: int, back_home: int, way: int) -> None:
    """A point that is found at home again was covered there all along, wherever it seemed to go."""
    for t in range(left_home + way, back_home, way):
        if norm(track[t].xy - track[t].home) > 3:
            track[t].xy = track[t].home
            track[t].seen = False


@inner
def _remember(point: Any, image: Array, sighting: Any, seen: bool) -> None:
    looks.read(image, sighting.xy, point.shown)
    sighting.tint = looks.tint(point.shown, point.first)
    sighting.unlike = looks.difference(point.shown, point.first, point.first_weights)
    if seen:
        point.pace += _PACE_RATE * (point.step - point.pace)
        looks.copy(point.shown, point.last)
        looks.blend(point.earlier, point.shown, _EARLIER_RATE, point.earlier)
