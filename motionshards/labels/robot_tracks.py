"""Places the tracks on a robot, and on what it holds, in 3D from its joints. That needs no depth."""

import dataclasses

import numpy as np

from motionshards.clip import Clip
from motionshards.geometry.camera import project, resize_intrinsics, resize_points, transform
from motionshards.labels.calibration import seen_links
from motionshards.labels.labeller import Labeller
from motionshards.robots.model import marker_poses
from motionshards.robots.riding import Tracks, in_hand, on_links
from motionshards.robots.watching import working_size
from motionshards.schema.arrays import Array
from motionshards.schema.episode import pace_s
from motionshards.schema.fields import AGENT, OBJECT, ROLES
from motionshards.settings import Settings

_STRAY_PX = 3.0
_DEPTH_MISS_M = 0.04
"""A measured point that is farther than this from where the joints put it is taken to be on something else."""


@dataclasses.dataclass(frozen=True)
class Riders:
    """The tracks that the robot carries."""

    points: Array
    """(T,N,3) in the camera's axes; NaN for the other tracks, and for an object while it is not held."""
    link_to_cam: Array
    """(T,N,4,4) of the link that each track is on. It means nothing for a track that is on none."""
    on_robot: Array
    """(N,)"""
    strays: Array
    """(T,N) whether a track on the robot has slid off its query's point, while it claims to see that."""


def riders(clip: Clip) -> Riders | None:
    """None for a clip without a calibrated camera or without tracks."""
    seen = seen_links(clip.findings.get("calibration"), clip.fields["frame_index"])
    if seen is None or "tracks" not in clip.fields:
        return None
    robot, link_to_cam = seen
    size, role = working_size(clip.meta["source_size"]), clip.fields["tracks_role"]
    intrinsics = resize_intrinsics(clip.fields["intrinsics"], clip.size, size)
    known = np.isfinite(link_to_cam).all(axis=(1, 2, 3)) & np.isfinite(clip.fields["cam_to_world"]).all(axis=(1, 2))
    link_to_cam = np.where(known[:, None, None, None], link_to_cam, np.eye(4))
    xy, visible = resize_points(clip.fields["tracks"], clip.size, size), clip.fields["tracks_visible"]
    tracks = Tracks(xy, visible & known[:, None], clip.fields["queries"][:, 0])

    objects, step_s = clip.fields["tracks_object"], pace_s(clip.fields["time"])
    link, on_link, is_proven = on_links(robot, link_to_cam, intrinsics, tracks, step_s)
    # What the gripper holds moves just as the gripper does, so only the masks can tell the two apart.
    on_robot = (link >= 0) & ((role == AGENT) | (is_proven & (role != OBJECT)))
    carriers = link_to_cam[:, link]
    points = np.where(on_robot[:, None], transform(carriers, on_link[:, None])[:, :, 0], np.nan)
    for hand_to_cam in marker_poses(robot.hands, link_to_cam).swapaxes(0, 1):
        for id in np.unique(objects[role == OBJECT]):
            own = np.flatnonzero((objects == id) & (role == OBJECT))
            held = transform(hand_to_cam, in_hand(hand_to_cam, intrinsics, tracks.take(own), step_s))
            points[:, own] = np.where(np.isfinite(held), held, points[:, own])
    points[~known] = np.nan
    strays = tracks.visible & on_robot & (np.linalg.norm(project(points, intrinsics) - xy, axis=-1) > _STRAY_PX)
    return Riders(points, carriers, on_robot, strays)


def _with_measured(found: Riders, measured: Array) -> Array:
    """The measured (T,N,3) points, with their gaps filled. A link's point is first moved to where it was measured."""
    miss = np.where(found.strays[..., None], np.nan, measured - found.points)
    is_measured = np.isfinite(measured[..., 0])
    agrees = np.linalg.norm(miss, axis=-1) < _DEPTH_MISS_M
    turns = found.link_to_cam[..., :3, :3]
    on_link = np.einsum("tnji,tnj->ni", turns, np.where(agrees[..., None], miss, 0))
    on_link *= (found.on_robot / np.maximum(agrees.sum(axis=0), 1))[:, None]
    filled = found.points + np.einsum("tnij,nj->tni", turns, on_link)
    compared = np.isfinite(miss[..., 0])
    filled[:, 2 * agrees.sum(axis=0) < compared.sum(axis=0)] = np.nan
    return np.where(is_measured[..., None], measured, filled)


def add_robot_tracks(clip: Clip, model: None, settings: Settings) -> Clip:
    found = riders(clip)
    if found is None:
        return clip
    poses, points = clip.fields["cam_to_world"], found.points
    is_placed = np.isfinite(points[..., 0])
    if "tracks_3d" not in clip.fields:
        placed = transform(poses, points)
        clip = clip.with_meta(tracks_3d_method="robot")
    elif settings.depth_is_predicted:
        placed = np.where(is_placed[..., None], transform(poses, points), clip.fields["tracks_3d"])
    else:
        measured = clip.fields["tracks_3d"]
        filled = transform(poses, _with_measured(found, transform(np.linalg.inv(poses), measured)))
        placed = np.where(np.isfinite(measured), measured, filled)
    role = np.where(found.on_robot, AGENT, clip.fields["tracks_role"]).astype(np.uint8)
    confidence = np.where(found.strays, 0, clip.fields["tracks_confidence"])
    clip = clip.with_fields(tracks_3d=placed.astype(np.float32), tracks_role=role, tracks_confidence=confidence)
    return clip.with_meta(
        role_counts={name: int((role == index).sum()) for index, name in enumerate(ROLES)},
        robot_tracks={
            "on_links": int(found.on_robot.sum()),
            "held": int((is_placed.any(axis=0) & ~found.on_robot).sum()),
        },
    )


LABELLER = Labeller(
    name="robot_tracks",
    version=1,
    apply=add_robot_tracks,
    provides=("tracks_3d",),
    requires=("robot_links", "tracks", "tracks_role", "tracks_object"),
    uses=("tracks_3d",),
    settings=("depth",),
)
