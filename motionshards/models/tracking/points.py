"""Follows one point at a time through a clip, in one direction of time, and notes what each frame shows of it."""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32

from motionshards.models.tracking import looks
from motionshards.models.tracking.background import with_background
from motionshards.models.tracking.compiled import SOURCES, compiled, inner
from motionshards.models.tracking.patches import Match, align
from motionshards.models.tracking.poses import Pose, clamped, moved_to, norm, squared
from motionshards.schema import limits
from motionshards.schema.arrays import Array

# Mismatches with the query's patch.
_PLAIN = 0.1
_TRUSTED = 0.2
_FOUND = 0.38
_AT_HOME = 0.35
_CLEARLY_BETTER = 0.02
_PROOF = 0.5
"""Of the patch's distinctness."""

# Changes of look, as shares of the usual one.
_SEEN = 0.85
_SEEK_WIDELY = 0.8

_WIDE_PX = 36
_OWN_THING_PX = 14.0
"""A place that looks like the query counts as a rival if it is farther away than this."""
_WIDE_PRICE = 1.25
_HOME_SURE_PX, _HOME_LOST_PX = 1.0, 20.0
"""A home that may have slipped by the first needs proof, and one that may have by the second is not tried."""
_SLIP_PX, _SLIP = 0.005, 0.3
"""In each frame, a home may slip by this distance and this share of its drift."""
_HOME_LEEWAY_PX, _HOME_LEEWAY = 0.3, 0.3
"""Without proof, a home moves only by this distance and this share of its step."""
_SLIGHT_PX = 0.7

_EARLIER_SHARE = 0.3
"""Of the look that is sought. The rest is the last look."""
_EARLIER_RATE, _PACE_RATE = 0.2, 0.4
"""The share of each running mean that a frame replaces."""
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
        ("query", np.complex128),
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


class _Guess(NamedTuple):
    """What is known of a point's next place before the new frame is looked at."""

    last: complex
    carried: Pose
    """Where the background would take it."""
    flowed: complex
    coasted: complex
    """Where its last step would take it or, if it is hidden, the steps of the things around it."""
    likeliest: complex
    round_trip_px: float
    home: Pose
    drift: complex
    """The step that its home took against the background."""


class _Outcome(NamedTuple):
    """What the new frame shows."""

    pose: Pose
    mismatch: float
    seen: bool
    proven: bool
    trusted: bool
    came_home: bool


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
        track, start, query = sightings[n], int(queries[n, 0]), queries[n, 1] + queries[n, 2] * 1j
        pose = home = Pose(query, 1 + 0j, 1j)
        left_home = start
        _begin(point, images[start], query)
        for t in range(start + way, len(images) if way > 0 else -1, way):
            pair = min(t, t - way)
            guess = _predict(point, footage, pair, pose, home, size, t == start + way)
            outcome = _seek(point, patches[n], images[t], images[start], guess, size, steps, track[t])
            pose, home = outcome.pose, guess.home
            _remember(point, images[t], guess, outcome)
            _note(track[t], point, guess, outcome, footage.flow_back[pair], size)
            if outcome.came_home:
                _never_left(track, left_home, t, way)
            if _moves_home(point, guess, outcome, left_home == t - way):
                home, left_home = pose, t


@inner
def _predict(point: Any, footage: Footage, pair: int, pose: Pose, home: Pose, size: complex, is_first: bool) -> _Guess:
    carried = with_background(pose, footage.background[pair], size)
    flowed = pose.xy + _flow_at(footage.flow[pair], pose.xy)
    round_trip_px = norm(flowed + _flow_at(footage.flow_back[pair], flowed) - pose.xy)
    if is_first:
        point.step = point.pace = point.drift = flowed - carried.xy
    # A slight drift is noise, and would add up over a long occlusion.
    drift = point.drift * (squared(point.drift) / (squared(point.drift) + _SLIGHT_PX**2))
    home = with_background(home, footage.background[pair], size)
    if point.seen:
        coasted, likeliest = carried.xy + point.step, flowed
    else:
        coasted = likeliest = carried.xy + _pace_nearby(footage.flow[pair], pose.xy, carried.xy, point.pace)
    return _Guess(pose.xy, carried, flowed, coasted, likeliest, round_trip_px, moved_to(home, home.xy + drift), drift)


