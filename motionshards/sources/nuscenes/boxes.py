"""The annotated boxes: where they are at any image's time, how they move points, and how they project."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.camera import project, rays_through, transform
from motionshards.geometry.trajectories import between
from motionshards.schema.arrays import Array, Size
from motionshards.sources.nuscenes.scene import numbers, poses
from motionshards.sources.nuscenes.tables import Record

MARGIN_M = 0.1
"""Returns scatter about an object's surface, which is often its box's face too."""
UNSURE_MARGIN_M = 1.0
ROAD_BAND_M = 0.1
"""A return this close to a box's floor may be the road or a tyre."""

_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
_EDGES = np.array([(a, b) for a, b in itertools.combinations(range(8), 2) if (a ^ b).bit_count() == 1])


@dataclasses.dataclass(frozen=True)
class Boxes:
    """The boxes of one moment. Each has x forward, y left and z up, from its centre."""

    records: list[Record]
    """The annotation nearest in time."""
    box_to_world: Array
    size_m: Array
    """(N,3) length, width, height."""
    sure: Array
    """(N,) bool: annotated now, or at both keyframes around now. The others are extrapolated."""


class Annotations:
    def __init__(self, records: Sequence[Record], samples: Sequence[str]) -> None:
        self._records = records
        self._poses = poses(records, "sample_annotation") if records else np.empty((0, 4, 4))
        self._size_m = numbers(records, "size", (3,), "sample_annotation")[:, [1, 0, 2]]
        if (self._size_m <= 0).any():
            raise EpisodeError("sample_annotation.json has a size that is not positive")
        keyframe = {token: index for index, token in enumerate(samples)}
        column: dict[str, int] = {}
        columns = [column.setdefault(record["instance_token"], len(column)) for record in records]
        # The row of each object's annotation at each keyframe, or -1. Index -1 and one past the end have none.
        self._rows = np.full((len(samples) + 1, len(column)), -1)
        self._rows[[keyframe[record["sample_token"]] for record in records], columns] = range(len(records))
        if (self._rows >= 0).sum() < len(records):
            raise EpisodeError("sample_annotation.json has two boxes for one instance in one sample")

    def at(self, time_s: float, keyframe_s: Array) -> Boxes:
        """`keyframe_s` are one camera's own keyframe times: the lidar met what it sees at those times."""
        before, after = np.searchsorted(keyframe_s, time_s, "right") - 1, np.searchsorted(keyframe_s, time_s)
        # At a keyframe `after` is `before`, yet an object first annotated at the next one is already there.
        following = before + 1
        objects = np.flatnonzero((self._rows[before] >= 0) | (self._rows[following] >= 0))
        has_before, has_after = self._rows[before, objects] >= 0, self._rows[after, objects] >= 0
        # An object that ends or begins here keeps the motion of the interval next door, if it has one.
        near = np.where(has_before, before, following)
        far = np.where(has_before, np.where(has_after, after, before - 1), following + 1)
        far = np.where(self._rows[far, objects] >= 0, far, near)
        share = (time_s - keyframe_s[near]) / np.where(far == near, np.inf, keyframe_s[far] - keyframe_s[near])
        first, second = self._rows[near, objects], self._rows[far, objects]
        nearest = np.where(share > 0.5, second, first)
        return Boxes(
            [self._records[row] for row in nearest],
            between(self._poses[first], self._poses[second], share),
            self._size_m[nearest],
            has_before & has_after,
        )


