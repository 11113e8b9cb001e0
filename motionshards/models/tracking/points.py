"""Points as they are followed in one direction of time, and the step from one frame to the next."""

import dataclasses
from typing import Self

import cv2
import numpy as np

from motionshards.geometry.camera import inside
from motionshards.geometry.flow import length, squared_length
from motionshards.models.tracking import pursuit
from motionshards.models.tracking.motion import likelihood_at, object_step, step_at, towards_movers, with_background
from motionshards.models.tracking.patches import Match, Patches, shifted
from motionshards.schema.arrays import Array, Size

# Mismatches with the query's patch.
_FOUND = 0.35
_TRUSTED = 0.2
_CLEARLY_BETTER = 0.03
_PROOF = 0.5
"""Of the patch's distinctness."""

_STILL_PX = 1.2
"""A frame, against the background."""
_SLIP_TO_RETURN_PX = 3
P = dict(
    mob=0.25,
    ng=3,
    wr=4,
    wc=45,
    wm=0.1,
    tau=60,
    lam=0.15,
    c0=2,
    sub=0.2,
    found=0.3,
    ca=6,
    cb=0.4,
    cu=1.0,
    cm=0.5,
    cs=0.3,
    cp=1,
    back=0.7,
    bg=0.05,
    pull=2,
    up=0.3,
    down=0.03,
    rate=0.6,
    z0=-5.2,
    zo=-0.8,
    zd=1.0,
    zm=1.6,
    zl=1.5,
    zt=0.3,
    zs=0,
    drt=0.5,
    dsur=0.5,
    dl=1.0,
    dh=0.0,
    dst=1.0,
    feat=None,
)


@dataclasses.dataclass(frozen=True)
class Frame:
    image: Array
    padded: Array
    likelihood: Array
    """The frame's map of moving things."""

    @classmethod
    def of(cls, image: Array, likelihood: Array) -> Self:
        return cls(image, cv2.copyMakeBorder(image, *[pursuit.PAD] * 4, cv2.BORDER_REPLICATE), likelihood)

    @property
    def size(self) -> Size:
        return self.image.shape[1], self.image.shape[0]

    def on_mover(self, xy: Array) -> Array:
        return likelihood_at(self.likelihood, xy, self.size)


