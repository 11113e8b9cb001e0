"""Frames and calibration that a caller holds in memory, as a Camera."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from motionshards.errors import UsageError
from motionshards.geometry.camera import is_rigid
from motionshards.geometry.depth import resize_depth
from motionshards.media.depth import check_unit, frames_for_unit, to_metres
from motionshards.media.frame_size import check_frame_size
from motionshards.media.images import resize_image
from motionshards.schema.arrays import Array
from motionshards.schema.episode import Camera, Frame, FrameRequest
from motionshards.sources.calibration import check_queries, checked_intrinsics
from motionshards.sources.frames.camera import DEFAULT_FPS
from motionshards.sources.frames.pose_check import convention_warning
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


def camera_of_frames(rgb: Any, fps: float | None) -> Camera:
    frames = _frames("rgb", rgb)
    size = frames.shape[2], frames.shape[1]
    check_frame_size("rgb", size)

    def read(request: FrameRequest) -> Iterator[Frame]:
        for index in request.indices:
            yield Frame(*(resize_image(frames[index], each) for each in (request.size, request.label_size)))

    time_s = np.arange(len(frames)) / _positive("fps", DEFAULT_FPS if fps is None else fps)
    return Camera("camera", size, time_s, read, meta={"fps_assumed": fps is None})


def _queries(camera: Camera, value: Any) -> Array:
    queries = np.asarray(value, float)
    if queries.ndim != 2 or queries.shape[1] != 3:
        raise UsageError(f"queries must be (N,3) rows of frame, x and y, but its shape is {queries.shape}")
    check_queries(queries, len(camera.time_s), camera.size, "queries")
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


def _depth(camera: Camera, value: Any, scale_m: float | None) -> Array:
    raw, shape = np.asarray(value), (len(camera.time_s), *camera.size[::-1])
    if raw.shape != shape or raw.dtype.kind not in ("f" if scale_m is None else "fiu"):
        raise UsageError(
            f"depth must be {shape} floats, in metres, or come with depth_scale_m, but is {raw.shape} {raw.dtype}"
        )
    scale_m = None if scale_m is None else _positive("depth_scale_m", scale_m)
    depth_m = np.stack([to_metres(each, scale_m, "depth") for each in raw])
    advice = "state depth_scale_m, which is 0.001 for millimetres and 1 for metres"
    check_unit(depth_m[frames_for_unit(len(raw))], "depth", advice, may_be_far=scale_m is not None)
    return depth_m


def _with_poses_checked(camera: Camera) -> Camera:
    if camera.cam_to_world is None:
        return camera
    written = WrittenPoses(camera.cam_to_world, Convention())
    if warning := convention_warning(camera, written, lambda poses, rows: poses[rows]):
        return dataclasses.replace(
            camera, meta={**camera.meta, "warnings": [*camera.meta.get("warnings", ()), warning]}
        )
    return camera


def with_arrays(
    camera: Camera,
    queries: Any,
    intrinsics: Any,
    depth: Any,
    depth_scale_m: float | None,
    right: Any,
    baseline_m: float | None,
    cam_to_world: Any,
) -> Camera:
    """The camera with whichever of these are given, each checked against it."""
    if (right is None) != (baseline_m is None):
        raise UsageError("right and baseline_m go together: give both or neither")
    if right is not None and intrinsics is None:
        raise UsageError("depth from the right eye needs intrinsics too")
    depth_m = None if depth is None else _depth(camera, depth, depth_scale_m)
    rights = None if right is None else _frames("right", right)
    if rights is not None and rights.shape[:3] != (len(camera.time_s), *camera.size[::-1]):
        raise UsageError(f"right must have as many frames as rgb, of the same size, but its shape is {rights.shape}")

    def read(request: FrameRequest) -> Iterator[Frame]:
        size = request.label_size
        for index, frame in zip(request.indices, camera.read(request), strict=False):
            yield dataclasses.replace(
                frame,
                right=resize_image(rights[index], size) if request.right and rights is not None else None,
                depth_m=resize_depth(depth_m[index], size) if request.depth and depth_m is not None else None,
            )

    given = dataclasses.replace(
        camera,
        read=read,
        queries=None if queries is None else _queries(camera, queries),
        intrinsics=None
        if intrinsics is None
        else checked_intrinsics(np.array(intrinsics, float), camera.size, "intrinsics"),
        cam_to_world=None if cam_to_world is None else _poses(camera, cam_to_world),
        baseline_m=None if baseline_m is None else _positive("baseline_m", baseline_m),
        own_depth=None if depth is None else "sensor",
    )
    return _with_poses_checked(given)
