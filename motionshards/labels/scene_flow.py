"""The 3D step: scene flow and 3D tracks."""

import cv2
import numpy as np

from motionshards.arrays import Array
from motionshards.clip import Clip
from motionshards.geometry.camera import resize_points
from motionshards.geometry.depth import resize_depth, sample_depth, source_pixels
from motionshards.geometry.flow import flow_valid
from motionshards.geometry.scene_flow import displacement, lift_tracks
from motionshards.labels.needs import can_lift
from motionshards.settings import Settings


def add_scene_flow(clip: Clip, settings: Settings) -> Clip:
    """Adds the fields `scene_flow` and `tracks_3d`. A clip without depth or intrinsics is unchanged."""
    if not can_lift(clip):
        return clip
    assert clip.depth_m is not None
    assert clip.label_intrinsics is not None
    if settings.stores("scene_flow"):
        if "scene_flow" in clip.fields:
            in_range = np.isfinite(resize_depth(clip.depth_m[:-1], clip.size))[..., None]
            clip = clip.with_fields(
                scene_flow=np.where(in_range, clip.fields["scene_flow"], np.float32("nan"))
            )
        else:
            clip = clip.with_fields(scene_flow=_from_flow(clip)).with_meta(scene_flow_method="depth")
    if "tracks" in clip.fields:
        xy = resize_points(clip.fields["tracks"], clip.size, clip.label_size)
        poses = clip.fields.get("cam_to_world")
        clip = clip.with_fields(
            tracks_3d=lift_tracks(
                xy, clip.fields["tracks_visible"], clip.depth_m, clip.label_intrinsics, poses
            )
        )
    return clip


def _from_flow(clip: Clip) -> Array:
    depth_m, flow, poses = clip.depth_m, clip.flow, clip.fields.get("cam_to_world")
    x, y = source_pixels(clip.label_size, clip.size)
    result = np.full((len(depth_m) - 1, *x.shape, 3), np.nan, np.float32)
    for t in range(len(result)):
        if poses is not None and not np.isfinite(poses[t : t + 2]).all():
            continue
        valid = cv2.remap(
            flow_valid(flow.forward[t], flow.backward[t]).view(np.uint8), x, y, cv2.INTER_NEAREST
        )
        u, v = cv2.split(cv2.remap(flow.forward[t], x, y, cv2.INTER_LINEAR))
        start_m = np.where(valid, sample_depth(depth_m[t], x, y), np.float32("nan"))
        end = x + u, y + v, sample_depth(depth_m[t + 1], x + u, y + v)
        next_to_cam = None if poses is None else np.linalg.inv(poses[t]) @ poses[t + 1]
        result[t] = displacement((x, y, start_m), end, clip.label_intrinsics, next_to_cam)
    return result
