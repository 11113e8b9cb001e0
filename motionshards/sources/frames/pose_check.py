"""Holds a camera's poses against its pictures, to tell when they are in another convention than the stated one."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import cv2
import numpy as np

from motionshards.geometry.camera import resize_intrinsics
from motionshards.geometry.still_points import STILL_SHARE, distance_to_prediction
from motionshards.media.frame_size import scaled_size
from motionshards.schema.arrays import Array
from motionshards.schema.episode import Camera, Frame, FrameRequest
from motionshards.sources.frames.pose_files import AXES, Convention, WrittenPoses

_SHORT_SIDE = "240"
_GAP_S = 0.2
_PAIRS = 3
_MIN_POINTS = 20
_WRONG_PX = 1.5
_BETTER = 3
"""Another convention is named if its error is this many times smaller."""
_NAMES = {"opencv": "OpenCV", "opengl": "OpenGL", "ros": "ROS body", "unity": "Unity"}


@dataclasses.dataclass(frozen=True)
class _Matches:
    rows: Array
    start: Array
    end: Array
    depth_m: Array

    def errors_px(self, cam_to_world: Array, intrinsics: Array) -> Array:
        first, second = cam_to_world
        errors = distance_to_prediction(self.start, self.end, self.depth_m, intrinsics, np.linalg.inv(second) @ first)
        return np.nan_to_num(errors, nan=np.inf)


def _liveliest_frames(camera: Camera, poses: Array) -> Array:
    """A few evenly spaced frames over which the poses change most; none if they never change."""
    frames = len(poses)
    step_s = max(np.ptp(camera.time_s) / (frames - 1), 1e-6)
    gap = int(np.clip(round(_GAP_S / step_s), 1, max(1, (frames - 1) // _PAIRS)))
    offsets = gap * np.arange(min(_PAIRS, frames - 1) + 1)
    change = np.linalg.norm(poses[gap:] - poses[:-gap], axis=(1, 2))
    least = np.nan_to_num(np.min([change[each : frames - offsets[-1] + each] for each in offsets[:-1]], axis=0))
    return np.argmax(least) + offsets if least.max() > 0 else offsets[:0]


def _match(rows: Array, first: Frame, second: Frame) -> _Matches | None:
    before, after = (cv2.cvtColor(each.rgb, cv2.COLOR_RGB2GRAY) for each in (first, second))
    start = cv2.goodFeaturesToTrack(before, 300, 0.01, min(before.shape) / 40)
    if start is None:
        return None
    end, found, _ = cv2.calcOpticalFlowPyrLK(before, after, start, None, winSize=(15, 15), maxLevel=4)
    back = cv2.calcOpticalFlowPyrLK(after, before, end, None, winSize=(15, 15), maxLevel=4)[0]
    start, end, back = (each.reshape(-1, 2).astype(float) for each in (start, end, back))
    kept = found.ravel().astype(bool) & (np.linalg.norm(back - start, axis=1) < 0.5)
    x, y = start.round().astype(int).T
    depth_m = np.full(len(start), np.nan) if first.depth_m is None else first.depth_m[y, x]
    if (kept & np.isfinite(depth_m)).sum() >= _MIN_POINTS:
        kept &= np.isfinite(depth_m)
    if kept.sum() < _MIN_POINTS or np.median(np.linalg.norm(end - start, axis=1)[kept]) < 1:
        return None
    return _Matches(rows, start[kept], end[kept], depth_m[kept])


def _other_conventions(written: WrittenPoses) -> Iterator[Convention]:
    stated = written.convention
    orders = ("xyzw", "wxyz") if written.values.ndim == 2 else (stated.quaternion_order,)
    options = itertools.product(AXES, (False, True), sorted({stated.scale_m, 1, 0.01, 0.001}), orders)
    return (each for each in itertools.starmap(Convention, options) if each != stated)


def _changes(stated: Convention, other: Convention) -> list[str]:
    direction = 'world-to-camera ("world_to_cam")' if other.is_inverse else 'camera-to-world ("cam_to_world")'
    words = (
        f'in {_NAMES[other.axes]} axes ("pose_axes": "{other.axes}")',
        direction,
        f'in units of {other.scale_m:g} m ("pose_scale_m": {other.scale_m:g})',
        f'ordered {other.quaternion_order} ("quaternion_order": "{other.quaternion_order}")',
    )
    pairs = zip(words, dataclasses.astuple(stated), dataclasses.astuple(other), strict=True)
    return [word for word, own, theirs in pairs if own != theirs]


def convention_warning(camera: Camera, written: WrittenPoses, place: Callable[[Array, Array], Array]) -> str | None:
    """Says which conventions fit the pictures, if the stated one does not. It names no file, so it can be counted.

    `place` takes the written poses, converted, and some frames' numbers, and gives those frames' `cam_to_world`.
    """
    if camera.intrinsics is None or camera.cam_to_world is None or len(camera.time_s) < 2:
        return None
    rows, size = _liveliest_frames(camera, camera.cam_to_world), scaled_size(camera.size, _SHORT_SIDE)
    if not len(rows):
        return None
    intrinsics, pairs, wrong_px = resize_intrinsics(camera.intrinsics, camera.size, size), [], []
    reader: Any = camera.read(FrameRequest(rows, size, size, depth=camera.own_depth is not None))
    with contextlib.closing(reader) as frames:
        for index, (first, second) in enumerate(itertools.pairwise(frames)):
            if pair := _match(rows[index : index + 2], first, second):
                pairs.append(pair)
                wrong_px.append(np.quantile(pair.errors_px(camera.cam_to_world[pair.rows], intrinsics), STILL_SHARE))
                if wrong_px[-1] < _WRONG_PX:
                    return None
    if not pairs:
        return None
    errors_px = {}
    for other in _other_conventions(written):
        poses = written.cam_to_world(other)
        errors_px[other] = np.mean([np.median(pair.errors_px(place(poses, pair.rows), intrinsics)) for pair in pairs])
    fitting = {
        other: _changes(written.convention, other)
        for other in errors_px
        if errors_px[other] < np.mean(wrong_px) / _BETTER
    }
    if not fitting:
        return None
    fewest = [other for other, changes in fitting.items() if len(changes) == min(map(len, fitting.values()))]
    best_px = min(errors_px[other] for other in fewest)
    simplest = [" and ".join(fitting[other]) for other in fewest if errors_px[other] < 1.5 * best_px + 0.2]
    return (
        f'the poses of camera "{camera.name}" do not fit its pictures, but would if they were {", or ".join(simplest)}'
    )
