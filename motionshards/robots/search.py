"""Finds a camera with no first guess: many guesses are scored, and ever fewer of them are refined."""

import dataclasses
from collections.abc import Iterator

import cv2
import numpy as np

from motionshards.geometry.camera import rigid
from motionshards.robots.fitting import LOOSE, MEDIUM, TIGHT, Evidence, Rig, Unknowns, explain, refine
from motionshards.robots.model import BASE
from motionshards.schema.arrays import Array

_FIXED_GUESSES = 1800
_WRIST_GUESSES = 300
_FOCAL_WIDTHS = (0.35, 1.5)
"""An unknown focal length is sought between these multiples of the picture's longer side: 110° to 37° of view."""


def difference(first: Array, second: Array) -> tuple[float, float]:
    """The distance in metres and the angle in degrees between two (4,4) poses."""
    cosine = (np.trace(first[:3, :3].T @ second[:3, :3]) - 1) / 2
    return float(np.linalg.norm(first[:3, 3] - second[:3, 3])), float(np.degrees(np.arccos(np.clip(cosine, -1, 1))))


def are_alike(first: Rig, second: Rig, metres: float, degrees: float) -> bool:
    distance_m, angle_deg = difference(first.cam_to_carrier, second.cam_to_carrier)
    return first.hand is second.hand and distance_m < metres and angle_deg < degrees


def _favouring_motion(evidence: Evidence) -> Array:
    """(N,) the chance with which each piece is drawn."""
    weight = np.minimum(evidence.pieces.motion_px, 10)
    return weight / weight.sum()


def some_pieces(evidence: Evidence, count: int, rng: np.random.Generator) -> Evidence:
    if len(evidence.pieces) <= count:
        return evidence
    rows = rng.choice(len(evidence.pieces), count, replace=False, p=_favouring_motion(evidence))
    return dataclasses.replace(evidence, pieces=evidence.pieces.take(rows))


def _lenses(evidence: Evidence, start: Rig, find_focal: bool, count: int, rng: np.random.Generator) -> Array:
    intrinsics = np.tile(start.intrinsics, (count, 1, 1))
    if find_focal:
        shortest, longest = np.log(_FOCAL_WIDTHS)
        focal = max(evidence.size) * np.exp(rng.uniform(shortest, longest, count))
        intrinsics[:, :2, :2] *= (focal / start.intrinsics[0, 0])[:, None, None]
    return intrinsics


def _fixed_guesses(evidence: Evidence, start: Rig, find_focal: bool, rng: np.random.Generator) -> Iterator[Rig]:
    """Each guess supposes that three pieces lie at random places on the links, and solves for the camera."""
    robot, pieces = evidence.robot, evidence.pieces
    ends = robot.placed_capsules(evidence.link_poses(start))[..., :6].reshape(-1, len(robot.capsules), 2, 3)
    # What travels farthest, and is largest, gives the most pieces.
    chance = np.linalg.norm(np.diff(ends.mean(axis=2), axis=0), axis=-1).sum(axis=0) ** 2 * robot.capsules[:, 6]
    chance = np.where(robot.capsule_links == BASE, 0, chance + 1e-12)
    shape = (_FIXED_GUESSES, 3)
    piece = rng.choice(len(pieces), shape, p=_favouring_motion(evidence))
    capsule = rng.choice(len(chance), shape, p=chance / chance.sum())
    segments, share = ends[pieces.frame[piece], capsule[..., None]], rng.random((*shape, 1, 1))
    points = share * segments[..., 0, :] + (1 - share) * segments[..., 1, :]
    lenses = _lenses(evidence, start, find_focal, _FIXED_GUESSES, rng)
    for world, xy, intrinsics in zip(points, pieces.xy[piece], lenses, strict=True):
        try:
            solved, turn, shift = cv2.solvePnP(
                world.reshape(-1, 3), xy.reshape(-1, 2), intrinsics, None, flags=cv2.SOLVEPNP_SQPNP
            )
        except cv2.error:
            # SQPnP refuses points that nearly coincide.
            continue
        if solved:
            rotation = cv2.Rodrigues(turn)[0].T
            pose = rigid(rotation, -rotation @ shift.ravel())
            yield dataclasses.replace(start, cam_to_carrier=pose, intrinsics=intrinsics)


def _wrist_guesses(evidence: Evidence, start: Rig, find_focal: bool, rng: np.random.Generator) -> Iterator[Rig]:
    """A wrist camera is near its hand, so only the way in which it looks is guessed."""
    from scipy.spatial.transform import Rotation  # A build without a robot has no use for SciPy.

    rotations = Rotation.from_quat(rng.normal(size=(_WRIST_GUESSES, 4))).as_matrix()
    lenses = _lenses(evidence, start, find_focal, _WRIST_GUESSES, rng)
    for pose, intrinsics in zip(rigid(rotations, np.zeros(3)), lenses, strict=True):
        yield dataclasses.replace(start, cam_to_carrier=pose, intrinsics=intrinsics)


def _best_distinct(scored: list[tuple[Rig, float]], count: int) -> list[Rig]:
    kept: list[Rig] = []
    for rig, _ in sorted(scored, key=lambda each: -each[1]):
        if not any(are_alike(rig, other, 0.03, 3) for other in kept):
            kept.append(rig)
        if len(kept) == count:
            break
    return kept


def search(evidence: Evidence, start: Rig, unknowns: Unknowns, rng: np.random.Generator) -> list[tuple[Rig, float]]:
    """A few rigs and their scores, the best first. `start` gives all but the pose and an unknown focal length."""
    guess = _fixed_guesses if start.hand is None else _wrist_guesses
    rigs, targets = list(guess(evidence, start, unknowns.focal, rng)), evidence.targets(start)
    for count, pieces in (len(rigs), 30), (len(rigs) // 6, 120):
        some = some_pieces(evidence, pieces, rng)
        scored = [(rig, float(explain(some, rig, targets, LOOSE).score.sum())) for rig in rigs[:count]]
        rigs = [rig for rig, _ in sorted(scored, key=lambda each: -each[1])]
    rounds = (
        (30 if start.hand is None else 8, 120, LOOSE, Unknowns(focal=unknowns.focal), 5),
        (8, 300, MEDIUM, unknowns, 6),
        (4, 600, TIGHT, unknowns, 6),
    )
    for count, pieces, tolerance, free, steps in rounds:
        some = some_pieces(evidence, pieces, rng)
        scored = [refine(some, rig, tolerance, free, steps) for rig in _best_distinct(scored, count)]
    return sorted(scored, key=lambda each: -each[1])
