"""The 3D step: scene flow and 3D tracks."""

import itertools

import numpy as np

from motionshards.arrays import Array
from motionshards.clip import Clip
from motionshards.geometry.camera import resize_points
from motionshards.geometry.depth import DepthImage, resize_depth
from motionshards.geometry.depth_change import drop_jumps, smooth_stereo
from motionshards.geometry.scene_flow import displacement, drop_covered, follow, if_still, lift_tracks
from motionshards.labels.needs import needs_scene_flow
from motionshards.settings import Settings


def add_scene_flow(clip: Clip, settings: Settings) -> Clip:
    """Adds the fields `scene_flow` and `tracks_3d`. A clip without depth or intrinsics is unchanged."""
    depth_m, intrinsics, poses = clip.depth_m, clip.label_intrinsics, clip.fields.get("cam_to_world")
    if depth_m is None or intrinsics is None:
        return clip
    if needs_scene_flow(clip, settings):
        # A plug-in may be given the right eye too, but its noise is not known.
        baseline_m = clip.baseline_m if clip.right is not None and ":" not in settings.depth else None
        clip = clip.with_fields(scene_flow=_from_flow(clip, depth_m, intrinsics, poses, baseline_m))
        clip = clip.with_meta(scene_flow_method="stereo" if baseline_m else "depth")
    elif "scene_flow" in clip.fields and (settings.min_depth or settings.max_depth):
        in_range = np.isfinite(resize_depth(depth_m[:-1], clip.size))[..., None]
        clip = clip.with_fields(scene_flow=np.where(in_range, clip.fields["scene_flow"], np.nan))
    if "tracks" in clip.fields:
        xy = resize_points(clip.fields["tracks"], clip.size, clip.label_size)
        clip = clip.with_fields(tracks_3d=lift_tracks(xy, clip.fields["tracks_visible"], depth_m, intrinsics, poses))
    return clip


def _from_flow(clip: Clip, depth_m: Array, intrinsics: Array, poses: Array | None, baseline_m: float | None) -> Array:
    if clip.flow is None:
        raise ValueError("scene flow needs the clip's optical flow; run the flow step first")
    result = np.full((len(depth_m) - 1, *clip.rgb.shape[1:3], 3), np.nan, np.float32)
    for t, depths in enumerate(itertools.pairwise(map(DepthImage, depth_m))):
        if poses is not None and not np.isfinite(poses[t : t + 2]).all():
            continue
        next_to_cam = np.eye(4) if poses is None else np.linalg.inv(poses[t]) @ poses[t + 1]
        start, end = follow(*depths, clip.flow.forward[t], clip.flow.backward[t], clip.size)
        still = if_still(start, intrinsics, next_to_cam)
        if baseline_m:
            focal_baseline, pixel = float(intrinsics[0, 0] * baseline_m), clip.label_size[0] / clip.size[0]
            end = smooth_stereo(end, still, clip.rgb[t], focal_baseline, pixel)
        else:
            end = drop_jumps(drop_covered(start, end, depths[0], clip.flow.backward[t]), still)
        result[t] = displacement(start, end, intrinsics, next_to_cam)
    return result
