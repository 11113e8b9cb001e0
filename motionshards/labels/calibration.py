"""The pass that finds a camera from the robot's own motion, or checks the pose that the recording gives it."""

import dataclasses
import functools
from typing import Any

import numpy as np

from motionshards.clip import Clip
from motionshards.errors import EpisodeError
from motionshards.geometry.camera import resize_intrinsics
from motionshards.labels.footage import Footage
from motionshards.labels.labeller import Labeller
from motionshards.labels.robot_view import RobotView
from motionshards.robots.checking import Verdict, check, find
from motionshards.robots.fitting import Rig
from motionshards.robots.loading import BUILT_IN, load_robot
from motionshards.robots.model import Robot, marker_poses
from motionshards.robots.solving import Offsets
from motionshards.robots.watching import STUDY
from motionshards.schema.arrays import Array
from motionshards.schema.episode import Camera, Keypoints
from motionshards.schema.findings import Findings
from motionshards.settings import Settings

_FLANGE_MISS_M = 0.03


def _why_not_this_robot(view: RobotView) -> str:
    """For a robot that only the source's layout suggests. People record other arms in DROID's layout too."""
    try:
        path = view.path
    except EpisodeError:
        return f"the state does not hold the joints of {view.robot.name}"
    recorded = view.footage.episode.state.get("cartesian_position")
    if recorded is not None and recorded.shape[1:] == (6,):
        flange = marker_poses(view.robot.hands, view.robot.link_poses(path.positions))[:, 0, :3, 3]
        if np.mean(np.linalg.norm(flange - recorded[path.rows, :3], axis=1) < _FLANGE_MISS_M) < 0.5:
            return f"the joints of {view.robot.name} do not lead to the recorded flange"
    return ""


def _verdict(view: RobotView, settings: Settings) -> Verdict:
    camera = view.footage.camera
    has_poses = camera.cam_to_world is not None and bool(np.isfinite(camera.cam_to_world).any())
    if not settings.robot and (reason := _why_not_this_robot(view)):
        return Verdict("unchecked" if has_poses else "not_found", reason=reason)
    offsets: Offsets = "never" if view.robot.name in BUILT_IN or "joint_offsets" in camera.on_robot else "if_wrong"
    recorded = view.recorded()
    if recorded is None and has_poses:
        return Verdict("unchecked", reason="the recorded poses neither stay fixed nor follow a hand")
    if recorded is None:
        return find(view.watch(STUDY), view.starts(), view.unknowns, offsets)
    if settings.poses == "given":
        return Verdict("unchecked", None if view.unknowns.focal else recorded, reason="--poses is given")
    verdict = check(functools.cache(view.watch), recorded, view.unknowns, offsets)
    # Links that were drawn from a pose in some other world, or of some other arm, would be wrong labels.
    is_in_base_frame = bool(recorded.hand or camera.on_robot or camera.keypoints)
    if verdict.outcome == "unchecked" and not is_in_base_frame:
        return dataclasses.replace(verdict, rig=None)
    return verdict


def _report(view: RobotView, verdict: Verdict) -> dict[str, Any]:
    """`meta["pose_check"]`. Pixels are the source's."""
    report: dict[str, Any] = {"outcome": verdict.outcome}
    rig, fit, pixel = verdict.rig, verdict.fit, view.footage.camera.size[0] / view.size[0]
    if verdict.reason:
        report["reason"] = verdict.reason
    if rig is None:
        return report
    report["carrier"] = rig.hand.name if rig.hand else "base"
    if rig.hand:
        report["cam_to_link"] = rig.cam_to_carrier.round(6).tolist()
    if np.isfinite(view.footage.camera.time_s).all():
        report["time_offset_s"] = round(rig.time_offset_s, 4)
    if np.any(rig.joint_offsets):
        report["joint_offsets"] = view.robot.by_joint(rig.joint_offsets)
    if fit is not None:
        report |= {
            "inliers": fit.inliers,
            "error_px": round(fit.error_px * pixel, 2),
            "uncertainty_m": round(fit.uncertainty_m, 3),
            "uncertainty_deg": round(fit.uncertainty_deg, 1),
        }
        if view.unknowns.focal:
            report["focal_uncertainty"] = round(fit.focal_uncertainty, 3)
    if verdict.recorded_shift_px is not None and rig.hand is None:
        report["recorded_error_px"] = round(verdict.recorded_shift_px * pixel, 2)
    return report


