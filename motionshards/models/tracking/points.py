"""Points as they are followed in one direction of time, and the step from one frame to the next."""

import dataclasses
from typing import Self

import numpy as np

from motionshards.geometry.camera import inside
from motionshards.geometry.flow import length, squared_length
from motionshards.models.tracking import pursuit
from motionshards.models.tracking.frames import Frame, Pair
from motionshards.models.tracking.motion import object_step, step_at, towards_movers, with_background
from motionshards.models.tracking.patches import Match, Patches, shifted
from motionshards.schema.arrays import Array

# Mismatches with the query's patch.
_FOUND_STILL, _FOUND_MOVING = 0.35, 0.3
_TRUSTED = 0.2
_CLEARLY_BETTER = 0.03
_PROOF = 0.5
"""Of the patch's distinctness."""

_STILL_PX = 1.2
"""A frame, against the background."""
_STILL_MOBILITY = 0.25
_SLIP_TO_RETURN_PX = 3
_JUMP_PX = 3.4
_TOO_RISKY = 5.65
"""The sum of the reasons for doubt at which a point is given as invisible."""
_LOOK_RATE = 0.8
"""The share of a point's recent look that each frame replaces."""
HIDDEN_CONFIDENCE = 0.25
"""The share of its confidence that a point keeps while it is covered or out of view."""


@dataclasses.dataclass(frozen=True)
class _Step:
    """What the flow and the background's motion say of each point's next place."""

    carried: Array
    """(N,2): the place that the background would take it to."""
    homes: Array
    drift: Array
    round_trip_px: Array
    surprise_px: Array
    """How far its flow is from its usual motion."""
    still: Array
    """Whether it belongs to the background, as far as is known."""


@dataclasses.dataclass(frozen=True)
class _Sighting:
    """What the pictures say of each point in the new frame."""

    mismatch: Array
    at_home: Array
    found: Array
    """Whether the query's own patch is there."""
    proven: Array
    """Whether that patch fits so well that it could be nowhere else nearby."""
    seen: Array
    on_mover: Array