def displacements(points: Array, now: Boxes, then: Boxes) -> Array:
    """(N,3): how far each world point moves with its box. Zero outside all boxes, NaN where unknown."""
    later = {
        record["instance_token"]: pose
        for record, pose, sure in zip(then.records, then.box_to_world, then.sure, strict=True)
        if sure
    }
    moved, closest = np.zeros_like(points), np.full(len(points), np.inf)
    for record, pose, size_m, sure in zip(now.records, now.box_to_world, now.size_m, now.sure, strict=True):
        local = transform(np.linalg.inv(pose), points)
        outside_m, height_m = (np.abs(local) - size_m / 2).max(axis=1), local[:, 2] + size_m[2] / 2
        # Where boxes overlap, a point goes with the one that it is deepest in.
        own = outside_m < np.minimum(closest, MARGIN_M if sure else UNSURE_MARGIN_M)
        own &= height_m > -ROAD_BAND_M
        closest[own], moved[own] = outside_m[own], np.nan
        if sure and record["instance_token"] in later:
            own &= height_m > ROAD_BAND_M
            moved[own] = transform(later[record["instance_token"]], local[own]) - points[own]
    return moved


def image_bounds(box_to_cam: Array, size_m: Array, intrinsics: Array, size: Size) -> Array:
    """(N,4) left, top, right, bottom of each box's part within view; NaN if it has none.

    That part's outline turns where a box's edge ends or leaves the view, and at image corners that it covers.
    """
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * size - 0.5
    rays = rays_through(corners, intrinsics)
    inward = np.cross(rays, np.roll(rays, -1, axis=0))
    vertices = transform(box_to_cam, _CORNERS * size_m[:, None])
    start, end = vertices[:, _EDGES[:, 0]], vertices[:, _EDGES[:, 1]]
    enter, leave = _span(start @ inward.T, (end - start) @ inward.T, 1)
    ends = [
        project(start + np.where(enter < leave, share, np.nan)[..., None] * (end - start), intrinsics)
        for share in (enter, leave)
    ]
    cam_to_box, half_m = np.linalg.inv(box_to_cam), size_m[:, None] / 2
    origin, along = cam_to_box[:, None, :3, 3], rays @ cam_to_box[:, :3, :3].swapaxes(1, 2)
    enter, leave = _span(np.dstack([half_m - origin, half_m + origin]), np.dstack([-along, along]), np.inf)
    outline = np.concatenate([*ends, np.where((enter < leave)[..., None], corners, np.nan)], axis=1)
    return np.hstack([np.fmin.reduce(outline, axis=1), np.fmax.reduce(outline, axis=1)])


def _span(offset: Array, slope: Array, limit: float) -> tuple[Array, Array]:
    """The least and greatest s in [0, limit] for which offset + s * slope >= 0 all along the last axis."""
    crossing = -offset / np.where(slope == 0, 1e-30, slope)
    enter, leave = np.where(slope >= 0, crossing, 0), np.where(slope < 0, crossing, limit)
    return enter.max(axis=-1).clip(0), leave.min(axis=-1).clip(max=limit)


def describe(boxes: Boxes, cam_to_world: Array, intrinsics: Array, size: Size) -> list[dict[str, Any]]:
    """The boxes within a camera's view, as JSON values."""
    from scipy.spatial.transform import Rotation  # Every build imports every source, and this is slow to load.

    bounds = image_bounds(np.linalg.inv(cam_to_world) @ boxes.box_to_world, boxes.size_m, intrinsics, size)
    shown = np.flatnonzero(boxes.sure & np.isfinite(bounds).all(axis=1))
    if not len(shown):
        return []
    xyzw = Rotation.from_matrix(boxes.box_to_world[shown, :3, :3]).as_quat(canonical=True)
    return [
        {
            "instance_token": boxes.records[row]["instance_token"],
            "annotation_token": boxes.records[row]["token"],
            "category": boxes.records[row]["category"],
            "center_world_m": boxes.box_to_world[row, :3, 3].round(4).tolist(),
            "rotation_world_wxyz": wxyz,
            "size_lwh_m": boxes.size_m[row].tolist(),
            "xyxy_source_px": bounds[row].round(2).tolist(),
        }
        for row, wxyz in zip(shown, np.roll(xyzw, 1, axis=1).round(6).tolist(), strict=True)
    ]
