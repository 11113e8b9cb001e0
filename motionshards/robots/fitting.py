"""Scores a camera against the pieces of tracks, and improves it."""

import dataclasses
from typing import NamedTuple

import cv2
import numpy as np

from motionshards.geometry.camera import rigid
from motionshards.robots.joints import JointPath
from motionshards.robots.model import BASE, Marker, Robot
from motionshards.robots.pieces import Pieces
from motionshards.robots.placing import TETHER, place_pieces
from motionshards.schema.arrays import Array, Size

_STEP = 1e-3
"""In seconds or radians, for the slopes of the links' poses."""
_USUAL_TIME_OFFSET_S = 0.1
_USUAL_JOINT_OFFSET = np.radians(5)


class Tolerance(NamedTuple):
    """How strictly a piece is scored."""

    noise_px: float
    slack_m: float
    """How far from a link's capsules its real surface may be."""
    weight: float
    """How many independent measurements a piece counts for."""
    reach_m: float
    """A link is tried for a piece whose ray passes within this distance of it."""
    share: float
    """A piece scores nothing if its error is this share of its motion."""


LOOSE = Tolerance(1.5, 0.05, 4.0, 0.1, 0.5)
MEDIUM = Tolerance(0.7, 0.028, 5.0, 0.06, 0.35)
TIGHT = Tolerance(0.3, 0.015, 6.0, 0.04, 0.25)
FINE = Tolerance(0.15, 0.018, 6.0, 0.06, 0.12)


@dataclasses.dataclass(frozen=True, eq=False)
class Rig:
    """How one camera relates to a robot."""

    cam_to_carrier: Array
    """(4,4) to the hand that carries it, or to the world if it is fixed."""
    intrinsics: Array
    hand: Marker | None = None
    time_offset_s: float = 0.0
    """The picture stamped t shows the joints as they were recorded at t plus this."""
    joint_offsets: Array | float = 0.0
    """(J,) added to the recorded positions."""

    def carrier_to_world(self, link_poses: Array) -> Array:
        if self.hand is None:
            return link_poses[:, BASE]
        return link_poses[:, self.hand.link] @ self.hand.to_link

    def cam_to_world(self, link_poses: Array) -> Array:
        """(T,4,4) at (T,L,4,4) poses of the links."""
        return self.carrier_to_world(link_poses) @ self.cam_to_carrier


@dataclasses.dataclass(frozen=True)
class Unknowns:
    """What is solved for. A step lists the camera's turn and shift, and then those of the others that are chosen."""

    pose: bool = True
    focal: bool = False
    time_offset: bool = False
    joints: tuple[int, ...] = ()


@dataclasses.dataclass(frozen=True, eq=False)
class Evidence:
    """What one camera saw of a robot, in one episode or several."""

    robot: Robot
    episodes: tuple[tuple[JointPath, Array], ...]
    """For each, its joints and the times of the frames that were tracked. The pieces count these frames in a row."""
    pieces: Pieces
    view: Array
    """The first frame, in grey."""
    view_shift_px: float
    """How far the background moves."""

    @property
    def size(self) -> Size:
        return self.view.shape[1], self.view.shape[0]

    def link_poses(self, rig: Rig) -> Array:
        """(T,L,4,4) to the world, in each frame."""
        positions = np.concatenate([path.at(time_s + rig.time_offset_s) for path, time_s in self.episodes])
        return self.robot.link_poses(positions + rig.joint_offsets)

    def targets(self, rig: Rig) -> Array:
        """(T,L,4,4) to the camera's carrier, from what moves before it: the links, or the world for a wrist camera."""
        poses = self.link_poses(rig)
        if rig.hand is None:
            return poses
        return np.linalg.inv(rig.carrier_to_world(poses))[:, None]


@dataclasses.dataclass(frozen=True)
class Placed:
    """For each piece, the point that explains it best. `link` is -1, and `score` zero, where none does."""

    link: Array
    score: Array
    error_px: Array
    outside_m: Array
    """How far the point is from its link's capsules."""
    surface_depth_m: Array
    """Where the first sample's ray meets those, or comes nearest to them."""
    behind_m: Array
    """How far that place is behind another link."""
    point: Array
    """(N,3) in the link's frame."""
    normal: Array