@dataclasses.dataclass(frozen=True)
class Points:
    """One row for each point. A slice is a view, and the methods write in place."""

    patches: Patches
    poses: Array
    homes: Array
    """The last trusted poses, carried on by the background and `drift`. An occluder cannot drag these."""
    looks: Array
    """The colours around the point, averaged over the last frames in which it was seen."""
    colour: Array
    """(N,3): the colour at its query."""
    trusted: Array
    """Whether the query's patch matched closely in the last frame."""
    own_step: Array
    """(N,2): the last step against the background."""
    drift: Array
    """The mean of those steps between trusted matches."""
    pace: Array
    """The mean of the last few while it was on a moving thing."""
    drift_count: Array
    gain: Array
    hidden_for: Array
    """Frames since the point was last seen."""
    usual_mismatch: Array
    usual_change: Array
    """In grey levels: how much its look has lately changed from frame to frame."""
    mobility: Array
    """From 0 to 1: how surely it belongs to a moving thing."""
    astray: Array
    """From 0 to 1: how far it has lately been off that thing."""
    slip_px: Array
    """How far it may have slipped while hidden or blank, since a match last proved its place."""
    doubt_px: Array
    """The unexplained motion that it has gone through since then."""

    @classmethod
    def start(cls, patches: Patches) -> Self:
        poses, count = patches.poses, len(patches.poses)
        looks, colour, trusted = pursuit.blank_looks(count), np.zeros((count, 3), np.float32), np.ones(count, bool)
        steps, numbers = np.zeros((3, count, 2), np.float32), np.zeros((9, count), np.float32)
        return cls(patches, poses.copy(), poses.copy(), looks, colour, trusted, *steps, *numbers)

    def __getitem__(self, rows: slice) -> "Points":
        return Points(*(values[rows] for values in vars(self).values()))

    def begin(self, pair: Pair) -> None:
        """Readies points whose queries are in `pair.before`."""
        xy = self.poses[:, 2].copy()
        carried = with_background(self.poses, pair.background, pair.before.size)[:, 2]
        self.own_step[:] = self.drift[:] = self.pace[:] = xy + step_at(pair.forward, xy) - carried
        self.mobility[:], self.usual_change[:], self.usual_mismatch[:] = pair.before.on_mover(xy), 5, _FOUND_MOVING
        pursuit.refresh(self.looks, pair.before.padded, xy, np.ones(len(xy), np.float32))
        self.colour[:] = pursuit.centre_colours(self.looks)

    def advance(self, pair: Pair, align_steps: int) -> tuple[Array, Array, Array]:
        """Moves on to `pair.after`, and gives the positions, visibility and confidence there."""
        poses, step = self._predict(pair)
        sighting = self._seek(pair, poses, step, align_steps)
        self._doubt(poses, step, sighting)
        self._remember(pair.after, poses, step, sighting)
        seen, risk = sighting.seen & inside(poses[:, 2], pair.after.size), self._risk(step, sighting)
        return poses[:, 2], seen & (risk < 0), np.where(seen, 1, HIDDEN_CONFIDENCE) / (1 + np.exp(risk / 2))

    def _predict(self, pair: Pair) -> tuple[Array, _Step]:
        """The poses that the flow leads to, and what else is known before the new frame is looked at."""
        xy = self.poses[:, 2]
        flow_step = step_at(pair.forward, xy)
        carried, homes = with_background(np.stack([self.poses, self.homes]), pair.background, pair.after.size)
        own_flow = xy + flow_step - carried[:, 2]
        # A slight drift is noise, and would add up over a long occlusion.
        drift = self.drift * self._drifting()[:, None]
        return shifted(carried, own_flow), _Step(
            carried=carried[:, 2],
            homes=shifted(homes, drift),
            drift=drift,
            round_trip_px=length(flow_step + step_at(pair.backward, xy + flow_step)),
            surprise_px=length(own_flow - drift),
            still=(length(self.drift) < _STILL_PX) & (self.mobility < _STILL_MOBILITY),
        )

    def _drifting(self) -> Array:
        speed = squared_length(self.drift)
        return speed / (speed + 0.3**2)

    def _seek(self, pair: Pair, poses: Array, step: _Step, align_steps: int) -> _Sighting:
        """Moves `poses` to where each point is in the new frame, or to a guess if it is hidden."""
        size, xy, still, was_seen = pair.after.size, self.poses[:, 2], step.still, self.hidden_for == 0
        coasted, change = step.carried + self.own_step, np.zeros(len(xy), np.float32)
        if (rows := np.flatnonzero(~still & ~was_seen)).size:
            background_step = step.carried[rows] - xy[rows]
            with_object = object_step(pair.forward, pair.before.likelihood, xy[rows], background_step, self.pace[rows])
            poses[rows, 2] = coasted[rows] = xy[rows] + with_object
        # Flow on a small or fast thing is often the background's, so a moving point is sought by its recent look.
        self._pursue(pair, ~still, poses, [coasted, xy], self.mobility, change)

        match, at_home = self._match(pair.after, poses, step, align_steps)
        proven = match.mismatch < _PROOF * self.patches.distinctness
        # A blank patch matches in many places, so after a break it needs proof, or to be where it was left.
        believable = was_seen & (self.trusted | ~at_home) | proven | at_home & (self.slip_px < _SLIP_TO_RETURN_PX)
        found = believable & (match.mismatch < np.where(still, _FOUND_STILL, _FOUND_MOVING))
        proven &= found
        poses[found], self.gain[found] = match.poses[found], match.gain[found]

        # Where the query's patch is not found, the point is either covered or has changed its look.
        self._pursue(pair, ~found & still & was_seen, poses, [coasted], np.full_like(change, -1), change)
        # The map loses a thing that comes to look like its background, but a point that keeps its pace is still on it.
        keeps_pace = was_seen & (length(poses[:, 2] - step.carried - self.pace) < 0.4 * length(self.pace) - 0.3)
        on_mover = np.maximum(pair.after.on_mover(poses[:, 2]), 0.9 * self.mobility * keeps_pace)
        seen = found | self._looks_alike(change, match.mismatch, on_mover, step)
        # A point that has left its thing and suddenly keeps pace with the background has slid onto it.
        stopped = length(poses[:, 2] - step.carried) < 0.4 * length(self.pace) - 0.3
        seen &= proven | ~stopped | (self.mobility - on_mover < 0.3)
        # A point that was at rest, and now jumps and has lost its patch, is being pushed along by what covers it.
        jumped = length(poses[:, 2] - step.carried - self.own_step) > _JUMP_PX
        seen &= found | ~(still & jumped & (self.drift_count > 1))
        poses[~seen, 2] = np.where(still[:, None], step.homes[:, 2], coasted)[~seen]
        if (rows := np.flatnonzero(~found & ~still & (on_mover < 0.4))).size:
            pull_px = 5 * (0.4 - on_mover[rows]) * self.mobility[rows]
            poses[rows, 2] += towards_movers(pair.after.likelihood, poses[rows, 2], size) * pull_px[:, None]
        poses[:, :2] = np.clip(poses[:, :2], -8, 8)
        poses[:, 2] = np.clip(poses[:, 2], np.negative(size), np.multiply(size, 2))
        return _Sighting(match.mismatch, at_home, found, proven, seen & (inside(poses[:, 2], size) | found), on_mover)

    def _pursue(
        self, pair: Pair, chosen: Array, poses: Array, guesses: list[Array], cling: Array, change: Array
    ) -> None:
        """Moves the `chosen` poses to where their recent looks fit best. A `change` over 1 is an unusual one."""
        if not (rows := np.flatnonzero(chosen)).size:
            return
        starts = np.stack([guess[rows] for guess in (poses[:, 2], *guesses)], axis=1)
        maps = pair.before.likelihood, pair.after.likelihood
        best = pursuit.pursue(pair.after.padded, *maps, self.looks, rows, self.poses[rows, 2], starts, cling[rows])
        poses[rows, 2], difference, contrast, usual = best[:, :2], best[:, 2], best[:, 3], self.usual_change[rows]
        change[rows] = difference / (6 + 0.4 * contrast + usual)
        self.usual_change[rows] += 0.3 * (change[rows] < 1) * (self.hidden_for[rows] == 0) * (difference - usual)

    def _match(self, frame: Frame, poses: Array, step: _Step, align_steps: int) -> tuple[Match, Array]:
        """The better match of each query's patch, from `poses` or from home, and whether it was from home."""
        match = self.patches.align(frame.image, np.arange(len(poses)), poses, self.gain, align_steps)
        apart = (squared_length(step.homes[:, 2] - poses[:, 2]) > 1) | (self.hidden_for > 0)
        rows = np.flatnonzero(apart & inside(step.homes[:, 2], frame.size))
        at_home = np.zeros(len(poses), bool)
        if rows.size:
            other = self.patches.align(frame.image, rows, step.homes[rows], self.gain[rows], align_steps + 1)
            at_home[rows] = other.mismatch < match.mismatch[rows] - _CLEARLY_BETTER * ~step.still[rows]
            match.take(rows, other, at_home[rows])
        return match, at_home

    def _looks_alike(self, change: Array, mismatch: Array, on_mover: Array, step: _Step) -> Array:
        """Whether each `change` of look is small enough for the point to be in view, given other signs of cover."""
        # A thing that bends loses its likeness to the query slowly, and a covered one at once.
        suspicion = 1 + np.maximum(mismatch - self.usual_mismatch - 0.1, 0)
        suspicion *= 1 + 0.5 * np.maximum(self.mobility - on_mover, 0)
        # Flow pushes a still point along in front of an occluder.
        pushed = self.trusted & (step.surprise_px > 1) | (step.round_trip_px > 1.5)
        suspicion *= 1 + step.still * (0.3 + 1.5 * pushed)
        on_return = ~step.still * (0.75 + 0.08 * np.minimum(self.hidden_for, 8) * on_mover)
        return change * suspicion < np.where(self.hidden_for == 0, 1, on_return)

    def _doubt(self, poses: Array, step: _Step, sighting: _Sighting) -> None:
        """Adds this frame to the reasons for doubt. A proven match clears them."""
        unproven, seen, own_step = ~sighting.proven, sighting.seen, poses[:, 2] - step.carried
        erratic_px = 0.3 * np.maximum(step.round_trip_px + step.surprise_px - 0.5, 0)
        slip_px = np.where(seen, erratic_px * (sighting.found & ~sighting.at_home), 0.1 + 0.3 * length(self.drift))
        self.slip_px[:] = unproven * (self.slip_px + slip_px)

        astray = np.maximum(self.mobility - sighting.on_mover, 0)
        self.astray[:] = unproven * (self.astray + 0.4 * (astray - self.astray))
        swerve_px = np.minimum(length(own_step - step.drift), 6) * (1 - sighting.on_mover) * (1 + step.still)
        doubt_px = (swerve_px + np.minimum(step.round_trip_px, 3)) / 2 + astray * np.minimum(length(own_step), 6)
        doubt_px = np.where(seen, doubt_px * ~(sighting.found & sighting.at_home), ~step.still)
        self.doubt_px[:] = unproven * (self.doubt_px + doubt_px)

    def _risk(self, step: _Step, sighting: _Sighting) -> Array:
        """About the log of the odds that each point is in the wrong place."""
        unlike = np.minimum(sighting.mismatch / (self.patches.distinctness + 0.1), 2)
        tint = np.log1p(np.abs(pursuit.centre_colours(self.looks) - self.colour).mean(axis=1) / 10)
        by_look = 1.6 * unlike + (0.3 + 0.5 * step.still) * tint
        return np.log1p(self.doubt_px) + by_look + 1.5 * self.astray - 0.8 * sighting.on_mover - _TOO_RISKY

    def _remember(self, frame: Frame, poses: Array, step: _Step, sighting: _Sighting) -> None:
        seen, on_mover, trusted = sighting.seen, sighting.on_mover, sighting.found & (sighting.mismatch < _TRUSTED)
        came_home = sighting.at_home & sighting.found & (self.hidden_for > 0)
        self.own_step[:] = np.where(came_home[:, None], step.drift, poses[:, 2] - step.carried)
        self.pace[:] += 0.3 * np.maximum(on_mover, trusted)[:, None] * (self.own_step - self.pace)
        # A point that is off its thing must not learn the look of the background.
        rates = seen * _LOOK_RATE * (1 - np.maximum(self.mobility - on_mover, 0))
        pursuit.refresh(self.looks, frame.padded, poses[:, 2].copy(), rates.astype(np.float32))
        # A still point does not become a moving one just because something passes close by.
        mobility = on_mover * np.where(trusted, self._drifting(), ~step.still)
        rate = np.where(mobility > self.mobility, 0.3, np.where(trusted & sighting.proven, 0.2, 0.01))
        self.mobility[:] += seen * rate * (mobility - self.mobility)

        measured = trusted & self.trusted
        self.drift_count[:] += measured
        self.drift[:] += (measured / np.clip(self.drift_count, 1, 6))[:, None] * (self.own_step - self.drift)
        self.homes[:] = np.where(trusted[:, None, None], poses, step.homes)
        self.usual_mismatch[:] += 0.3 * seen * (sighting.mismatch - self.usual_mismatch)
        self.hidden_for[:] = ~seen * (self.hidden_for + 1)
        self.poses[:], self.trusted[:] = poses, trusted
