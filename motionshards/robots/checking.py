"""Decides what becomes of a camera's pose: whether a recorded one is kept, and whether a solved one takes its place."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from motionshards.robots.assessing import STRONG_MOTION_PX, Fit, assess, expected_travel_px, skeleton_shift_px
from motionshards.robots.fitting import MEDIUM, TIGHT, Evidence, Rig, Unknowns, refine
from motionshards.robots.search import are_alike
from motionshards.robots.solving import (
    CAMERA_MOVES,
    NO_FIT,
    TOO_LITTLE,
    Offsets,
    camera_moves,
    in_step,
    is_supported,
    polished,
    solve,
)
from motionshards.robots.watching import GLANCE, STUDY, Effort

Outcome = Literal["kept", "replaced", "rejected", "unchecked", "found", "not_found"]

_MOST_SHIFT_PX = 3.0
_CHECKABLE_M, _CHECKABLE_DEG = 0.05, 4.5
"""A fit that is less certain than this confirms nothing."""
_CLEARLY = 2.5
_CLEAR_TRAVEL_PX = 150
_MANY_PIECES = 60


@dataclasses.dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    rig: Rig | None = None
    """The one to use."""
    fit: Fit | None = None
    """The accepted solution, or the one that confirmed the recorded pose."""
    reason: str = ""
    recorded_shift_px: float | None = None
    """How far from the solution's skeleton the recorded pose puts its own."""


def _is_checkable(fit: Fit) -> bool:
    return is_supported(fit) and fit.uncertainty_m < _CHECKABLE_M and fit.uncertainty_deg < _CHECKABLE_DEG


def _agrees(evidence: Evidence, fit: Fit, recorded: Rig) -> bool:
    metres = min(0.035, np.hypot(0.02, fit.uncertainty_m))
    degrees = min(3.0, np.hypot(1.5, fit.uncertainty_deg))
    if not are_alike(fit.rig, recorded, metres, degrees):
        return False
    return recorded.hand is not None or _shift_px(evidence, fit, recorded) < _MOST_SHIFT_PX


def _shift_px(evidence: Evidence, fit: Fit, recorded: Rig) -> float:
    """Only the pose counts, so the rest is the solution's."""
    moved = dataclasses.replace(fit.rig, cam_to_carrier=recorded.cam_to_carrier, hand=recorded.hand)
    return skeleton_shift_px(evidence, fit.rig, moved)


def _kept(evidence: Evidence, fit: Fit, recorded: Rig) -> Verdict:
    rig = dataclasses.replace(fit.rig, cam_to_carrier=recorded.cam_to_carrier)
    return Verdict("kept", rig, fit, recorded_shift_px=_shift_px(evidence, fit, recorded))


def _confirmed(evidence: Evidence, recorded: Rig, unknowns: Unknowns) -> Verdict | None:
    """The verdict, if the best rig near the recorded one fits well and is hardly different."""
    if len(evidence.pieces) < _MANY_PIECES or (recorded.hand is None and camera_moves(evidence)):
        return None
    fit = polished(evidence, in_step(evidence, recorded), unknowns)
    if _is_checkable(fit) and _agrees(evidence, fit, recorded):
        return _kept(evidence, fit, recorded)
    return None


def _is_clearly_elsewhere(evidence: Evidence, fit: Fit, recorded: Rig) -> bool:
    """Even a fit that is too imprecise to be used can rule a pose out."""
    if not _is_checkable(fit):
        return False
    if not are_alike(fit.rig, recorded, _CLEARLY * fit.uncertainty_m, _CLEARLY * fit.uncertainty_deg):
        return True
    return recorded.hand is None and _shift_px(evidence, fit, recorded) > _CLEARLY * _MOST_SHIFT_PX


def why_wrong(evidence: Evidence, recorded: Rig, best: Fit | None, unknowns: Unknowns) -> str:
    """What speaks against a recorded pose where no solution is good enough to replace it, if anything does."""
    if recorded.hand is None and camera_moves(evidence):
        return CAMERA_MOVES
    if best is None:
        return ""
    rig = dataclasses.replace(recorded, intrinsics=best.rig.intrinsics)
    rig = in_step(evidence, rig)
    for tolerance in MEDIUM, TIGHT:
        rig, _ = refine(evidence, rig, tolerance, dataclasses.replace(unknowns, pose=False), 4)
    own = assess(evidence, rig, unknowns)
    if is_supported(best):
        if own.score < 0.6 * best.score or _is_clearly_elsewhere(evidence, best, recorded):
            return "another pose fits the robot's motion far better"
        return ""
    much_moves = np.count_nonzero(evidence.pieces.motion_px > STRONG_MOTION_PX) >= _MANY_PIECES
    if much_moves and own.share < 0.1 and expected_travel_px(evidence, rig) > _CLEAR_TRAVEL_PX:
        return NO_FIT
    return ""


def check(look: Callable[[Effort], Evidence], recorded: Rig, unknowns: Unknowns, offsets: Offsets) -> Verdict:
    """`look` watches the episode. A right pose costs only a glance, unless the focal length is unknown."""
    if not unknowns.focal and (verdict := _confirmed(look(GLANCE), recorded, unknowns)):
        return verdict
    evidence = look(STUDY)
    if not unknowns.focal and (verdict := _confirmed(evidence, recorded, unknowns)):
        return verdict
    solution = solve(evidence, [recorded], unknowns, offsets)
    if fit := solution.accepted:
        if _agrees(evidence, fit, recorded):
            return _kept(evidence, fit, recorded)
        return Verdict("replaced", fit.rig, fit, recorded_shift_px=_shift_px(evidence, fit, recorded))
    if reason := why_wrong(evidence, recorded, solution.fit, unknowns):
        return Verdict("rejected", reason=reason)
    reason = TOO_LITTLE if solution.doubt == NO_FIT else solution.doubt
    return Verdict("unchecked", None if unknowns.focal else recorded, reason=reason)


def find(evidence: Evidence, starts: Sequence[Rig], unknowns: Unknowns, offsets: Offsets) -> Verdict:
    """For a camera without a pose. The arguments are those of `solve`."""
    solution = solve(evidence, starts, unknowns, offsets)
    if fit := solution.accepted:
        return Verdict("found", fit.rig, fit)
    return Verdict("not_found", reason=solution.doubt)
