"""Points as they are followed in one direction of time, and the step from one frame to the next."""

import dataclasses
from typing import Self

import numpy as np

from motionshards.geometry.camera import inside
from motionshards.geometry.flow import squared_length
from motionshards.models.tracking.motion import COMPASS, object_step, step_at, with_background
from motionshards.models.tracking.patches import Match, Patches, centre_colour, look, shifted
from motionshards.schema.arrays import Array

# Mismatches with the query's patch.
_FOUND = 0.35
_TRUSTED = 0.2
_CLEARLY_BETTER = 0.03
_PROOF = 0.5
"""Of the patch's distinctness."""

# Changes from the recent patch.
_COVERED_STILL = 0.35
_COVERED_MOVING = 0.45
_SEARCH_COST_PER_PX = 0.02

_STILL_PX = 1.2
"""A frame, against the background."""
_DOUBT_TO_RETURN_PX = 3
_DOUBT_TO_HIDE_PX = 4


@dataclasses.dataclass(frozen=True)
class Effort:
    align_steps: int
    search_radii_px: tuple[int, ...]


@dataclasses.dataclass(frozen=True)
class Pair:
    """Two neighbouring frames, in the order in which they are followed."""

    before: Array
    after: Array
    forward: Array
    backward: Array
    background: Array


