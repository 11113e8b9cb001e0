"""Finds the rig that the evidence supports, and accepts it only if nothing casts doubt on it."""

import dataclasses
from collections.abc import Sequence
from typing import Literal

import numpy as np

from motionshards.robots.assessing import STRONG_MOTION_PX, Fit, assess
from motionshards.robots.fitting import FINE, LOOSE, MEDIUM, TIGHT, Evidence, Rig, Unknowns, explain, refine
from motionshards.robots.search import are_alike, search, some_pieces

Offsets = Literal["never", "if_wrong", "always"]
"""When the joints' zero offsets are solved for."""

TOO_LITTLE = "the robot moves too little in view"
NO_FIT = "no camera makes the joints fit the motion in the pictures"
CAMERA_MOVES = "the camera moves, but not with the robot"
AMBIGUOUS = "two different cameras fit the robot's motion"
WRONG_FOCAL = "the intrinsics do not fit the robot's motion"

_FEWEST_INLIERS = 120
_FEWEST_SUPPORTERS = 40
_LEAST_SHARE = 0.2
_MOST_M, _MOST_DEG, _MOST_FOCAL = 0.03, 2.7, 0.07
"""The largest uncertainty that is accepted."""
_RIVAL_SCORE = 0.7
_FOCAL_MISMATCH = 0.1
_OFFSETS_GAIN = 1.15
"""Joint offsets are believed if they raise the score by this factor."""
_WRIST_CELLS = 48
"""Of the 64 cells of the picture, a wrist camera sees motion in more than this many."""
STILL_VIEW_PX = 1.5
_TIME_OFFSETS_S = (0.0, -0.1, 0.1, -0.2, 0.2, -0.3, 0.3)


@dataclasses.dataclass(frozen=True)
class Solution:
    fit: Fit | None
    """The best there is, even if it is in doubt."""
    doubt: str
    """Why it is not accepted; empty if it is."""

    @property
    def accepted(self) -> Fit | None:
        return None if self.doubt else self.fit


def camera_moves(evidence: Evidence) -> bool:
    return evidence.view_shift_px > STILL_VIEW_PX


def is_supported(fit: Fit) -> bool:
    """Whether the joints and the pictures belong together. The rig may be imprecise all the same."""
    return fit.inliers >= _FEWEST_SUPPORTERS and fit.share >= _LEAST_SHARE


def in_step(evidence: Evidence, rig: Rig) -> Rig:
    """The rig with the best of a few time offsets, from which the true one is within a refinement's reach."""
    some = some_pieces(evidence, 200, np.random.default_rng(0))
    rigs = [dataclasses.replace(rig, time_offset_s=rig.time_offset_s + change_s) for change_s in _TIME_OFFSETS_S]
    return max(rigs, key=lambda each: explain(some, each, some.targets(each), MEDIUM).score.sum())


def polished(evidence: Evidence, rig: Rig, unknowns: Unknowns) -> Fit:
    some = some_pieces(evidence, 3000, np.random.default_rng(0))
    for tolerance, steps in (MEDIUM, 3), (TIGHT, 6), (FINE, 15):
        rig, _ = refine(some, rig, tolerance, unknowns, steps)
    return assess(evidence, rig, unknowns)


def _solvable_joints(evidence: Evidence, rig: Rig) -> tuple[int, ...]:
    """The arms' turning joints, but for those whose offset cannot be told from a turn of the camera."""
    robot, hands = evidence.robot, evidence.robot.hands
    if rig.hand is not None:
        links = robot.chain(rig.hand.link)[1:-1]
    elif len(hands) == 1:
        links = robot.chain(hands[0].link)[1:]
    else:
        links = [link for hand in hands for link in robot.chain(hand.link)]
    return tuple(sorted({robot.links[link].joint for link in links if not robot.links[link].slides}))


def _with_joint_offsets(evidence: Evidence, rig: Rig, unknowns: Unknowns) -> Fit:
    unknowns = dataclasses.replace(unknowns, joints=_solvable_joints(evidence, rig))
    some = some_pieces(evidence, 600, np.random.default_rng(0))
    for tolerance in LOOSE, MEDIUM:
        rig, _ = refine(some, rig, tolerance, unknowns, 4)
    return polished(evidence, rig, unknowns)


def _doubt_of(evidence: Evidence, fit: Fit, rivals: Sequence[Rig]) -> str:
    """Why a fit cannot be accepted, or nothing."""
    unknowns = fit.unknowns
    if fit.rig.hand is None and camera_moves(evidence):
        return CAMERA_MOVES
    if fit.share < _LEAST_SHARE:
        return NO_FIT
    precise = fit.uncertainty_m <= _MOST_M and fit.uncertainty_deg <= _MOST_DEG and fit.focal_uncertainty <= _MOST_FOCAL
    if fit.inliers < _FEWEST_INLIERS or not precise:
        return TOO_LITTLE
    for rig in rivals:
        rival = polished(evidence, rig, unknowns)
        if rival.score > _RIVAL_SCORE * fit.score and not are_alike(rival.rig, fit.rig, 0.06, 5):
            return AMBIGUOUS
    if not unknowns.focal:
        # A wrong focal length keeps its inliers, and moves the camera instead.
        free = dataclasses.replace(unknowns, focal=True)
        zoomed, _ = refine(some_pieces(evidence, 800, np.random.default_rng(0)), fit.rig, TIGHT, free, 12)
        if abs(np.log(zoomed.intrinsics[0, 0] / fit.rig.intrinsics[0, 0])) > _FOCAL_MISMATCH:
            return WRONG_FOCAL
    return ""


def _solve(evidence: Evidence, start: Rig, unknowns: Unknowns, offsets: Offsets) -> Solution:
    (best, best_score), *others = search(evidence, start, unknowns, np.random.default_rng(0))
    fit = polished(evidence, in_step(evidence, best), unknowns)
    if offsets != "never":
        corrected = _with_joint_offsets(evidence, fit.rig, unknowns)
        if offsets == "always" or corrected.score > _OFFSETS_GAIN * fit.score:
            fit = corrected
    rivals = [rig for rig, score in others if score > best_score / 2 and not are_alike(rig, best, 0.06, 5)]
    return Solution(fit, _doubt_of(evidence, fit, rivals))


def solve(evidence: Evidence, starts: Sequence[Rig], unknowns: Unknowns, offsets: Offsets) -> Solution:
    """`starts` has a rig, whose pose is ignored, for each thing that may carry the camera."""
    if len(evidence.pieces) < _FEWEST_SUPPORTERS:
        return Solution(None, TOO_LITTLE)
    possible = [start for start in starts if start.hand is not None or not camera_moves(evidence)]
    # Before a wrist camera everything moves. This only chooses what is tried first.
    moving_xy = evidence.pieces.xy[evidence.pieces.motion_px > STRONG_MOTION_PX, 0]
    cells = np.unique(8 * moving_xy // evidence.size, axis=0)
    if len(cells) > _WRIST_CELLS:
        possible.sort(key=lambda start: start.hand is None)
    solutions = []
    for start in possible:
        solution = _solve(evidence, start, unknowns, offsets)
        # Once most of the motion is explained, no other carrier can do better.
        if not solution.doubt or (solution.fit and solution.fit.share > 0.5):
            return solution
        solutions.append(solution)
    return max(solutions, key=lambda each: each.fit.score if each.fit else 0, default=Solution(None, CAMERA_MOVES))
