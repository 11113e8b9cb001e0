"""What the 3D view holds at one moment, as arrays in the world's axes."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from motionshards.dataset.camera import Camera
from motionshards.drawing import colours
from motionshards.drawing.layers import LAYERS
from motionshards.drawing.painting import track_colours, trails
from motionshards.drawing.playback import Playback
from motionshards.geometry.camera import lift, pixel_grid, transform
from motionshards.labels.quality.surfaces import in_shared_world
from motionshards.schema.arrays import Array, Size

_CLOUD_POINTS = 25_000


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
    parts: dict[str, Coloured]
    """Any of `cloud`, `tracks`, `trails`, `skeleton` and `keypoints`."""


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
    colour, parts = colours.distinct_colour(camera), {}
    if "depth" in clip and "intrinsics" in clip:
        step = math.ceil(math.sqrt(size[0] * size[1] / _CLOUD_POINTS))
        xy, depth_m, rgb = (
            each[::step, ::step] for each in (pixel_grid(size), clip["depth"][t], playback.image(place))
        )
        points = transform(pose, lift(xy, depth_m, clip["intrinsics"]).reshape(-1, 3))
        parts["cloud"] = _known(points, colour if by_camera or "rgb" not in place.camera.fields else rgb.reshape(-1, 3))
    if "tracks_3d" in clip:
        layer = next((name for name in layers if LAYERS[name].kind == "tracks"), None)
        by_layer = track_colours(playback, clip, t, layer) if layer else None
        if by_layer is not None or "cloud" not in parts:  # Without a cloud, the tracks are all that shows a surface.
            shade = colour if by_camera or by_layer is None else by_layer
            parts["tracks"] = _known(clip["tracks_3d"][t], shade)
        if by_layer is not None:
            moves = clip.get("tracks_role", np.ones(len(by_layer))) > 0
            positions = clip["tracks_3d"][:, moves]
            paths = trails(positions, np.isfinite(positions).all(axis=-1), t)
            parts["trails"] = _known(paths, by_layer[moves])
    if "skeleton" in clip and "keypoints" in layers:
        parts["skeleton"] = _known(clip["skeleton"][t], colours.BONE)
    if "keypoint_poses" in clip and "cam_to_world" in clip and "keypoints" in layers:
        parts["keypoints"] = _known(clip["keypoint_poses"][t, :, :3, 3], colours.PINK)
    return Sight(pose, clip.get("intrinsics"), size, colour, parts)


def sights_with(playback: Playback, camera: int, moment: int, layers: Sequence[str], by_camera: bool) -> list[Sight]:
    """Of the cameras in this one's world, those that have a pose at that moment."""
    sights = (sight_of(playback, each, moment, layers, by_camera) for each in cameras_with(playback, camera))
    return [sight for sight in sights if sight]
