"""Frames and calibration that a caller holds in memory, as a Camera."""

import dataclasses
from typing import Any

import numpy as np

from motionshards.errors import EpisodeError, UsageError
from motionshards.geometry.camera import is_rigid
from motionshards.media.frame_size import check_frame_size
from motionshards.media.images import sized_frame
from motionshards.schema.arrays import Array
from motionshards.schema.episode import Camera
from motionshards.sources.calibration import check_queries, checked_intrinsics
from motionshards.sources.cameras import Read, with_right_eye
from motionshards.sources.depth import Depth, RawImages, with_depth
from motionshards.sources.frames.description import Calibration
from motionshards.sources.frames.pose_check import with_poses_checked
from motionshards.sources.frames.pose_files import Convention, WrittenPoses


def _frames(name: str, value: Any) -> Array:
    try:
        frames = np.asarray(value)
    except ValueError as error:
        raise UsageError(f"the frames of {name} must all have one size") from error
    if frames.ndim != 4 or frames.shape[3] != 3 or frames.dtype != np.uint8:
        raise UsageError(f"{name} must be (T,H,W,3) uint8 RGB, but is {frames.shape} {frames.dtype}")
    return frames


def _positive(name: str, value: float) -> float:
    if not 0 < value < np.inf:
        raise UsageError(f"{name} must be a number above 0, not {value!r}")
    return float(value)


def _reader(frames: Array) -> Read:
    size = frames.shape[2], frames.shape[1]
    return lambda request: (sized_frame(frames[index], request, size, "rgb") for index in request.indices)


def camera_of_frames(rgb: Any, fps: float | None) -> Camera:
    frames = _frames("rgb", rgb)
    size = frames.shape[2], frames.shape[1]
    check_frame_size("rgb", size)
    time_s = np.arange(len(frames)) / (np.nan if fps is None else _positive("fps", fps))
    return Camera("camera", size, time_s, _reader(frames), meta={"fps_assumed": False})


def _queries(camera: Camera, value: Any) -> Array:
    queries = np.asarray(value, float)
    if queries.ndim != 2 or queries.shape[1] != 3:
        raise UsageError(f"queries must be (N,3) rows of frame, x and y, but its shape is {queries.shape}")
    check_queries(queries, camera, camera.size, "queries")
    return queries


def _poses(camera: Camera, value: Any) -> Array:
    poses = np.array(value, float)
    if poses.shape not in ((4, 4), (len(camera.time_s), 4, 4)):
        raise UsageError(f"cam_to_world must be (4,4) or ({len(camera.time_s)},4,4), but its shape is {poses.shape}")
    poses = np.broadcast_to(poses, (len(camera.time_s), 4, 4)).copy()
    known = np.isfinite(poses).all(axis=(1, 2))
    if len(bad := np.flatnonzero(known & ~is_rigid(poses))):
        raise UsageError(f"cam_to_world[{bad[0]}] is not a rotation and a translation with a last row of 0 0 0 1")
    poses[~known] = np.nan
    return poses


def _depth(camera: Camera, value: Any, scale_m: float | None) -> Depth:
    raw, shape = np.asarray(value), (len(camera.time_s), *camera.size[::-1])
    if raw.shape != shape or raw.dtype.kind not in ("f" if scale_m is None else "fiu"):
        raise UsageError(
            f"depth must be {shape} floats, in metres, or come with depth_scale_m, but is {raw.shape} {raw.dtype}"
        )
    unit_m = None if scale_m is None else _positive("depth_scale_m", scale_m)

    def images(rows: Array) -> RawImages:
        return ((raw[row], "depth") for row in rows)

    return Depth("depth", "depth", np.arange(len(raw)), images, "depth_scale_m", unit_m, is_required=True)


def with_arrays(
    camera: Camera,
    queries: Any,
    intrinsics: Any,
    depth: Any,
    depth_scale_m: float | None,
    right: Any,
    baseline_m: float | None,
    cam_to_world: Any,
    check_poses: bool,
) -> Camera:
    """The camera with whichever of these are given, each checked against it."""
    if (right is None) != (baseline_m is None):
        raise UsageError("right and baseline_m go together: give both or neither")
    if right is not None and intrinsics is None:
        raise UsageError("depth from the right eye needs intrinsics too")
    if queries is not None:
        camera = dataclasses.replace(camera, queries=_queries(camera, queries))
    if intrinsics is not None:
        camera = dataclasses.replace(camera, intrinsics=checked_intrinsics(intrinsics, camera.size, "intrinsics"))
    if baseline_m is not None:
        rights = _frames("right", right)
        if rights.shape[:3] != (len(camera.time_s), *camera.size[::-1]):
            raise UsageError(f"right must have as many frames as rgb, of the same size, but is {rights.shape}")
        camera = with_right_eye(camera, _reader(rights), _positive("baseline_m", baseline_m))
    if depth is not None:
        camera = with_depth(camera, _depth(camera, depth, depth_scale_m), Calibration())
    if cam_to_world is None:
        return camera
    poses = _poses(camera, cam_to_world)
    camera = dataclasses.replace(camera, cam_to_world=poses)
    if not check_poses:
        return camera
    try:
        written, stated = WrittenPoses(poses, Convention()), Calibration(where="cam_to_world")
        return with_poses_checked(camera, written, lambda poses, rows: poses[rows], stated)
    except EpisodeError as error:
        problem = str(error).rpartition("; ")[0] or str(error)
        raise UsageError(f"{problem}; convert them, or pass check_poses=False") from error
