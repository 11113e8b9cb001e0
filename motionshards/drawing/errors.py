"""The errors behind a sample's flags, frame by frame and point by point.

A stored score covers a whole clip and was made from everything that the build knew. These are made again from the
stored fields alone, so they follow the stored score closely but do not equal it.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from motionshards.drawing.colours import ERROR_COLOURS, FAR_PAST, Swatches
from motionshards.geometry.camera import inside, lift, pixel_grid, project, transform
from motionshards.geometry.flow import sample
from motionshards.quality.flags import limit_of
from motionshards.quality.poses import GAP_S, STILL_SHARE, predicted_pixels
from motionshards.schema.arrays import Array, Size

Fields = Mapping[str, Any]
"""A decoded sample."""
POSE, KEYPOINT, SURFACE = "pose_error_px", "keypoint_error_px", "camera_disagreement_mm"
EXPLANATIONS = {
    POSE: "A ring is where the poses put a still point, and its dot is where the point went in a third of a second.",
    KEYPOINT: "A ring is a projected joint, and its dot is that joint's track.",
    SURFACE: "A dot is the gap between this camera's surface and that of the camera that agrees with it best.",
}
SAME_MOMENT_S = 0.1
_POINTS = 600
_MIN_POINTS = 20


@dataclasses.dataclass(frozen=True)
class FrameError:
    value: float
    """The frame's score."""
    found: Array
    """(N,2) pixels: where each point is."""
    sizes: Array
    """(N,) each point's error, in the score's unit."""
    expected: Array | None = None
    """(N,2) pixels: where each point should be, for an error that lies within the picture."""
    against: str | None = None
    """The other camera, for an error between two."""

    def levels(self, limit: float) -> Array:
        """(N,) each point's place in ERROR_COLOURS."""
        return np.digitize(self.sizes, (limit, FAR_PAST * limit), right=True)


def error_swatches(score: str, size: Size) -> Swatches:
    limit, unit = limit_of(score, size), score.rpartition("_")[2]
    far = f"{FAR_PAST * limit:.3g} {unit}"
    return list(zip((f"up to {limit:.3g} {unit}", f"up to {far}", f"over {far}"), ERROR_COLOURS, strict=True))


