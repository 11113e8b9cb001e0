"""What the 3D view holds at one moment, as arrays, in a world that is turned upright."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from motionshards.dataset.camera import Camera
from motionshards.drawing import colours
from motionshards.drawing.layers import LAYERS
from motionshards.drawing.painting import track_colours, trails
from motionshards.drawing.playback import Playback
from motionshards.geometry.camera import lift, pixel_grid, rigid, transform
from motionshards.labels.quality.surfaces import in_shared_world
from motionshards.schema.arrays import Array, Size

_CLOUD_POINTS = 25_000
_SOURCES_UP = {"droid": (0, 0, 1), "nuscenes": (0, 0, 1), "egodex": (0, 1, 0)}


@dataclasses.dataclass(frozen=True)
class Coloured:
    points: Array
    """(N,3), or (N,L,3) for paths."""
    rgb: Array


@dataclasses.dataclass(frozen=True)
class Sight:
    """One camera and what it sees, in the world's axes."""

    cam_to_world: Array
    intrinsics: Array | None
    size: Size
    colour: colours.Colour
    cloud: Coloured | None
    marks: dict[str, Coloured]
    """Any of `tracks`, `trails` and `keypoints`."""


def shares_world(playback: Playback, camera: Camera) -> bool:
    return "cam_to_world" in camera.fields and all(map(in_shared_world, playback.metas[camera]))


def cameras_with(playback: Playback, camera: int) -> list[int]:
    """The cameras that are in one world with this one. A camera without the source's poses has a world of its own."""
    shared = [number for number, each in enumerate(playback.cameras) if shares_world(playback, each)]
    return shared if camera in shared else [camera]


def _known(points: Array, rgb: Array | colours.Colour) -> Coloured:
    kept = np.isfinite(points).all(axis=tuple(range(1, points.ndim)))
    return Coloured(points[kept], np.broadcast_to(np.asarray(rgb, np.uint8), (len(points), 3))[kept])


def sight_of(playback: Playback, camera: int, moment: int, layers: Sequence[str], by_camera: bool) -> Sight | None:
    """None where the camera's pose is unknown. `by_camera` gives all that it sees the camera's own colour."""
    place = playback.place(playback.cameras[camera], moment)
    clip, t, size = playback.clip(place, "depth"), place.t, playback.size(place.camera)
    pose = clip["cam_to_world"][t] if "cam_to_world" in clip else np.eye(4)
    if not np.isfinite(pose).all():
        return None
    colour, cloud, marks = colours.distinct_colour(camera), None, {}
    if "depth" in clip and "intrinsics" in clip:
        step = math.ceil(math.sqrt(size[0] * size[1] / _CLOUD_POINTS))
        xy, depth_m, rgb = (
            each[::step, ::step] for each in (pixel_grid(size), clip["depth"][t], playback.image(place))
        )
        points = transform(pose, lift(xy, depth_m, clip["intrinsics"]).reshape(-1, 3))
        cloud = _known(points, colour if by_camera or "rgb" not in place.camera.fields else rgb.reshape(-1, 3))
    if "tracks_3d" in clip:
        layer = next((name for name in layers if LAYERS[name].kind == "tracks"), None)
        by_layer = track_colours(playback, clip, t, layer) if layer else None
        if by_layer is not None or cloud is None:  # Without a cloud, the tracks are all that shows a surface.
            shade = colour if by_camera or by_layer is None else by_layer
            marks["tracks"] = _known(clip["tracks_3d"][t], shade)
        if by_layer is not None:
            moves = clip.get("tracks_role", np.ones(len(by_layer))) > 0
            positions = clip["tracks_3d"][:, moves]
            paths = trails(positions, np.isfinite(positions).all(axis=-1), t)
            marks["trails"] = _known(paths, by_layer[moves])
    if "keypoint_poses" in clip and "cam_to_world" in clip and "keypoints" in layers:
        marks["keypoints"] = _known(clip["keypoint_poses"][t, :, :3, 3], colours.PINK)
    return Sight(pose, clip.get("intrinsics"), size, colour, cloud, marks)


def sights_with(playback: Playback, camera: int, moment: int, layers: Sequence[str], by_camera: bool) -> list[Sight]:
    """Of the cameras in this one's world, those that have a pose at that moment."""
    sights = (sight_of(playback, each, moment, layers, by_camera) for each in cameras_with(playback, camera))
    return [sight for sight in sights if sight]


def up_axis(poses: Array, source: str | None) -> Array:
    """The world's axis that points up: the source's where it has a rule, else the one that suits (N,4,4) cameras.

    Those are taken to be held upright, and to look level or down by at most 70 degrees.
    """
    if source in _SOURCES_UP:
        return np.array(_SOURCES_UP[source], float)
    leaning = -(poses[:, :3, 1] + 0.5 * poses[:, :3, 2]).mean(axis=0)
    axis = np.abs(leaning).argmax()
    return np.eye(3)[axis] * (np.sign(leaning[axis]) or 1)


def world_to_view(sights: Sequence[Sight], source: str | None) -> Array:
    """(4,4) into axes with z up, whose origin is amid what the cameras see and whose unit is its distance from them.

    So a table and a street both fill the view, and a map's large coordinates lose no precision in it.
    """
    poses = np.stack([sight.cam_to_world for sight in sights])
    surfaces = [part.points.reshape(-1, 3) for sight in sights for part in (sight.cloud, *sight.marks.values()) if part]
    seen = np.concatenate([*surfaces, poses[:, :3, 3] + poses[:, :3, 2]])
    centre, up = np.median(seen, axis=0), up_axis(poses, source)
    distance = max(float(np.linalg.norm(poses[:, :3, 3] - centre, axis=1).max()), 1e-3)
    # The first camera looks along y, and the view starts from nearly behind it.
    level = poses[0, :3, 0] - up * (poses[0, :3, 0] @ up)
    right = level / np.linalg.norm(level) if np.linalg.norm(level) > 0.1 else np.roll(up, 1)
    scaled = np.stack([right, np.cross(up, right), up]) / distance
    return rigid(scaled, -scaled @ centre)
