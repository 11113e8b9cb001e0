"""The pose step: estimates a clip's camera poses, or refines the source's."""

import ctypes
import dataclasses
import importlib
import signal
from typing import TYPE_CHECKING, Any

import numpy as np

from motionshards.clip import Clip
from motionshards.errors import UsageError
from motionshards.geometry.camera import resize_intrinsics, resize_points
from motionshards.labels.labeller import Labeller
from motionshards.schema.arrays import Array
from motionshards.settings import Settings

if TYPE_CHECKING:
    from motionshards.models.odometry.estimating import Estimate

_LANDMARKS = 250
_get_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
_set_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(("PyOS_setsig", ctypes.pythonapi))


def load_solver(settings: Settings) -> Any:
    """The module that estimates poses. It is imported only here, since it needs an extra and is slow to load."""
    # Importing COLMAP takes over SIGTERM, which must stay the program's. `signal` works on the main thread only.
    handler = _get_handler(signal.SIGTERM)
    try:
        return importlib.import_module("motionshards.models.odometry.estimating")
    except ImportError as error:
        chosen = f"--poses {settings.poses}" if settings.solves_poses else f"--depth {settings.depth}"
        raise UsageError(f"{chosen} cannot load its solver ({error}): pip install 'motionshards[poses]'") from error
    finally:
        _set_handler(signal.SIGTERM, handler)


def _rounded(values: Array, digits: int) -> list[float | None]:
    return [round(value, digits) if np.isfinite(value) else None for value in values.tolist()]


def _landmarks(clip: Clip, corners: Array, frame: int) -> list[list[float]]:
    """A frame's triangulated corners as x, y and depth. Neighbouring clips compare their scales by these."""
    x_y_depth = corners[(corners[:, 0] == frame) & np.isfinite(corners[:, 4]), 2:][:_LANDMARKS]
    xy = resize_points(x_y_depth[:, :2], clip.label_size, clip.size)
    return np.column_stack([xy.round(1), x_y_depth[:, 2].round(4)]).tolist()


def _with_estimate(clip: Clip, estimate: "Estimate", source: str) -> Clip:
    clip = dataclasses.replace(clip, corners=estimate.corners).with_fields(cam_to_world=estimate.cam_to_world)
    return clip.with_meta(
        pose_source=source,
        pose_scores=_rounded(estimate.scores, 3),
        pose_failures={str(frame): reason for frame, reason in estimate.failures.items()},
        ego_motion_removed=True,
    )


def _estimate(clip: Clip, solver: Any) -> Clip:
    given, intrinsics = clip.fields.get("cam_to_world"), clip.label_intrinsics
    if find_focal := intrinsics is None:
        intrinsics = solver.guessed_intrinsics(clip.meta.get("source_size", clip.size), clip.label_size)
    stereo = clip.meta.get("depth_source") == "stereo"
    estimate = solver.estimate_poses(clip.label_rgb, intrinsics, clip.depth_m, find_focal, stereo)
    metric = clip.depth_m is not None
    clip = _with_estimate(clip, estimate, "estimated").with_meta(
        camera_motion=estimate.motion, metric_scale=metric, intrinsics_source="estimated" if find_focal else "given"
    )
    if find_focal:
        stored = resize_intrinsics(estimate.intrinsics, clip.label_size, clip.size)
        clip = dataclasses.replace(clip, label_intrinsics=estimate.intrinsics).with_fields(intrinsics=stored)
        clip = clip.with_meta(focal_guessed=bool(np.allclose(estimate.intrinsics, intrinsics)))
    if not metric:
        ends = {"first": 0, "last": len(clip.rgb) - 1}
        clip = clip.with_meta(pose_landmarks={end: _landmarks(clip, estimate.corners, t) for end, t in ends.items()})
    if given is not None and "keypoint_poses" in clip.fields:
        # Joints are measured from the camera, so they follow it into the new world, if that is in metres.
        joints = (estimate.cam_to_world @ np.linalg.inv(given))[:, None] @ clip.fields["keypoint_poses"]
        clip = clip.with_fields(keypoint_poses=np.where(metric, joints, np.nan).astype(np.float32))
    return clip


def _refine(clip: Clip, solver: Any) -> Clip:
    given = clip.fields["cam_to_world"]
    estimate = solver.refine_poses(clip.label_rgb, clip.label_intrinsics, clip.depth_m, given)
    refined = estimate.cam_to_world
    if np.allclose(refined, given, rtol=0, atol=1e-9, equal_nan=True):
        return dataclasses.replace(clip, corners=estimate.corners)
    chord = np.linalg.norm(refined[:, :3, :3] - given[:, :3, :3], axis=(1, 2))
    return _with_estimate(clip, estimate, "refined").with_meta(
        metric_scale=True,
        frame_keys=[*clip.meta.get("frame_keys", ()), "pose_moved_m", "pose_turned_deg"],
        intrinsics_source=clip.meta.get("intrinsics_source", "given"),
        pose_moved_m=_rounded(np.linalg.norm(refined[:, :3, 3] - given[:, :3, 3], axis=1), 5),
        pose_turned_deg=_rounded(np.degrees(2 * np.arcsin(np.minimum(chord / np.sqrt(8), 1))), 3),
    )


LABELLER = Labeller(
    name="poses",
    version=2,
    apply=lambda clip, solver, settings: (_refine if settings.poses == "refine" else _estimate)(clip, solver),
    provides=("cam_to_world", "intrinsics"),
    requires=lambda settings, available: ("cam_to_world", "intrinsics") if settings.poses == "refine" else (),
    uses=("depth",),
    build=load_solver,
    settings=("poses",),
    why_off=lambda settings: "" if settings.solves_poses else f"--poses is {settings.poses}",
)