def place(
    robot: Robot | None, pieces: Pieces, scale_px: Array, rig: Rig, targets: Array, tolerance: Tolerance
) -> Placed:
    """Places pieces on the robot's links, or, without a robot, anywhere in the frames of `targets` (T,L,4,4)."""
    capsules, bounds = np.empty((0, 7)), np.zeros(targets.shape[1] + 1, np.int64)
    if robot is not None:
        capsules, bounds = robot.capsules, np.searchsorted(robot.capsule_links, np.arange(len(robot.links) + 1))
    lens = rig.intrinsics[(0, 1, 0, 1), (0, 1, 2, 2)].astype(float)
    steps = 1 if tolerance is LOOSE else 3
    found = place_pieces(
        np.ascontiguousarray(targets),
        capsules,
        bounds,
        np.linalg.inv(rig.cam_to_carrier),
        lens,
        pieces.frame,
        pieces.xy,
        pieces.count,
        scale_px,
        tolerance[:4],
        steps,
    )
    link, score, error_px, outside_m, surface_depth_m, behind_m = found[:, :6].T
    return Placed(link.astype(int), score, error_px, outside_m, surface_depth_m, behind_m, found[:, 6:9], found[:, 9:])


def explain(evidence: Evidence, rig: Rig, targets: Array, tolerance: Tolerance) -> Placed:
    robot = evidence.robot if rig.hand is None else None
    return place(robot, evidence.pieces, tolerance.share * evidence.pieces.motion_px, rig, targets, tolerance)


def _nudged(evidence: Evidence, rig: Rig, unknowns: Unknowns) -> list[Rig]:
    """The rig with each unknown that moves the links changed a little."""
    rigs = []
    if unknowns.time_offset:
        rigs.append(dataclasses.replace(rig, time_offset_s=rig.time_offset_s + _STEP))
    for change in _STEP * np.eye(len(evidence.robot.joints))[list(unknowns.joints)]:
        rigs.append(dataclasses.replace(rig, joint_offsets=rig.joint_offsets + change))
    return rigs


@dataclasses.dataclass(frozen=True)
class Equations:
    """The normal equations of a step, with each piece's own point eliminated."""

    curvature: Array
    """(P,P)"""
    slopes: Array
    """(M,P) of the cost of each piece that is explained."""
    rows: Array
    """(M,) which pieces those are."""
    prior_slope: Array


def _prior(evidence: Evidence, rig: Rig, unknowns: Unknowns) -> tuple[Array, Array]:
    """The weight of what is assumed about each unknown, and how far the rig is from that."""
    rows = [(0.5 if unknowns.pose else 1e-9, 0.0)] * 6
    if unknowns.focal:
        rows.append((0.3, 0.0))
    if unknowns.time_offset:
        rows.append((_USUAL_TIME_OFFSET_S, rig.time_offset_s))
    offsets = np.broadcast_to(rig.joint_offsets, len(evidence.robot.joints))
    rows += [(_USUAL_JOINT_OFFSET, offsets[joint]) for joint in unknowns.joints]
    spread, departure = np.transpose(rows)
    return 1 / np.square(spread), departure