def _arrays(view: RobotView, rig: Rig) -> dict[str, Array]:
    """A fixed camera has one pose, and a wrist camera has one for each frame."""
    positions = view.positions(rig)
    return {
        "positions": positions,
        "intrinsics": resize_intrinsics(rig.intrinsics, view.size, view.footage.camera.size),
        "cam_to_world": rig.cam_to_world(view.robot.link_poses(positions)) if rig.hand else rig.cam_to_carrier,
    }


def look(footage: Footage, model: None, settings: Settings) -> Findings:
    name = settings.robot or footage.episode.robot
    assert name
    view = RobotView(footage, load_robot(name))
    verdict = _verdict(view, settings)
    notes = {
        "report": _report(view, verdict),
        "robot": view.robot.to_json(),
    }
    return Findings({} if verdict.rig is None else _arrays(view, verdict.rig), notes)


def _poses(camera: Camera, findings: Findings) -> Array:
    found, outcome = findings.arrays["cam_to_world"], findings.notes["report"]["outcome"]
    is_fixed = found.ndim == 2
    if camera.cam_to_world is not None and is_fixed and outcome in ("kept", "unchecked"):
        return camera.cam_to_world
    poses = np.array(np.broadcast_to(found, (len(camera.time_s), 4, 4)))
    unknown = ~np.isfinite(poses).all(axis=(1, 2))
    if camera.cam_to_world is not None and not is_fixed and np.isfinite(camera.cam_to_world).any():
        # A source leaves out the pose of a frame that only repeats the picture before it.
        unknown |= ~np.isfinite(camera.cam_to_world).all(axis=(1, 2))
    poses[unknown] = np.nan
    return poses


def amend(camera: Camera, findings: Findings) -> Camera:
    report = findings.notes["report"]
    outcome = report["outcome"]
    meta = {**camera.meta, "pose_check": report, "outcomes": {**camera.meta.get("outcomes", {}), "poses": outcome}}
    if outcome in ("rejected", "not_found"):
        camera = dataclasses.replace(camera, cam_to_world=None, keypoints=None)
    if not findings.arrays:
        return dataclasses.replace(camera, meta=meta)
    if outcome in ("found", "replaced"):
        meta["pose_source"] = "calibrated"
    if camera.intrinsics is None:
        camera = dataclasses.replace(camera, intrinsics=findings.arrays["intrinsics"])
        meta["intrinsics_source"] = "estimated"
    robot = Robot.from_json(findings.notes["robot"])
    poses = marker_poses(robot.keypoints, robot.link_poses(findings.arrays["positions"])).astype(np.float32)
    known = np.asarray(np.isfinite(poses).all(axis=(2, 3)))
    poses[~known] = np.nan
    return dataclasses.replace(
        camera,
        cam_to_world=_poses(camera, findings),
        keypoints=Keypoints(tuple(marker.name for marker in robot.keypoints), poses, known),
        mount=camera.mount or ("fixed" if report["carrier"] == "base" else "wrist"),
        has_robot_links=True,
        meta=meta,
    )


def seen_links(findings: Findings | None, frames: Array) -> tuple[Robot, Array] | None:
    """The robot, and (T,L,4,4) from its links to the camera at these source frames, NaN where the joints are unknown.

    `findings` are this pass's. The result is None for a camera that is not calibrated.
    """
    if findings is None or not findings.arrays:
        return None
    robot, poses = Robot.from_json(findings.notes["robot"]), findings.arrays["cam_to_world"]
    if poses.ndim == 3:
        poses = poses[frames, None]
    return robot, np.linalg.inv(poses) @ robot.link_poses(findings.arrays["positions"][frames])


def add_skeleton(clip: Clip, model: None, settings: Settings) -> Clip:
    findings = clip.findings["calibration"]
    if not findings.arrays:
        return clip
    robot, positions = Robot.from_json(findings.notes["robot"]), findings.arrays["positions"]
    bones = robot.bones(robot.link_poses(positions[clip.fields["frame_index"]]))
    return clip.with_fields(skeleton=bones.astype(np.float32))


def _why_off(settings: Settings) -> str:
    if settings.poses == "estimate" or (settings.poses == "given" and not settings.robot):
        return f"--poses is {settings.poses}"
    return ""


LABELLER = Labeller(
    name="calibration",
    version=1,
    apply=add_skeleton,
    provides=(
        "cam_to_world",
        "intrinsics",
        "keypoints",
        "keypoints_visible",
        "keypoint_poses",
        "skeleton",
        "robot_links",
    ),
    requires=lambda settings, available: () if settings.robot else ("known_robot",),
    settings=("poses",),
    why_off=_why_off,
    look=look,
    amend=amend,
)