@dataclasses.dataclass(frozen=True)
class Pair:
    """Two neighbouring frames, in the order in which they are followed."""

    before: Frame
    after: Frame
    forward: Array
    backward: Array
    background: Array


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
    drift: Array
    """(N,2): the mean step against the background, between trusted matches."""
    own_step: Array
    """(N,2): the last step against the background."""
    trusted: Array
    """Whether the query's patch matched closely in the last frame."""
    drift_count: Array
    """How many steps have been measured."""
    gain: Array
    hidden_for: Array
    """Frames since the point was last seen."""
    usual_change: Array
    """In grey levels: how much its look has lately changed from frame to frame."""
    mobility: Array
    """From 0 to 1: how surely it has lately been on a moving thing."""
    astray: Array
    """From 0 to 1: how far it has lately been off that thing."""
    slip_px: Array
    """How far it may have slipped while hidden or blank, since a match last proved its place."""
    doubt_px: Array
    """The unexplained motion that it has gone through since then."""

    @classmethod
    def start(cls, patches: Patches) -> Self:
        count = len(patches.poses)
        steps, numbers = np.zeros((2, count, 2), np.float32), np.zeros((8, count), np.float32)
        poses = patches.poses
        return cls(
            patches,
            poses.copy(),
            poses.copy(),
            pursuit.blank_looks(count),
            np.zeros((count, 3), np.float32),
            *steps,
            np.ones(count, bool),
            *numbers,
        )

    def __getitem__(self, rows: slice) -> "Points":
        return Points(*(values[rows] for values in vars(self).values()))

    def begin(self, pair: Pair) -> None:
        """Readies points whose queries are in `pair.before`."""
        xy = self.poses[:, 2].copy()
        carried = with_background(self.poses, pair.background, pair.before.size)[:, 2]
        self.drift[:] = self.own_step[:] = xy + step_at(pair.forward, xy) - carried
        self.mobility[:], self.usual_change[:] = pair.before.on_mover(xy), 5
        pursuit.refresh(self.looks, pair.before.padded, xy, np.ones(len(xy), np.float32))
        self.colour[:] = pursuit.centre_colours(self.looks)

    def advance(self, pair: Pair, align_steps: int) -> tuple[Array, Array, Array]:
        """Moves on to `pair.after`, and gives the positions, visibility and confidence there."""
        size, xy, was_seen = pair.after.size, self.poses[:, 2].copy(), self.hidden_for == 0
        flow_step = step_at(pair.forward, xy)
        round_trip_px = length(flow_step + step_at(pair.backward, xy + flow_step))
        carried, homes = with_background(np.stack([self.poses, self.homes]), pair.background, size)
        own_flow = xy + flow_step - carried[:, 2]
        speed_px = length(self.drift)
        # A slight drift is noise, and would add up over a long occlusion.
        drift = self.drift * (speed_px**2 / (speed_px**2 + 0.3**2))[:, None]
        homes, poses, coasted = shifted(homes, drift), shifted(carried, own_flow), carried[:, 2] + self.own_step
        surprise_px = length(own_flow - drift)
        still = (speed_px < _STILL_PX) & (self.mobility < P["mob"])

        if (rows := np.flatnonzero(~still & ~was_seen)).size:
            step = object_step(pair.forward, pair.before.likelihood, xy[rows], coasted[rows] - xy[rows])
            poses[rows, 2] = coasted[rows] = xy[rows] + step
        change = np.zeros(len(xy), np.float32)
        self._pursue(pair, ~still, poses, [coasted, xy], P["wm"], change)

        match, at_home = self._match(pair.after, poses, homes, still, align_steps)
        proven = match.mismatch < _PROOF * self.patches.distinctness
        # A blank patch matches in many places, so after a break it needs proof, or to be where it was left.
        unbroken = was_seen & (self.trusted | ~at_home)
        found = (match.mismatch < np.where(still, _FOUND, P["found"])) & (
            unbroken | proven | at_home & (self.slip_px < _SLIP_TO_RETURN_PX)
        )
        proven &= found
        poses[found] = match.poses[found]

        # Where the query's patch is not found, the point is either covered or has changed its look.
        self._pursue(pair, ~found & still & was_seen, poses, [coasted], 5.0, change)
        on_mover = pair.after.on_mover(poses[:, 2])
        astray = np.maximum(self.mobility - on_mover, 0)
        # Flow pushes a still point along in front of an occluder.
        pushed = self.trusted & (surprise_px > 1) | (round_trip_px > 1.5)
        change *= (1 + P["cm"] * astray) * (1 + still * (P["cs"] + P["cp"] * pushed))
        allowed = np.where(was_seen, 1, ~still * (P["back"] + P["bg"] * np.minimum(self.hidden_for, 8) * on_mover))
        seen = found | (change < allowed)
        poses[~seen, 2] = np.where(still[:, None], homes[:, 2], coasted)[~seen]
        if (rows := np.flatnonzero(~found & ~still & (on_mover < 0.4))).size:
            pull_px = P["pull"] * (1 - on_mover[rows] / 0.4) * self.mobility[rows]
            poses[rows, 2] += towards_movers(pair.after.likelihood, poses[rows, 2], size) * pull_px[:, None]
        poses[:, :2] = np.clip(poses[:, :2], -8, 8)
        poses[:, 2] = np.clip(poses[:, 2], np.negative(size), np.multiply(size, 2))
        in_view = inside(poses[:, 2], size)
        seen &= in_view | found

        slip_px = (found & ~at_home) * 0.3 * np.maximum(round_trip_px + surprise_px - 0.5, 0)
        self.slip_px[:] = ~proven * (self.slip_px + np.where(seen, slip_px, 0.1 + 0.3 * speed_px))
        self.own_step[:] = np.where((at_home & found & ~was_seen)[:, None], drift, poses[:, 2] - carried[:, 2])
        self.gain[found] = match.gain[found]
        trusted = found & (match.mismatch < _TRUSTED)
        rate = np.where(on_mover > self.mobility, P["up"], np.where(trusted & proven, 0.2, P["down"]))
        self.mobility[:] += seen * rate * (on_mover - self.mobility)
        self.astray[:] = ~proven * (self.astray + 0.4 * (astray - self.astray))
        pursuit.refresh(self.looks, pair.after.padded, poses[:, 2].copy(), seen * np.float32(P["rate"]))

        unexplained_px = P["dsur"] * np.minimum(length(self.own_step - drift), 6) * (1 - on_mover) * (
            1 + P["dst"] * still
        ) + P["drt"] * np.minimum(round_trip_px, 3)
        unexplained_px += P["dl"] * astray * np.minimum(length(self.own_step), 6)
        self.doubt_px[:] = ~proven * (
            self.doubt_px + np.where(seen, unexplained_px * ~(found & at_home), P["dh"] * ~still)
        )
        self._remember(poses, homes, seen, trusted)
        tint = np.abs(pursuit.centre_colours(self.looks) - self.colour).mean(axis=1)
        rmis = np.minimum(match.mismatch / (self.patches.distinctness + 0.1), 2)
        risk = (
            P["z0"]
            + P["zd"] * np.log1p(self.doubt_px)
            + P["zm"] * rmis
            + P["zl"] * self.astray
            + P["zt"] * np.log1p(tint / 10)
            + P["zo"] * on_mover
        )
        if P["feat"] is not None:
            P["feat"].append(
                np.column_stack(
                    [
                        still,
                        seen & in_view,
                        np.log1p(self.doubt_px),
                        rmis,
                        self.astray,
                        np.log1p(tint / 10),
                        np.log1p(self.slip_px),
                        on_mover,
                        match.mismatch,
                        change,
                        self.usual_change,
                    ]
                )
            )
        visible = seen & in_view & (risk < 0)
        return poses[:, 2], visible, np.where(seen & in_view, 1, 0.25) / (1 + np.exp(risk / 2))

    def _pursue(
        self, pair: Pair, chosen: Array, poses: Array, guesses: list[Array], evenness: float, change: Array
    ) -> None:
        """Moves the `chosen` poses to where their recent looks fit best, and notes the `change` of each look."""
        if not (rows := np.flatnonzero(chosen)).size:
            return
        starts = np.stack([guess[rows] for guess in (poses[:, 2], *guesses)], axis=1)
        p = np.array(
            [1 / P["wr"] ** 2, 1 / (3 * P["wc"]) ** 2, 0, P["tau"], P["lam"], 2, P["c0"], P["sub"]], np.float32
        )
        found = pursuit.pursue(
            pair.after.padded, pair.before.likelihood, self.looks, rows, self.poses[rows, 2], starts, evenness, p
        )
        poses[rows, 2], difference, contrast = found[:, :2], found[:, 2], found[:, 3]
        change[rows] = difference / (P["ca"] + P["cb"] * contrast + P["cu"] * self.usual_change[rows])
        self.usual_change[rows] += (
            0.3 * (change[rows] < 1) * (self.hidden_for[rows] == 0) * (difference - self.usual_change[rows])
        )

    def _match(self, frame: Frame, poses: Array, homes: Array, still: Array, steps: int) -> tuple[Match, Array]:
        """The better match of each query's patch, from `poses` or from home, and whether it was from home."""
        match = self.patches.align(frame.image, np.arange(len(poses)), poses, self.gain, steps)
        apart = (squared_length(homes[:, 2] - poses[:, 2]) > 1) | (self.hidden_for > 0)
        rows = np.flatnonzero(apart & inside(homes[:, 2], frame.size))
        at_home = np.zeros(len(poses), bool)
        if rows.size:
            other = self.patches.align(frame.image, rows, homes[rows], self.gain[rows], steps + 1)
            at_home[rows] = other.mismatch < match.mismatch[rows] - _CLEARLY_BETTER * ~still[rows]
            match.take(rows, other, at_home[rows])
        return match, at_home

    def _remember(self, poses: Array, homes: Array, seen: Array, trusted: Array) -> None:
        measured = trusted & self.trusted
        self.drift_count[:] += measured
        rate = measured / np.clip(self.drift_count, 1, 6)
        self.drift[:] += rate[:, None] * (self.own_step - self.drift)
        self.homes[:] = np.where(trusted[:, None, None], poses, homes)
        self.hidden_for[:] = ~seen * (self.hidden_for + 1)
        self.poses[:], self.trusted[:] = poses, trusted
