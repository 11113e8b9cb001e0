"""Calibrates the cameras of one rig from several of its episodes together."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from motionshards.robots.assessing import Fit
from motionshards.robots.checking import why_wrong
from motionshards.robots.fitting import TIGHT, Evidence, Rig, Unknowns, explain
from motionshards.robots.pieces import joined, view_shift_px
from motionshards.robots.solving import STILL_VIEW_PX, Offsets, Solution, camera_moves, polished, solve
from motionshards.schema.arrays import Array


@dataclasses.dataclass(frozen=True)
class Watched:
    """One camera of the rig."""

    episodes: Mapping[str, Evidence]
    starts: Sequence[Rig]
    unknowns: Unknowns


def _together(parts: Sequence[Evidence]) -> Evidence:
    episodes = tuple(part.episodes[0] for part in parts)
    pieces = joined([part.pieces for part in parts], [len(time_s) for _, time_s in episodes])
    shift_px = float(np.median([part.view_shift_px for part in parts]))
    return dataclasses.replace(parts[0], episodes=episodes, pieces=pieces, view_shift_px=shift_px)


def _is_elsewhere(evidence: Evidence, rig: Rig, usual_view: Array) -> bool:
    """A fixed camera's background shows a move even in an episode that is too short for the robot to show it."""
    if rig.hand is None and (camera_moves(evidence) or view_shift_px([usual_view, evidence.view]) > STILL_VIEW_PX):
        return True
    if not len(evidence.pieces):
        return False
    unknowns = Unknowns(time_offset=True)
    own = polished(evidence, rig, unknowns)
    return bool(why_wrong(evidence, rig, own, unknowns))


def _pool(camera: Watched, offsets: Offsets) -> Solution:
    solution = solve(_together(list(camera.episodes.values())), camera.starts, camera.unknowns, offsets)
    if solution.fit is None or len(camera.episodes) == 1:
        return solution
    rig = solution.fit.rig
    best = max(camera.episodes.values(), key=lambda each: explain(each, rig, each.targets(rig), TIGHT).score.sum())
    moved = tuple(name for name, each in camera.episodes.items() if _is_elsewhere(each, rig, best.view))
    if not moved or (solution.doubt and len(moved) == len(camera.episodes)):
        return solution
    return Solution(
        solution.fit,
        f"it was moved. In {', '.join(moved)} it is not where the other episodes have it; "
        "calibrate each group of episodes by itself",
    )


def _common_offsets(fits: Sequence[Fit], joints: int) -> Array:
    """The mean of the cameras' joint offsets, each weighted by how well its camera knows it."""
    weight, weighted = 1e-9 * np.eye(joints), np.zeros(joints)
    for fit in fits:
        solved, own_weight = list(fit.unknowns.joints), np.linalg.inv(fit.joint_covariance)
        weight[np.ix_(solved, solved)] += own_weight
        weighted[solved] += own_weight @ np.asarray(fit.rig.joint_offsets)[solved]
    return np.linalg.solve(weight, weighted)


def pool(cameras: Mapping[str, Watched], joints: int, offsets: Offsets) -> dict[str, Solution]:
    """The cameras share one robot, so joint offsets that some of them find are then used for all."""
    found = {name: _pool(camera, offsets) for name, camera in cameras.items()}
    with_offsets = [each.accepted for each in found.values() if each.accepted and each.accepted.unknowns.joints]
    if not with_offsets or len(cameras) == 1:
        return found
    common = _common_offsets(with_offsets, joints)
    for name, camera in cameras.items():
        starts = [dataclasses.replace(start, joint_offsets=common) for start in camera.starts]
        found[name] = _pool(dataclasses.replace(camera, starts=starts), "never")
    return found