@inner
def _seek(
    point: Any, patch: Any, image: Array, query_image: Array, guess: _Guess, size: complex, steps: int, sighting: Any
) -> _Outcome:
    """Tries the query's patch where the flow leads. Unless it plainly fits, tries the recent look, and then home."""
    proof = _PROOF * patch.distinctness
    followed, seen, came_home = moved_to(guess.carried, guess.likeliest), False, False
    match = Match(followed, point.gain, 1.0)
    if point.trusted:
        match = align(image, patch, followed, point.gain, steps)
    if match.mismatch > min(_PLAIN, proof):
        if point.seen or _in_view(guess.likeliest, size):
            followed, seen, sighting.variance = _pursue(point, image, query_image, guess)
            other = align(image, patch, followed, point.gain, steps)
            if other.mismatch < match.mismatch:
                match = other
        is_apart = norm(guess.home.xy - match.pose.xy) > 1 or not point.seen
        if is_apart and point.slip_px < _HOME_LOST_PX and _in_view(guess.home.xy, size):
            other = _match_at_home(point, image, patch, guess.home, steps + 1)
            if other.mismatch < match.mismatch - _CLEARLY_BETTER:
                match, came_home = other, True

    # A blank patch matches in many places, so after a break it needs proof, or to be where it was left.
    proven = match.mismatch < min(_FOUND, proof)
    found = proven or came_home or (point.seen and match.mismatch < _FOUND)
    if found:
        followed, point.gain, seen = match.pose, match.gain, True
    elif not (seen and _in_view(followed.xy, size)):
        followed, seen = moved_to(guess.carried, guess.coasted), False
    return _Outcome(
        _bounded(followed, size), match.mismatch, seen, proven, found and match.mismatch < _TRUSTED, came_home
    )


@inner
def _begin(point: Any, image: Array, query: complex) -> None:
    looks.read(image, query, point.first)
    looks.copy(point.first, point.last)
    looks.copy(point.first, point.earlier)
    looks.weigh(point.first, point.first, point.first, point.first_weights)
    point.drift_count = point.gain = point.rival = point.slip_px = 0.0
    point.query, point.usual_change = query, 5.0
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
def _pursue(point: Any, image: Array, query_image: Array, guess: _Guess) -> tuple[Pose, bool, float]:
    """The pose at which the point's recent look fits best, whether it fits well enough, and its place's variance."""
    if point.seen:
        looks.read(image, guess.carried.xy, point.shown)
    else:
        looks.copy(point.last, point.shown)
    contrast = looks.weigh(point.last, point.earlier, point.shown, point.weights)
    looks.blend(point.last, point.earlier, _EARLIER_SHARE, point.sought)
    usual = 6 + 0.4 * contrast + point.usual_change

    # Flow that fails its round trip says less than the point's last step does.
    expected = guess.coasted + (guess.likeliest - guess.coasted) * (1 / (1 + guess.round_trip_px**2))
    starts = guess.likeliest, guess.coasted, guess.carried.xy, guess.last if point.seen else guess.flowed
    best, lowest = expected, 1e9
    for index in range(4):
        if index == 0 or norm(starts[index] - best) >= 3:
            xy, cost = looks.descend(image, point.sought, point.weights, starts[index], expected)
            if cost < lowest:
                best, lowest = xy, cost
    # At a low frame rate a thing can leap farther than the flow sees. A look that has a rival cannot be sought so far.
    looks.read(image, best, point.shown)
    if looks.difference(point.shown, point.last, point.weights) > _SEEK_WIDELY * usual:
        if point.rival == 0:
            xy = looks.scan(query_image, point.first, point.query, _OWN_THING_PX, _WIDE_PX)
            point.rival = looks.descend(query_image, point.first, point.first_weights, xy, xy)[1]
        xy = looks.scan(image, point.sought, guess.likeliest, 0.0, _WIDE_PX)
        xy, cost = looks.descend(image, point.sought, point.weights, xy, xy)
        if cost < point.rival and cost * _WIDE_PRICE * looks.dearer(xy - guess.likeliest) < lowest:
            best = xy

    best, growth, variance = looks.refine(image, point.sought, point.weights, best, guess.likeliest, point.shown)
    change = looks.difference(point.shown, point.last, point.weights)
    seen = change < _SEEN * usual
    if seen and point.seen:
        point.usual_change += 0.3 * (change - point.usual_change)
    return Pose(best, guess.carried.across * growth, guess.carried.down * growth), seen, variance


