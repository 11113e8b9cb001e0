"""The 3D view of one moment, as the page needs it to draw it from any side."""

import base64
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from motionshards.drawing.playback import Playback
from motionshards.geometry.camera import transform
from motionshards.schema.arrays import Array
from motionshards.viewer import space
from motionshards.viewer.upright import SOURCES_UP, world_to_view


def _outline(sight: space.Sight, length: float) -> space.Coloured:
    """A camera as a pyramid, whose tip is its centre."""
    focal_px = max(sight.size) if sight.intrinsics is None else sight.intrinsics[0, 0]
    x, y = np.divide(sight.size, 2 * focal_px)
    corners = length * np.array([[-x, -y, 1], [x, -y, 1], [x, y, 1], [-x, y, 1]])
    edges = np.stack([0 * corners, corners, np.roll(corners, 1, axis=0)], axis=1)
    return space.Coloured(transform(sight.cam_to_world, edges), np.tile(sight.colour, (4, 1)))


def _packed(name: str, part: space.Coloured, to_view: Array) -> dict[str, Any]:
    arrays = {"xyz": transform(to_view, part.points).astype("<f4"), "rgb": part.rgb.astype(np.uint8)}
    return {"name": name} | {key: base64.b64encode(array.tobytes()).decode() for key, array in arrays.items()}


@functools.lru_cache(2)
def _fitted_view(playback: Playback, camera: int, moment: int, up: tuple[int, int, int] | None) -> Array | None:
    """None if no camera has a pose at that moment."""
    sights = space.sights_with(playback, camera, moment, ["keypoints"], by_camera=False)
    return world_to_view(sights, up) if sights else None


def scene_of(
    playback: Playback, source: str, camera: int, moment: int, anchor: int, layers: Sequence[str], by_camera: bool
) -> dict[str, Any]:
    """Its parts, and what it lacks. Its axes are fitted to what the cameras see at the moment `anchor`."""
    chosen = playback.cameras[camera]
    meta, at_anchor = (playback.clip(playback.place(chosen, each))["meta"] for each in (moment, anchor))
    up = SOURCES_UP.get(source) if space.shares_world(playback, chosen) else None
    to_view = _fitted_view(playback, camera, anchor, up)
    if to_view is None or meta["world"] != at_anchor["world"]:
        to_view = _fitted_view(playback, camera, moment, up)
    cameras, parts = space.cameras_with(playback, camera), []
    sights = space.sights_with(playback, camera, moment, layers, by_camera)
    for sight in sights:
        assert to_view is not None
        outline = _outline(sight, 0.1 / float(np.linalg.norm(to_view[0, :3])))
        parts += [_packed(name, part, to_view) for name, part in (sight.parts | {"camera": outline}).items()]
    notes = {
        "Which way is up is a guess.": up is None,
        "Only the chosen camera and those in its world are shown.": len(cameras) < len(playback.cameras),
        "This camera has no poses, so it stands still and the scene moves.": "cam_to_world" not in chosen.fields,
        "The poses are estimated.": meta.get("pose_source") == "estimated",
        "This clip cannot be joined to the first, so it has a world of its own.": meta["world"] > 0,
        "A camera whose pose is unknown at this frame is left out.": len(sights) < len(cameras),
        "There is no point cloud, since no depth is stored; see --store of build.": "depth" not in chosen.fields,
    }
    return {"parts": parts, "cameras": cameras, "notes": [note for note, holds in notes.items() if holds]}