def _grid(size: Size) -> Array:
    step = max(1, round(math.sqrt(size[0] * size[1] / _POINTS)))
    return pixel_grid(size)[min(step, size[1]) // 2 :: step, min(step, size[0]) // 2 :: step].reshape(-1, 2)


def _track_depths(clip: Fields, t: int) -> Array:
    return transform(np.linalg.inv(clip["cam_to_world"][t]), clip["tracks_3d"][t])[:, 2]


def _matches(clip: Fields, first: int, second: int) -> tuple[Array, Array, Array]:
    """The same points in two frames, from the tracks or else the flow, and their depth in `first`, if known."""
    if "tracks" in clip:
        kept = clip["tracks_visible"][[first, second]].all(axis=0)
        start, end = clip["tracks"][[first, second]]
        depth_m = _track_depths(clip, first) if "tracks_3d" in clip else np.full(len(start), np.nan)
        return start[kept], end[kept], depth_m[kept]
    early = late = _grid(clip["meta"]["size"])
    kept = np.ones(len(early), bool)
    for t in range(min(first, second), max(first, second)):
        kept &= sample(clip["flow_valid"][t].astype(np.float32), late) > 0.99
        late = late + sample(clip["flow"][t], late)
    start, end = (early[kept], late[kept]) if first < second else (late[kept], early[kept])
    return start, end, sample(clip["depth"][first], start) if "depth" in clip else np.full(len(start), np.nan)


def pose_error(clip: Fields, t: int) -> FrameError | None:
    """Against the frame a third of a second earlier, or as much later near the start of the clip."""
    last = len(clip["time"]) - 1
    if not last or not {"cam_to_world", "intrinsics"} <= clip.keys() or not {"tracks", "flow"} & clip.keys():
        return None
    gap = int(np.clip(round(GAP_S * last / max(np.ptp(clip["time"]), 1e-6)), 1, last))
    other = t - gap if t >= gap else min(t + gap, last)
    poses = clip["cam_to_world"][[other, t]]
    if not np.isfinite(poses).all():
        return None
    start, found, depth_m = _matches(clip, other, t)
    if len(start) < _MIN_POINTS:
        return None
    with_depth = depth_m > 0
    if with_depth.mean() > 0.5:
        start, found, depth_m = start[with_depth], found[with_depth], depth_m[with_depth]
    depth_m = np.where(depth_m > 0, depth_m, np.nan)
    expected = predicted_pixels(start, found, depth_m, clip["intrinsics"], np.linalg.inv(poses[1]) @ poses[0])
    sizes = np.linalg.norm(found - expected, axis=1)
    known = np.isfinite(sizes)
    if not known.any():
        return None
    return FrameError(float(np.quantile(sizes[known], STILL_SHARE)), found[known], sizes[known], expected[known])


def keypoint_error(clip: Fields, t: int) -> FrameError | None:
    """A joint that is in view while its track is lost counts as at least the limit, as in the stored score."""
    count = clip["meta"].get("query_counts", {}).get("keypoints")
    if not count or "tracks" not in clip or not (seen := clip["keypoints_visible"][t]).any():
        return None
    found, expected = clip["tracks"][t, :count][seen], clip["keypoints"][t, seen]
    lost_px = np.where(clip["tracks_visible"][t, :count][seen], 0, math.floor(limit_of(KEYPOINT, clip["meta"]["size"])))
    sizes = np.maximum(np.linalg.norm(found - expected, axis=1), lost_px)
    return FrameError(float(np.median(sizes)), found, sizes, expected)


def in_shared_world(meta: Fields) -> bool:
    """Whether a sample's poses are in the source's world, in metres, and so can be set beside another camera's."""
    return meta.get("pose_source") != "estimated" and meta.get("metric_scale", True)


@dataclasses.dataclass(frozen=True)
class Surface:
    """What one camera sees at one moment."""

    xy: Array
    """(N,2) pixels."""
    points: Array
    """(N,3) the same points in the world."""
    depth_at: Callable[[Array], Array]
    """The depth at any pixels (M,2); NaN where it is unknown."""
    intrinsics: Array
    world_to_cam: Array

    def gaps_mm(self, other: "Surface") -> Array:
        """(N,) how far each point lies from the other's surface, along its axis; NaN where that one sees none."""
        seen = transform(other.world_to_cam, self.points)
        ahead = seen[:, 2] > 0.01
        gaps = np.full(len(seen), np.nan)
        gaps[ahead] = 1000 * np.abs(seen[ahead, 2] - other.depth_at(project(seen[ahead], other.intrinsics)))
        return gaps


def _depth_from_tracks(clip: Fields, t: int) -> Callable[[Array], Array] | None:
    """Inverse depth is linear in the pixels on any plane, so it is what is interpolated between the tracks.

    The background's tracks are used alone if there are enough: those on a small mover would raise a tent around it.
    """
    from scipy.interpolate import LinearNDInterpolator
    from scipy.spatial import QhullError

    depth_m = _track_depths(clip, t)
    still = (depth_m > 0) & (clip.get("tracks_role", 0) == 0)
    known = np.flatnonzero(still if still.sum() >= _MIN_POINTS else depth_m > 0)
    known = known[:: max(1, math.ceil(len(known) / _POINTS))]
    if len(known) < _MIN_POINTS:
        return None
    try:
        inverse = LinearNDInterpolator(clip["tracks"][t, known], 1 / depth_m[known])
    except QhullError:  # They lie on one line.
        return None
    return lambda xy: 1 / inverse(xy)


def _sampled(depth_m: Array, xy: Array) -> Array:
    return np.where(inside(xy, (depth_m.shape[1], depth_m.shape[0])), sample(depth_m, xy), np.nan)


def surface_of(clip: Fields, t: int) -> Surface | None:
    """From the stored depth, or else from the 3D tracks, which a default build has."""
    if not {"cam_to_world", "intrinsics"} <= clip.keys() or not in_shared_world(clip["meta"]):
        return None
    pose, xy = clip["cam_to_world"][t], _grid(clip["meta"]["size"])
    if not np.isfinite(pose).all() or not {"depth", "tracks_3d"} & clip.keys():
        return None
    depth_at = functools.partial(_sampled, clip["depth"][t]) if "depth" in clip else _depth_from_tracks(clip, t)
    if depth_at is None:
        return None
    points = transform(pose, lift(xy, depth_at(xy), clip["intrinsics"]))
    return Surface(xy, points, depth_at, clip["intrinsics"], np.linalg.inv(pose))


def surface_error(own: Surface | None, others: Mapping[str, Surface | None]) -> FrameError | None:
    """Against the camera that agrees best, which puts the blame on the one wrong camera of three."""
    errors = []
    for name, other in others.items():
        if own is None or other is None:
            continue
        gaps = own.gaps_mm(other)
        both = np.concatenate([gaps, other.gaps_mm(own)])
        if np.isfinite(both).sum() >= _MIN_POINTS:
            known = np.isfinite(gaps)
            errors.append(FrameError(float(np.nanmedian(both)), own.xy[known], gaps[known], against=name))
    return min(errors, key=lambda error: error.value, default=None)
