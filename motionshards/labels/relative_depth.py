"""Gives a relative depth model's output its scale, from whatever the clip knows of its own depth."""

import dataclasses
from collections.abc import Set
from typing import Any

import numpy as np

from motionshards.clip import Clip
from motionshards.geometry.camera import resize_points
from motionshards.geometry.depth import depth_around
from motionshards.geometry.relative_depth import Anchors, common_scale, fit_depth
from motionshards.labels.depth import may_be_relative, output_of, with_depth
from motionshards.labels.labeller import Labeller
from motionshards.labels.poses import load_solver
from motionshards.labels.robot_tracks import riders
from motionshards.schema.arrays import Array
from motionshards.schema.episode import pace_s
from motionshards.settings import Settings

UNANCHORED = "the depth model's output is relative, and no parallax, recorded depth or joint gave it a scale"
_RECORDED_A_FRAME = 300
_JOINT_WEIGHT = 3
"""Joints are few, but they are measured, and they lie where the action is."""
_HELD_OUT = np.s_[2::3]
"""These joints are left out of the fit, and score it."""


def _at(images: Array, frame: Array, xy: Array) -> Array:
    return depth_around(images, frame, xy, 0)[:, 0].astype(float)


def _corners(clip: Clip, solver: Any) -> Array:
    """The pose step's corners, or else the same ones, triangulated with the source's poses if it has any."""
    if clip.corners is not None:
        return clip.corners
    return solver.corners_under(clip.label_rgb, clip.label_intrinsics, clip.fields.get("cam_to_world"))


def _recorded(depth_m: Array) -> Array:
    """(M,4) frame, x, y and depth, spread over each frame's known pixels."""
    rows = []
    for t, image in enumerate(depth_m):
        y, x = np.nonzero(np.isfinite(image))
        rows.append(np.column_stack([np.full(len(x), t), x, y, image[y, x]])[:: len(x) // _RECORDED_A_FRAME + 1])
    return np.concatenate(rows)


def _joints(clip: Clip) -> tuple[Array, Array]:
    """The visible joints as (M,4) frame, x, y and depth: those to fit to, and those held out."""
    if "keypoint_poses" not in clip.fields:
        return np.empty((0, 4)), np.empty((0, 4))
    poses, joints = clip.fields["cam_to_world"], clip.fields["keypoint_poses"][..., :3, 3]
    depth_m = np.vecdot(joints - poses[:, None, :3, 3], poses[:, None, :3, 2])
    frame, joint = np.nonzero(clip.fields["keypoints_visible"] & (depth_m > 0))
    xy = resize_points(clip.fields["keypoints"][frame, joint], clip.size, clip.label_size)
    rows = np.column_stack([frame, xy, depth_m[frame, joint]])
    held_out = np.isin(joint, np.arange(joints.shape[1])[_HELD_OUT])
    return rows[~held_out], rows[held_out]


def _robot(clip: Clip) -> Array:
    """The visible tracks that a robot carries, as (M,4) frame, x, y and depth."""
    found = riders(clip)
    if found is None:
        return np.empty((0, 4))
    frame, track = np.nonzero(clip.fields["tracks_visible"] & ~found.strays & (found.points[..., 2] > 0))
    xy = resize_points(clip.fields["tracks"][frame, track], clip.size, clip.label_size)
    return np.column_stack([frame, xy, found.points[frame, track, 2]])


def _median_error(depth: Array, points: Array) -> float | None:
    errors = np.abs(_at(depth, points[:, 0].astype(int), points[:, 1:3]) / points[:, 3] - 1)
    return round(float(np.nanmedian(errors)), 4) if np.isfinite(errors).any() else None


def add_relative_depth(clip: Clip, solver: Any, settings: Settings) -> Clip:
    """Replaces the clip's depth by the fitted one, or leaves it without any and says why."""
    if (values := clip.relative_depth) is None:
        return clip
    corners, (joints, held_out) = _corners(clip, solver), _joints(clip)
    known = {"joints": joints, "robot": _robot(clip)}
    if clip.depth_m is not None and np.isfinite(clip.depth_m).any():
        known["recorded_depth"] = _recorded(clip.depth_m)
    else:
        known["triangulated"] = corners[np.isfinite(corners[:, 4])][:, [0, 2, 3, 4]]
    points = np.concatenate(list(known.values()))
    frame, weight = points[:, 0].astype(int), np.where(np.arange(len(points)) < len(joints), _JOINT_WEIGHT, 1.0)
    anchors = Anchors(frame, _at(values, frame, points[:, 1:3]), points[:, 3], weight)
    frame, track = corners[:, :2].astype(int).T
    lines, runs = common_scale(len(values), frame, track, _at(values, frame, corners[:, 2:4]))
    time_s = clip.fields["time"]
    if np.isnan(time_s).any():
        time_s = clip.fields["frame_index"] * pace_s(time_s)
    depth = fit_depth(values, output_of(settings) == "relative_inverse", anchors, lines, runs, time_s)

    clip = dataclasses.replace(clip, relative_depth=None, depth_m=None)
    if not np.isfinite(depth).any():
        absent = dict.fromkeys(filter(settings.stores, ("depth", "scene_flow")), UNANCHORED)
        clip = dataclasses.replace(clip, absent={**clip.absent, **absent})
        return clip.with_meta(depth_source=None, depth_anchors={}, depth_failure=UNANCHORED)
    return with_depth(clip, depth, settings).with_meta(
        depth_anchors={name: len(rows) for name, rows in known.items() if len(rows)},
        depth_anchor_error=_median_error(depth, points),
        depth_joint_error=_median_error(depth, held_out),
    )


def _uses(settings: Settings, available: Set[str]) -> tuple[str, ...]:
    if "robot_links" in available:
        return "intrinsics", "cam_to_world", "tracks", "tracks_role", "tracks_object"
    return "intrinsics", "cam_to_world"


LABELLER = Labeller(
    name="relative_depth",
    version=2,
    apply=add_relative_depth,
    provides=("depth",),
    requires=("depth",),
    uses=_uses,
    build=load_solver,
    settings=("depth", "depth_output", "min_depth", "max_depth"),
    why_off=lambda settings: "" if may_be_relative(settings) else "the depth is not relative",
)