@inner
def _match_at_home(point: Any, image: Array, patch: Any, home: Pose, steps: int) -> Match:
    """As `align`, at home or a few pixels from it. A match that cannot be believed is a full mismatch."""
    match, proof = align(image, patch, home, point.gain, steps), _PROOF * patch.distinctness
    if match.mismatch > _TRUSTED:
        xy = looks.descend(image, point.first, point.first_weights, home.xy, home.xy)[0]
        if norm(xy - match.pose.xy) > 1.5:
            other = align(image, patch, moved_to(home, xy), point.gain, steps)
            if other.mismatch < min(match.mismatch, proof):
                match = other
    if match.mismatch > _AT_HOME or (match.mismatch > proof and point.slip_px > _HOME_SURE_PX):
        return Match(home, point.gain, 1.0)
    return match


@inner
def _never_left(track: Array, left_home: int, back_home: int, way: int) -> None:
    """A point that is found at home again was covered there all along, wherever it seemed to go."""
    for t in range(left_home + way, back_home, way):
        if norm(track[t].xy - track[t].home) > 3:
            track[t].xy = track[t].home
            track[t].seen = False


@inner
def _remember(point: Any, image: Array, guess: _Guess, outcome: _Outcome) -> None:
    looks.read(image, outcome.pose.xy, point.shown)
    point.step = outcome.pose.xy - guess.carried.xy
    if outcome.came_home:
        point.step = point.pace = guess.drift
        looks.copy(point.shown, point.earlier)
    if outcome.seen:
        point.pace += _PACE_RATE * (point.step - point.pace)
        looks.copy(point.shown, point.last)
        looks.blend(point.earlier, point.shown, _EARLIER_RATE, point.earlier)
    point.seen, point.trusted = outcome.seen, outcome.trusted


@inner
def _note(sighting: Any, point: Any, guess: _Guess, outcome: _Outcome, flow_back: Array, size: complex) -> None:
    xy = outcome.pose.xy
    sighting.xy, sighting.home, sighting.mismatch = xy, guess.home.xy, outcome.mismatch
    sighting.seen, sighting.proven = outcome.seen and _in_view(xy, size), outcome.proven
    sighting.tint = looks.tint(point.shown, point.first)
    sighting.unlike = looks.difference(point.shown, point.first, point.first_weights)
    sighting.round_trip_px, sighting.off_flow_px = guess.round_trip_px, norm(xy - guess.flowed)
    sighting.speed_px, sighting.jerk_px = norm(point.step), norm(xy - guess.coasted)
    sighting.strain, sighting.growth = _strain(flow_back, xy)


@inner
def _moves_home(point: Any, guess: _Guess, outcome: _Outcome, was_home: bool) -> bool:
    """Whether the new pose is sure enough to become the point's home. Also keeps that home's drift and slip."""
    leeway_px = _HOME_LEEWAY_PX + _HOME_LEEWAY * (norm(guess.drift) + norm(guess.carried.xy - guess.last))
    is_near = norm(outcome.pose.xy - guess.home.xy) < leeway_px
    moves = outcome.trusted and (outcome.proven or outcome.came_home or is_near)
    if moves and was_home:
        point.drift_count += 1
        point.drift += (point.step - point.drift) * (1 / min(point.drift_count, 6.0))
    if outcome.proven:
        point.slip_px = 0.0
    elif not moves:
        point.slip_px += _SLIP_PX + _SLIP * norm(guess.drift)
    return moves
