"""Says how well a rig fits its evidence, and how far it may be from the truth."""

import dataclasses

import numpy as np

from motionshards.geometry.camera import inside, project, transform
from motionshards.robots.fitting import FINE, TIGHT, Evidence, Rig, Unknowns, equations, explain
from motionshards.schema.arrays import Array

STRONG_MOTION_PX = 4.0
_BLOCK_S = 1.5
"""The errors of pieces that are this close in time are taken to be related."""
_UNDERSTATED = 3.5
"""On real videos, solutions from parts of an episode scatter this many times as far as the equations say."""
_FLOOR_M, _FLOOR_DEG, _FLOOR_FOCAL = 0.01, 0.8, 0.015
"""What no amount of motion removes: the errors of the lens, the links' shapes and the robot's own geometry."""


@dataclasses.dataclass(frozen=True, eq=False)
class Fit:
    """A rig, with the support that it has and its uncertainty."""

    rig: Rig
    unknowns: Unknowns
    score: float
    inliers: int
    share: float
    """Of the pieces that move strongly, the share that are inliers."""
    error_px: float
    """The median over the inliers."""
    uncertainty_m: float
    uncertainty_deg: float
    focal_uncertainty: float
    """As a share of the focal length; zero if that was given."""
    joint_covariance: Array
    """Of the joint offsets that were solved for."""


def _covariance(evidence: Evidence, rig: Rig, targets: Array, unknowns: Unknowns) -> Array:
    """The equations' own covariance, or that which the scatter between stretches of time shows, if that is larger."""
    system = equations(evidence, rig, targets, FINE, unknowns)
    formal = np.linalg.inv(system.curvature)
    stretch = np.concatenate([time_s // _BLOCK_S for _, time_s in evidence.episodes])
    block = np.cumsum(np.diff(stretch, prepend=stretch[0]) != 0)[evidence.pieces.frame[system.rows, 0]]
    slopes = np.zeros((len(stretch), len(formal)))
    np.add.at(slopes, block, system.slopes)
    scatter = np.diag(formal @ slopes.T @ slopes @ formal)
    widening = _UNDERSTATED * np.sqrt(np.maximum(1, scatter / np.diag(formal)))
    return formal * np.outer(widening, widening)


def assess(evidence: Evidence, rig: Rig, unknowns: Unknowns) -> Fit:
    targets, motion_px = evidence.targets(rig), evidence.pieces.motion_px
    placed = explain(evidence, rig, targets, TIGHT)
    inlier = (
        (placed.link >= 0) & (placed.error_px < np.minimum(1, 0.15 * motion_px)) & (np.abs(placed.outside_m) < 0.03)
    )
    strong = motion_px > STRONG_MOTION_PX
    covariance = _covariance(evidence, rig, targets, unknowns)
    variance, first_joint = np.diag(covariance), len(covariance) - len(unknowns.joints)
    return Fit(
        rig,
        unknowns,
        score=float(placed.score.sum()),
        inliers=int(inlier.sum()),
        share=float(inlier[strong].sum() / max(1, strong.sum())),
        error_px=float(np.median(placed.error_px[inlier])) if inlier.any() else np.nan,
        uncertainty_m=float(np.hypot(_FLOOR_M, np.sqrt(variance[3:6].sum()))),
        uncertainty_deg=float(np.hypot(_FLOOR_DEG, np.degrees(np.sqrt(variance[:3].sum())))),
        focal_uncertainty=float(np.hypot(_FLOOR_FOCAL, np.sqrt(variance[6]))) if unknowns.focal else 0.0,
        joint_covariance=covariance[first_joint:, first_joint:],
    )


def _centres(evidence: Evidence, rig: Rig) -> tuple[Array, Array]:
    """(T,C,2) where the camera sees the middle of each capsule, and (T,C) whether that is in the picture."""
    poses = evidence.link_poses(rig)
    capsules = evidence.robot.placed_capsules(poses)
    seen = transform(np.linalg.inv(rig.cam_to_world(poses)), (capsules[..., :3] + capsules[..., 3:6]) / 2)
    xy = project(seen, rig.intrinsics)
    return xy, (seen[..., 2] > 0) & inside(xy, evidence.size)


def skeleton_shift_px(evidence: Evidence, right: Rig, other: Rig) -> float:
    """The median distance between the places at which two cameras see the robot; zero if the first never sees it."""
    xy, visible = _centres(evidence, right)
    if not visible.any():
        return 0.0
    return float(np.median(np.linalg.norm(_centres(evidence, other)[0] - xy, axis=-1)[visible]))


def expected_travel_px(evidence: Evidence, rig: Rig) -> float:
    """How far things should move in the picture, in all, if the rig is right."""
    if rig.hand is None:
        xy, visible = _centres(evidence, rig)
        steps_px = np.where(visible[1:] & visible[:-1], np.linalg.norm(np.diff(xy, axis=0), axis=-1), 0)
        return float(steps_px.sum(axis=0).max())
    ahead = transform(rig.cam_to_world(evidence.link_poses(rig)), np.array([[0, 0, 0.5]]))[:, 0]
    return float(np.linalg.norm(np.diff(ahead, axis=0), axis=-1).sum() * rig.intrinsics[0, 0] / 0.5)
