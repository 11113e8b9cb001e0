"""The 3D step: scene flow and 3D tracks."""

from collections.abc import Set

import numpy as np

from motionshards.clip import Clip
from motionshards.geometry.camera import resize_points
from motionshards.geometry.depth import DepthImage, resize_depth
from motionshards.geometry.depth_change import drop_jumps, smooth_stereo
from motionshards.geometry.neighbours import follow_neighbours
from motionshards.geometry.scene_flow import departure, depth_under, drop_covered, follow, if_still, place_tracks
from motionshards.geometry.track_depth import held_still, on_one_surface
from motionshards.labels.labeller import Labeller
from motionshards.schema.arrays import Array
from motionshards.settings import Settings


def add_scene_flow(clip: Clip, settings: Settings) -> Clip:
    """Adds the fields `scene_flow` and `tracks_3d`. A clip without depth or intrinsics is unchanged."""
    depth_m, intrinsics, poses = clip.depth_m, clip.label_intrinsics, clip.fields.get("cam_to_world")
    if depth_m is None or intrinsics is None:
        return clip
    from_flow = clip.wants("scene_flow") and "scene_flow" not in clip.fields
    with_tracks = clip.wants("tracks_3d") and "tracks" in clip.fields
    if from_flow:
        # A plug-in may be given the right eye too, but its noise is not known.
        baseline_m = clip.baseline_m if clip.right is not None and not settings.depth_is_predicted else None
        scene_flow = np.empty((len(depth_m) - 1, *clip.rgb.shape[1:3], 3), np.float32)
        clip = clip.with_fields(scene_flow=scene_flow).with_meta(scene_flow_method="stereo" if baseline_m else "depth")
    elif "scene_flow" in clip.fields and (settings.min_depth or settings.max_depth):
        in_range = np.isfinite(resize_depth(depth_m[:-1], clip.size))[..., None]
        clip = clip.with_fields(scene_flow=np.where(in_range, clip.fields["scene_flow"], np.nan))
    if with_tracks:
        xy, visible = resize_points(clip.fields["tracks"], clip.size, clip.label_size), clip.fields["tracks_visible"]
        track_depth_m = np.empty(visible.shape)

    # One pass serves both, since finding a depth image's edges is a good part of the cost of either.
    before = None
    for t, depth in enumerate(map(DepthImage, depth_m) if from_flow or with_tracks else ()):
        if with_tracks:
            track_depth_m[t] = depth_under(depth, xy[t], visible[t])
        if from_flow and before is not None:
            _from_flow(clip, t - 1, before, depth, intrinsics, baseline_m, out=scene_flow[t - 1])
        before = depth
    if not with_tracks:
        return clip
    query_frame = clip.fields["queries"][:, 0] if "queries" in clip.fields else np.zeros(visible.shape[1])
    track_depth_m = on_one_surface(track_depth_m, xy, query_frame, depth_m, intrinsics, poses)
    if settings.solves_poses and poses is not None:
        background = clip.fields.get("tracks_role", np.zeros(visible.shape[1])) == 0
        track_depth_m = held_still(track_depth_m, xy, background, intrinsics, poses)
    return clip.with_fields(tracks_3d=place_tracks(xy, track_depth_m, intrinsics, poses))


def _from_flow(
    clip: Clip, t: int, depth: DepthImage, after: DepthImage, intrinsics: Array, baseline_m: float | None, out: Array
) -> None:
    """Fills `out` with the scene flow from frame `t` to the next."""
    if clip.flow is None:
        raise ValueError("scene flow needs the clip's optical flow; run the flow step first")
    poses = clip.fields.get("cam_to_world")
    if poses is not None and not np.isfinite(poses[t : t + 2]).all():
        out.fill(np.nan)
        return
    start, end = follow(depth, after, clip.flow.forward[t], clip.flow.backward[t], clip.size)
    if poses is None or np.array_equal(poses[t], poses[t + 1]):
        next_to_cam, still = np.eye(4), start
    else:
        next_to_cam = np.linalg.inv(poses[t]) @ poses[t + 1]
        still = if_still(start, intrinsics, next_to_cam)
    if baseline_m:
        focal_baseline, pixel = float(intrinsics[0, 0] * baseline_m), clip.label_size[0] / clip.size[0]
        end = follow_neighbours(end, still, after, clip.rgb[t], clip.label_rgb[t + 1])
        end = smooth_stereo(end, still, clip.rgb[t], focal_baseline, pixel)
    else:
        end = drop_jumps(drop_covered(start, end, depth, clip.flow.backward[t]), still)
    departure(still, end, intrinsics, next_to_cam, out)


def _for_scene_flow(settings: Settings, available: Set[str]) -> tuple[str, ...]:
    if "recorded_scene_flow" in available:
        return ("recorded_scene_flow",)
    return ("label_flow",) if settings.depth_is_predicted else ("dense_geometry", "label_flow")


LABELLER = Labeller(
    name="scene_flow",
    version=2,
    apply=lambda clip, model, settings: add_scene_flow(clip, settings),
    provides=("scene_flow", "tracks_3d"),
    requires=("depth", "intrinsics"),
    also_requires={"scene_flow": _for_scene_flow, "tracks_3d": ("tracks",)},
    uses=lambda settings, available: (
        "cam_to_world",
        *("tracks_role",) * (settings.solves_poses and settings.stores("tracks")),
    ),
    settings=("depth", "poses", "min_depth", "max_depth"),
)