@dataclasses.dataclass(frozen=True)
class Points:
    """One row for each point. A slice is a view, and `advance` writes in place."""

    patches: Patches
    poses: Array
    homes: Array
    """The last trusted poses, carried on by the background and `drift`. An occluder cannot drag these."""
    drift: Array
    """(N,2): the mean step against the background, between trusted matches."""
    drift_count: Array
    """How many steps have been measured."""
    own_step: Array
    """(N,2): the last step against the background."""
    gain: Array
    recent: Array
    """(N,3,S): the patch's colours, averaged over the last frames in which it was seen."""
    trusted: Array
    """Whether the query's patch matched closely in the last frame."""
    seen: Array
    doubt_px: Array
    """How far the point may have slipped since a match last proved its place."""

    @classmethod
    def start(cls, patches: Patches) -> Self:
        count = len(patches.poses)
        return cls(
            patches=patches,
            poses=patches.poses.copy(),
            homes=patches.poses.copy(),
            drift=np.zeros((count, 2), np.float32),
            drift_count=np.zeros(count, np.float32),
            own_step=np.zeros((count, 2), np.float32),
            gain=np.zeros(count, np.float32),
            recent=patches.colours.copy(),
            trusted=np.ones(count, bool),
            seen=np.ones(count, bool),
            doubt_px=np.zeros(count, np.float32),
        )

    def __getitem__(self, rows: slice) -> "Points":
        return Points(*(values[rows] for values in vars(self).values()))

    def advance(self, pair: Pair, new: slice, effort: Effort) -> tuple[Array, Array]:
        """Moves on to `pair.after`, and gives the positions and visibility there.

        The `new` rows are at their query's frame.
        """
        size = pair.after.shape[1], pair.after.shape[0]
        xy = self.poses[:, 2].copy()
        flow_step = step_at(pair.forward, xy)
        round_trip_px = _length(flow_step + step_at(pair.backward, xy + flow_step))
        carried, homes = with_background(np.stack([self.poses, self.homes]), pair.background, size)
        background_step = carried[:, 2] - xy
        own_flow = flow_step - background_step
        self.drift[new] = self.own_step[new] = own_flow[new]
        speed_px = _length(self.drift)
        # A slight drift is noise, and would add up over a long occlusion.
        drift = self.drift * (speed_px**2 / (speed_px**2 + 0.3**2))[:, None]
        homes, flowed = shifted(homes, drift), shifted(carried, own_flow)
        surprise_px = _length(own_flow - drift)
        still = speed_px < _STILL_PX

        match, at_home = self._match(pair.after, flowed, homes, still, effort)
        proven = match.mismatch < _PROOF * self.patches.distinctness
        # A blank patch matches in many places, so after a break it needs proof, or to be where it was left.
        unbroken = self.seen & (self.trusted | ~at_home)
        found = (match.mismatch < _FOUND) & (unbroken | proven | at_home & (self.doubt_px < _DOUBT_TO_RETURN_PX))

        # Where the query's patch is not found, the point is either covered or has changed its look.
        poses, colours, seen = np.where(found[:, None, None], match.poses, flowed), match.colours, found.copy()
        # Flow pushes a still point along in front of an occluder.
        pushed = self.trusted & (surprise_px > 1) | (round_trip_px > 1.5)
        if (rows := np.flatnonzero(~found & still & self.seen & ~pushed)).size:
            colours[rows] = look(pair.after, flowed[rows])
            seen[rows] = self.patches[rows].change(self.recent[rows], colours[rows])[1] < _COVERED_STILL
        if (rows := np.flatnonzero(~found & ~still)).size:
            colour, own_step = centre_colour(self.recent)[rows], self.own_step[rows]
            step = object_step(pair.before, pair.forward, xy[rows], colour, background_step[rows], own_step)
            poses[rows, 2] = xy[rows] + step
        if (rows := np.flatnonzero(~found & ~still & self.seen)).size:
            poses[rows], colours[rows], seen[rows] = self._pursue(pair.after, rows, flowed[rows], poses[rows], effort)
        poses[:, :2] = np.clip(poses[:, :2], -8, 8)
        poses[:, 2] = np.clip(poses[:, 2], np.negative(size), np.multiply(size, 2))
        in_view = inside(poses[:, 2], size)
        seen &= in_view | found

        # Doubt grows while a point is hidden or its flow is erratic.
        slip_px = (found & ~at_home) * 0.3 * np.maximum(round_trip_px + surprise_px - 0.5, 0)
        self.doubt_px[:] = ~(found & proven) * (self.doubt_px + np.where(seen, slip_px, 0.1 + 0.3 * speed_px))
        self.own_step[:] = np.where((at_home & found & ~self.seen)[:, None], drift, poses[:, 2] - carried[:, 2])
        self.gain[found] = match.gain[found]
        self._remember(poses, homes, colours, seen, trusted=found & (match.mismatch < _TRUSTED))
        best_guess = np.where((still & ~seen)[:, None], homes[:, 2], poses[:, 2])
        return best_guess, seen & in_view & (self.doubt_px < _DOUBT_TO_HIDE_PX)

    def _match(self, image: Array, flowed: Array, homes: Array, still: Array, effort: Effort) -> tuple[Match, Array]:
        """The better match of each query's patch, from the flow or from home, and whether it was from home."""
        match = self.patches.align(image, flowed, self.gain, effort.align_steps)
        apart = (squared_length(homes[:, 2] - flowed[:, 2]) > 1) | ~self.seen
        rows = np.flatnonzero(apart & inside(homes[:, 2], (image.shape[1], image.shape[0])))
        at_home = np.zeros(len(flowed), bool)
        if rows.size:
            other = self.patches[rows].align(image, homes[rows], self.gain[rows], effort.align_steps + 1)
            at_home[rows] = other.mismatch < match.mismatch[rows] - _CLEARLY_BETTER * ~still[rows]
            match.take(rows, other, at_home[rows])
        return match, at_home

    def _pursue(
        self, image: Array, rows: Array, flowed: Array, with_object: Array, effort: Effort
    ) -> tuple[Array, Array, Array]:
        """Poses, colours and visibility of moving points, by their recent look."""
        patches, recent = self.patches[rows], self.recent[rows]
        by_flow, by_object = patches.change(recent, look(image, np.stack([flowed, with_object])))[0]
        # Flow on a thin or plain part is often the background's, so it must fit clearly better to win.
        prefer_object = (_length(with_object[:, 2] - flowed[:, 2]) > 1) & (by_object < by_flow + 0.1)
        start = np.where(prefer_object[:, None, None], with_object, flowed)

        shifts = np.concatenate([np.zeros((1, 2), np.float32), *(COMPASS * r for r in effort.search_radii_px)])
        candidates = shifted(start, shifts[:, None])
        colours = look(image, candidates)
        change, core_change = patches.change(recent, colours)
        best = np.argmin(change + _SEARCH_COST_PER_PX * _length(shifts)[:, None], axis=0), np.arange(len(rows))
        seen = core_change[best] < _COVERED_MOVING
        return np.where(seen[:, None, None], candidates[best], with_object), colours[best], seen

    def _remember(self, poses: Array, homes: Array, colours: Array, seen: Array, trusted: Array) -> None:
        measured = trusted & self.trusted
        self.drift_count[:] += measured
        rate = measured / np.clip(self.drift_count, 1, 6)
        self.drift[:] += rate[:, None] * (self.own_step - self.drift)
        self.homes[:] = np.where(trusted[:, None, None], poses, homes)
        self.recent[:] += (seen * np.float32(0.5))[:, None, None] * (colours - self.recent)
        self.poses[:], self.seen[:], self.trusted[:] = poses, seen, trusted


def _length(vectors: Array) -> Array:
    return np.hypot(vectors[..., 0], vectors[..., 1])