def equations(evidence: Evidence, rig: Rig, targets: Array, tolerance: Tolerance, unknowns: Unknowns) -> Equations:
    placed = explain(evidence, rig, targets, tolerance)
    rows = np.flatnonzero(placed.link >= 0)
    pieces, link = evidence.pieces.take(rows), placed.link[rows, None]
    point = np.column_stack([placed.point[rows], np.ones(len(rows))])
    to_cam = np.linalg.inv(rig.cam_to_carrier)[:3]
    link_to_cam = to_cam @ targets[pieces.frame, link]
    seen = np.einsum("nsij,nj->nsi", link_to_cam, point)
    focal, ray = np.diag(rig.intrinsics)[:2], seen[..., :2] / seen[..., 2:]
    miss_px = focal * ray + rig.intrinsics[:2, 2] - pieces.xy

    # How a sample's pixel changes with its place in the camera's axes, and then with everything else.
    by_place = np.zeros((*ray.shape, 3))
    by_place[..., 0, 0] = by_place[..., 1, 1] = 1
    by_place[..., 2] = -ray
    by_place *= (focal / seen[..., 2:])[..., None]
    columns = [by_place @ link_to_cam[..., :3], np.cross(seen[..., None, :], by_place), by_place]
    if unknowns.focal:
        columns.append((focal * ray)[..., None])
    for nudged in _nudged(evidence, rig, unknowns):
        change = (evidence.targets(nudged) - targets)[pieces.frame, link] / _STEP
        columns.append(by_place @ (np.einsum("nsij,nj->nsi", change, point) @ to_cam.T)[..., None])
    weight = tolerance.weight / (pieces.count * (placed.error_px[rows] ** 2 + tolerance.noise_px**2))
    table = np.concatenate([*columns, miss_px[..., None]], axis=-1)
    table *= np.sqrt(weight[:, None] * pieces.real)[..., None, None]
    table = table.reshape(len(rows), 2 * pieces.frame.shape[1], table.shape[-1])
    system = table.swapaxes(1, 2) @ table

    outside_m = placed.outside_m[rows, None]
    slack_m = np.sqrt(tolerance.slack_m**2 + outside_m**2 / 2)
    normal = placed.normal[rows] / slack_m
    system[:, :3, :3] += normal[:, :, None] * normal[:, None] + np.eye(3) / (TETHER * seen[:, :1, 2:]) ** 2
    system[:, :3, -1] += normal * outside_m / slack_m
    reduced = system[:, 3:-1, 3:] - system[:, 3:-1, :3] @ np.linalg.solve(system[:, :3, :3], system[:, :3, 3:])
    # A piece that barely scores may not be on the robot at all.
    reduced *= -np.expm1(-placed.score[rows, None, None])
    prior, departure = _prior(evidence, rig, unknowns)
    return Equations(reduced[..., :-1].sum(axis=0) + np.diag(prior), reduced[..., -1], rows, prior * departure)


def _stepped(evidence: Evidence, rig: Rig, unknowns: Unknowns, step: Array) -> Rig:
    if unknowns.pose:
        change = rigid(cv2.Rodrigues(step[:3])[0], step[3:6])
        rig = dataclasses.replace(rig, cam_to_carrier=rig.cam_to_carrier @ np.linalg.inv(change))
    others = list(step[6:])
    if unknowns.focal:
        zoom = np.exp(others.pop(0))
        rig = dataclasses.replace(rig, intrinsics=rig.intrinsics @ np.diag([zoom, zoom, 1]))
    if unknowns.time_offset:
        rig = dataclasses.replace(rig, time_offset_s=rig.time_offset_s + others.pop(0))
    if unknowns.joints:
        offsets = np.zeros(len(evidence.robot.joints))
        offsets[list(unknowns.joints)] = others
        rig = dataclasses.replace(rig, joint_offsets=rig.joint_offsets + offsets)
    return rig


def refine(evidence: Evidence, rig: Rig, tolerance: Tolerance, unknowns: Unknowns, steps: int) -> tuple[Rig, float]:
    """A better rig near this one, and its score."""
    targets = evidence.targets(rig)
    for _ in range(steps):
        system = equations(evidence, rig, targets, tolerance, unknowns)
        step = -np.linalg.solve(system.curvature, system.slopes.sum(axis=0) + system.prior_slope)
        # Reweighting makes every step too short, and no step is trusted beyond a fifth of a radian or metre.
        largest = np.abs(step).max()
        rig = _stepped(evidence, rig, unknowns, step * min(1.5, 0.2 / max(largest, 1e-9)))
        if unknowns.time_offset or unknowns.joints:
            targets = evidence.targets(rig)
        if largest < 2e-4:
            break
    return rig, float(explain(evidence, rig, targets, tolerance).score.sum())
