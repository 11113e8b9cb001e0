"""How far the images disagree with the camera's poses, and which frame is to blame."""

import functools
import itertools
import math
from collections.abc import Callable

import numpy as np

from motionshards.geometry.camera import inside, pixel_grid, project, rays_through, transform
from motionshards.geometry.flow import length, sample
from motionshards.geometry.still_points import STILL_SHARE, predicted_pixels
from motionshards.labels.quality.errors import Fields, FrameError
from motionshards.schema.arrays import Array
from motionshards.schema.episode import pace_s

_GAP_S = 0.33
"""Frames are compared over this long, since an error in the poses grows with time faster than noise does."""
_NOISE_PX = 0.5
_POINTS = 300
_MIN_POINTS = 20


def track_depths(clip: Fields, t: int) -> Array:
    """(N,) metres along the camera's axis."""
    pose = clip["cam_to_world"][t]
    return (clip["tracks_3d"][t] - pose[:3, 3]) @ pose[:3, 2]


def still_tracks(clip: Fields, usable: Array, most: int) -> Array:
    """The numbers of at most so many of the `usable` tracks. They are the background's, if that has enough."""
    background = usable & (clip.get("tracks_role", 0) == 0)
    if background.sum() >= _MIN_POINTS:
        usable = background
    return np.flatnonzero(usable)[:: math.ceil(usable.sum() / most) or 1]


def _track_matches(clip: Fields, other: int, t: int) -> tuple[Array, Array, Array]:
    """The same points in frame `other` and in frame `t`, and their depth in `other`, or NaN."""
    chosen = still_tracks(clip, clip["tracks_visible"][other] & clip["tracks_visible"][t], _POINTS)
    depth_m = np.full(len(chosen), np.nan)
    if "tracks_3d" in clip:
        depth_m = track_depths(clip, other)[chosen]
    return clip["tracks"][other, chosen], clip["tracks"][t, chosen], depth_m


def _flow_matches(clip: Fields, other: int, t: int) -> tuple[Array, Array, Array]:
    """As `_track_matches`, by following the flow from the earlier frame to the later."""
    size = clip["meta"]["size"]
    step = math.ceil(math.sqrt(size[0] * size[1] / _POINTS))
    early = late = pixel_grid(size)[step // 2 :: step, step // 2 :: step].reshape(-1, 2)
    for pair in range(min(other, t), max(other, t)):
        x, y = late.round().astype(int).clip(0, np.subtract(size, 1)).T
        late = late + sample(clip["flow"][pair], late)
        kept = clip["flow_valid"][pair, y, x] & inside(late, size)
        early, late = early[kept], late[kept]
    start, end = (early, late) if other < t else (late, early)
    if "depth" not in clip:
        return start, end, np.full(len(start), np.nan)
    return start, end, sample(clip["depth"][other], start)


def _against(clip: Fields, t: int, other: int) -> FrameError | None:
    """How far the points of frame `t` are from where the poses put those of frame `other`."""
    poses = clip["cam_to_world"][[other, t]]
    if not np.isfinite(poses).all():
        return None
    matches = _track_matches if "tracks" in clip else _flow_matches
    start, found, depth_m = matches(clip, other, t)
    if len(start) < _MIN_POINTS:
        return None
    with_depth = depth_m > 0
    depth_m = np.where(with_depth, depth_m, np.nan)
    if with_depth.sum() >= _MIN_POINTS:
        start, found, depth_m = start[with_depth], found[with_depth], depth_m[with_depth]
    expected = predicted_pixels(start, found, depth_m, clip["intrinsics"], np.linalg.inv(poses[1]) @ poses[0])
    sizes = np.nan_to_num(length(found - expected), nan=max(clip["meta"]["size"]))
    return FrameError(float(np.sort(sizes)[int(STILL_SHARE * len(sizes))]), found, sizes, expected)


def _gap(time_s: Array) -> int:
    """In frames. Every frame has another that far before or after it."""
    return min(max(2, round(_GAP_S / pace_s(time_s))), len(time_s) // 2)


def _blamed(clip: Fields, t: int, against: Callable[[int, int], FrameError | None]) -> FrameError | None:
    """Frame `t` against the one a third of a second earlier, or near the clip's start as much later.

    If most of that error arises in one step that is not this frame's own, then another frame is wrong, or the poses
    jump there. This frame is then held only against its neighbour.
    """
    if not {"cam_to_world", "intrinsics"} <= clip.keys() or not {"tracks", "flow"} & clip.keys():
        return None
    gap = _gap(clip["time"])
    path = range(t, t - gap - 1, -1) if t >= gap else range(t, t + gap + 1)
    whole = against(t, path[-1])
    if whole is None or whole.value < _NOISE_PX:
        return whole
    own, *others = (against(*step) for step in itertools.pairwise(path))
    largest_px = max((step.value for step in others if step), default=0)
    if largest_px > whole.value / 2 and (own is None or own.value < largest_px / 3):
        return own
    return whole


def pose_error(clip: Fields, t: int) -> FrameError | None:
    return _blamed(clip, t, functools.partial(_against, clip))


def _camera_moves(clip: Fields) -> bool:
    """Whether the poses ever move the middle of the image by a pixel, for things that are a metre away."""
    poses = clip["cam_to_world"][np.isfinite(clip["cam_to_world"]).all(axis=(1, 2))]
    xy = np.multiply(clip["meta"]["size"], [[0.25, 0.5], [0.75, 0.5]])
    moved = transform(np.linalg.inv(poses) @ poses[:1], rays_through(xy, clip["intrinsics"]))
    return bool((length(project(moved, clip["intrinsics"]) - xy) >= 1).any())


def pose_errors_px(clip: Fields) -> list[float | None]:
    """Nothing where poses and images agree that the camera stands still, since that does not test the poses."""
    against = functools.cache(functools.partial(_against, clip))
    errors = [_blamed(clip, t, against) for t in range(len(clip["time"]))]
    known = [error.value for error in errors if error]
    if not known or (max(known) < 1 and not _camera_moves(clip)):
        return []
    return [error.value if error else None for error in errors]


def pose_jumps_mm(clip: Fields) -> list[float | None]:
    """How much further the camera moves into each frame than it plausibly could, given its steps around there.

    This needs no picture. Without depth, the pictures cannot show that a pose is in the wrong place, since
    everything in them might be far away.
    """
    if "cam_to_world" not in clip or not clip["meta"].get("metric_scale", True):
        return []
    places_mm = 1000 * clip["cam_to_world"][:, :3, 3]
    steps_mm = np.linalg.norm(np.diff(places_mm, axis=0), axis=1)
    # After frames that were dropped, the camera may have come further.
    stretch = np.fmax(np.diff(clip["time"]) / pace_s(clip["time"]), 1)
    jumps_mm: list[float | None] = []
    for t, place_mm in enumerate(places_mm):
        around_mm = steps_mm[max(t - 5, 0) : t + 5]
        around_mm = np.sort(around_mm[np.isfinite(around_mm)])
        if len(around_mm) < 3:
            jumps_mm.append(None)
            continue
        # Two frames are asked, so that the frame after a wrong one is not blamed for its way back.
        others = [t - 2, t - 1] if t >= 2 else [1 - t, 2]
        moved_mm = np.linalg.norm(places_mm[others] - place_mm, axis=1).min()
        usual_mm = around_mm[-3]  # One wrong pose makes the two largest steps.
        jumps_mm.append(np.maximum(moved_mm - 3 * usual_mm * stretch[max(t - 1, 0)], 0))
    return jumps_mm
