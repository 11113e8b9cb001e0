"""Holds a camera's poses against its pictures, to tell when they are in another convention than the stated one."""

import dataclasses
import itertools
import json
from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.camera import resize_intrinsics
from motionshards.geometry.still_points import STILL_SHARE, distance_to_prediction
from motionshards.media.frame_size import scaled_size
from motionshards.schema.arrays import Array
from motionshards.schema.episode import Camera, Frame, FrameRequest, pace_s
from motionshards.sources.cameras import with_warnings
from motionshards.sources.frames.description import Calibration
from motionshards.sources.frames.pose_files import AXES, Convention, WrittenPoses
from motionshards.sources.frames.poses import Placing

_SHORT_SIDE = "240"
_GAP_S = 0.2
_PAIRS = 3
_MIN_POINTS = 20
_WRONG_PX = 1.5
_BETTER = 3
"""Another convention is named if its error is this many times smaller."""
_LEAST_STILL_SHARE = 0.05
"""However much moves before a still camera, this share of the picture's corners does not."""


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
    gap = int(np.clip(round(_GAP_S / pace_s(camera.time_s)), 1, max(1, (frames - 1) // _PAIRS)))
    offsets = gap * np.arange(min(_PAIRS, frames - 1) + 1)
    change = np.linalg.norm(poses[gap:] - poses[:-gap], axis=(1, 2))
    least = np.nan_to_num(np.min([change[each : frames - offsets[-1] + each] for each in offsets[:-1]], axis=0))
    return np.argmax(least) + offsets if least.max() > 1e-9 else offsets[:0]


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


def _pairs(camera: Camera, rows: Array) -> Iterator[_Matches]:
    """The points that each two of these frames share, where the picture moves."""
    if not len(rows):
        return
    size = scaled_size(camera.size, _SHORT_SIDE)
    request = FrameRequest(rows, size, size, depth=camera.own_depth is not None)
    for index, (first, second) in enumerate(itertools.pairwise(camera.read(request))):
        if pair := _match(rows[index : index + 2], first, second):
            yield pair


def _small_intrinsics(camera: Camera, intrinsics: Array) -> Array:
    return resize_intrinsics(intrinsics, camera.size, scaled_size(camera.size, _SHORT_SIDE))


def best_fitting(camera: Camera, candidates: Sequence[Array]) -> int | None:
    """Which of several (T,4,4) trajectories fits the pictures clearly better than the others, if one does."""
    if camera.intrinsics is None or len(camera.time_s) < 2:
        return None
    pairs = list(_pairs(camera, _liveliest_frames(camera, candidates[0])))
    if not pairs:
        return None
    intrinsics = _small_intrinsics(camera, camera.intrinsics)
    errors_px = [
        np.mean([np.median(pair.errors_px(poses[pair.rows], intrinsics)) for pair in pairs]) for poses in candidates
    ]
    best, second = np.sort(errors_px)[:2]
    return int(np.argmin(errors_px)) if _BETTER * best < second and second > _WRONG_PX else None


def view_moves(camera: Camera) -> bool:
    """Whether nearly the whole picture moves at one of a few moments, which it cannot for a still camera."""
    frames = len(camera.time_s)
    if frames < 2:
        return False
    gap = int(np.clip(round(_GAP_S / pace_s(camera.time_s)), 1, max(1, frames // _PAIRS)))
    for first in np.unique(np.linspace(0, frames - 1 - gap, _PAIRS + 2)[1:-1].astype(int)):
        for pair in _pairs(camera, np.array([first, first + gap])):
            is_spread = (np.ptp(pair.start, axis=0) > np.divide(scaled_size(camera.size, _SHORT_SIDE), 2)).all()
            if is_spread and np.quantile(np.linalg.norm(pair.end - pair.start, axis=1), _LEAST_STILL_SHARE) > 1:
                return True
    return False


def _as_keys(convention: Convention, stated: Calibration) -> dict[str, Any]:
    return {
        "pose_axes": convention.axes,
        "pose_inverted": convention.is_inverse != (stated.pose_key == "world_to_cam"),
        "pose_scale_m": convention.scale_m,
        "quaternion_order": convention.quaternion_order,
    }


def _spelt(keys: dict[str, Any]) -> str:
    return " and ".join(f'"{name}": {json.dumps(value)}' for name, value in keys.items())


def _better_keys(camera: Camera, written: WrittenPoses, place: Placing, stated: Calibration) -> list[dict[str, Any]]:
    """If the poses do not fit the pictures, each smallest change of keys with which they would."""
    if camera.intrinsics is None or camera.cam_to_world is None or len(camera.time_s) < 2:
        return []
    intrinsics, pairs, wrong_px = _small_intrinsics(camera, camera.intrinsics), [], []
    for pair in _pairs(camera, _liveliest_frames(camera, camera.cam_to_world)):
        pairs.append(pair)
        wrong_px.append(np.quantile(pair.errors_px(camera.cam_to_world[pair.rows], intrinsics), STILL_SHARE))
        if wrong_px[-1] < _WRONG_PX:
            return []
    if not pairs:
        return []
    fitting, own = [], _as_keys(written.convention, stated)
    for other in _other_conventions(written):
        poses = written.cam_to_world(other)
        error_px = np.mean([np.median(pair.errors_px(place(poses, pair.rows), intrinsics)) for pair in pairs])
        if error_px < np.mean(wrong_px) / _BETTER:
            changes = {name: value for name, value in _as_keys(other, stated).items() if value != own[name]}
            fitting.append((len(changes), error_px, changes))
    if not fitting:
        return []
    fewest, best_px = min(each[:2] for each in fitting)
    return [changes for count, error_px, changes in fitting if count == fewest and error_px < 1.5 * best_px + 0.2]


def with_poses_checked(camera: Camera, written: WrittenPoses, place: Placing, stated: Calibration) -> Camera:
    """Fails if the poses fit the pictures only in another convention, unless the user has stated the key at issue."""
    better = _better_keys(camera, written, place, stated)
    if not better:
        return camera
    problem = f'the poses of camera "{camera.name}" do not fit its pictures, but would with '
    problem += ", or with ".join(map(_spelt, better))
    unsettled = [changes for changes in better if all(getattr(stated, name) is None for name in changes)]
    if not unsettled:
        return with_warnings(camera, problem)
    own = _as_keys(written.convention, stated)
    as_given = {name: own[name] for changes in unsettled for name in changes}
    raise EpisodeError(f"{stated.where}: {problem}; to keep them as they are, state {_spelt(as_given)}")
