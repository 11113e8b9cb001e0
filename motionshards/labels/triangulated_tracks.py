"""3D tracks for a clip that has poses but no depth. Only points that stand still can be placed."""

from typing import Any

import numpy as np

from motionshards.clip import Clip
from motionshards.geometry.camera import project, transform
from motionshards.geometry.triangulation import triangulate
from motionshards.labels.labeller import Labeller
from motionshards.settings import Settings

_MIN_FRAMES = 3
_PIXEL = 1 / 224
"""Tolerances are in pixels of a picture whose shorter side is 224."""
_MISS_PX = 2.0
_MOST_DOUBT = 0.08
"""A pixel of error may move a point by this share of its depth."""
_MIN_FITTING = 0.8


def add_triangulated_tracks(clip: Clip, model: Any, settings: Settings) -> Clip:
    """Adds `tracks_3d`: for each background track with enough parallax, one point, wherever it fits the track."""
    if "tracks_3d" in clip.fields:
        return clip
    tracks, poses, intrinsics = (clip.fields[name] for name in ("tracks", "cam_to_world", "intrinsics"))
    seen = clip.fields["tracks_visible"] & np.isfinite(poses).all(axis=(1, 2))[:, None]
    seen &= (seen.sum(axis=0) >= _MIN_FRAMES) & (clip.fields.get("tracks_role", 0) == 0)
    chosen, placed = np.flatnonzero(seen.any(axis=0)), np.full((*seen.shape, 3), np.nan, np.float32)
    if len(chosen):
        xy, seen, world_to_cam = tracks[:, chosen].astype(float), seen[:, chosen], np.linalg.inv(poses)
        # A point is put on the ray of its first sighting, and a track is surest at its query.
        frame, track = np.nonzero(seen)
        order = np.argsort(np.abs(frame - clip.fields["queries"][chosen[track], 0]), kind="stable")
        frame, track = frame[order], track[order]
        points, doubt = triangulate(track, xy[frame, track], world_to_cam[frame], intrinsics)
        in_camera, pixel = transform(world_to_cam, points), max(1, _PIXEL * min(clip.size))
        fits = seen & (in_camera[..., 2] > 0)
        fits &= np.linalg.norm(project(in_camera, intrinsics) - xy, axis=-1) < _MISS_PX * pixel
        fits &= (doubt * pixel < _MOST_DOUBT) & (fits.sum(axis=0) >= _MIN_FITTING * seen.sum(axis=0))
        placed[:, chosen] = np.where(fits[..., None], points, np.nan)
    return clip.with_fields(tracks_3d=placed).with_meta(tracks_3d_method="triangulated")


LABELLER = Labeller(
    name="triangulated_tracks",
    version=1,
    apply=add_triangulated_tracks,
    provides=("tracks_3d",),
    requires=("tracks", "cam_to_world", "intrinsics"),
    uses=("tracks_3d", "tracks_role"),
    settings=("poses",),
    why_off=lambda settings: "" if settings.solves_poses else f"--poses is {settings.poses}",
)
