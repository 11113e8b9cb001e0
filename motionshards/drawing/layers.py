"""The table of layers that can be drawn, and the legend of each."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from motionshards.dataset.camera import Camera
from motionshards.drawing import colours
from motionshards.drawing.playback import Playback
from motionshards.errors import UsageError
from motionshards.schema.scores import SCORES
from motionshards.storage.threads import read_ahead


@dataclasses.dataclass(frozen=True)
class Layer:
    title: str
    kind: Literal["picture", "tracks", "mark", "error"]
    """A frame shows one picture, one colouring of the tracks and one error at most, and any marks."""
    needs: tuple[str, ...]
    """Stored fields; `a|b` means either."""
    note: str = ""
    score: str = ""


def _error(score: str, note: str, *needs: str) -> Layer:
    return Layer(SCORES[score].title, "error", needs, note, score)


LAYERS = {
    "rgb": Layer("Image", "picture", ("rgb",)),
    "flow": Layer("Flow", "picture", ("flow",), "Hue is direction, white is still, dim is not valid."),
    "depth": Layer("Depth", "picture", ("depth",), "Along the optical axis. Grey is unknown."),
    "scene_flow": Layer("Scene flow", "picture", ("scene_flow",), "Length of the 3D motion. Grey is unknown."),
    "tracks": Layer("Tracks by role", "tracks", ("tracks",)),
    "confidence": Layer("Tracks by confidence", "tracks", ("tracks_confidence",)),
    "objects": Layer("Tracks by object", "tracks", ("tracks_object",)),
    "keypoints": Layer("Keypoints", "mark", ("keypoints",)),
    "masks": Layer("Masks", "mark", ("masks",)),
    "pose_error": _error(
        "pose_error_px",
        "A ring is where the poses put a still point, and its dot is where the point went.",
        "cam_to_world",
        "intrinsics",
        "tracks|flow",
    ),
    "keypoint_error": _error(
        "keypoint_error_px", "A ring is a projected joint, and its dot is that joint's track.", "keypoints", "tracks"
    ),
    "surface_error": _error(
        "camera_disagreement_mm",
        "A dot is the gap between this camera's surface and that of the camera that agrees with it best.",
        "cam_to_world",
        "intrinsics",
        "depth|tracks_3d",
    ),
}
DEFAULT_LAYERS = ("tracks", "keypoints", "masks")


def can_draw(name: str, fields: frozenset[str]) -> bool:
    return all(not fields.isdisjoint(need.split("|")) for need in LAYERS[name].needs)


def check_layers(names: Iterable[str]) -> None:
    """Raises UsageError for an unknown name, or for two layers that would be drawn over each other."""
    taken: dict[str, str] = {}
    for name in names:
        if name not in LAYERS:
            raise UsageError(f"there is no layer {name!r}; choose from: {', '.join(LAYERS)}")
        kind = LAYERS[name].kind
        if kind in ("tracks", "error") and taken.setdefault(kind, name) != name:
            raise UsageError(f"the layers {taken[kind]} and {name} would hide each other; choose one of them")


@dataclasses.dataclass(frozen=True)
class Legend:
    title: str
    note: str = ""
    swatches: colours.Swatches = ()
    scale: colours.Scale | None = None

    def described(self) -> dict[str, Any]:
        return {**vars(self), "scale": self.scale and self.scale.described()}


def object_names(playback: Playback) -> list[str]:
    """Those of all cameras, so that an object has one colour in every picture."""
    return list(dict.fromkeys(name for metas in playback.metas.values() for name in metas[0].get("object_names", ())))


def moved_objects(playback: Playback, camera: Camera, frames: Sequence[int]) -> list[dict[str, Any]]:
    """The name and colour of each object that a camera sees moved, and whether it moves in each of these frames."""
    if "object_moving" not in camera.fields:
        return []
    places = [camera.place(frame) for frame in frames]
    numbers = sorted({number for number, _ in places})
    read = read_ahead(lambda number: camera.clips[number].read("object_moving")["object_moving"], numbers)
    by_clip = dict(zip(numbers, read, strict=True))
    meta, objects = playback.metas[camera][numbers[0]], []
    for column, number in enumerate(meta["moved_objects"]):
        name = meta["object_names"][number - 1]
        colour = colours.distinct_colour(object_names(playback).index(name))
        objects.append({"name": name, "colour": colour, "moves": [bool(by_clip[n][t, column]) for n, t in places]})
    return objects


def _legend(playback: Playback, name: str, camera: Camera) -> Legend:
    title, note = LAYERS[name].title, LAYERS[name].note
    match name:
        case "scene_flow" if "cam_to_world" not in camera.fields:
            return Legend(title, f"{note} It includes the camera's own motion.", scale=playback.scale(name))
        case "flow" | "depth" | "scene_flow":
            return Legend(title, note, scale=playback.scale(name))
        case "confidence":
            return Legend(title, scale=colours.CONFIDENCE)
        case "tracks" if "tracks_role" in camera.fields:
            return Legend(title, swatches=colours.ROLES)
        case "tracks":
            return Legend("Tracks", "This dataset has no roles.", [("track", colours.ROLES[2][1])])
        case "objects":
            return Legend(title, "", [("none", colours.ROLES[0][1]), *colours.object_swatches(object_names(playback))])
        case "masks" if not object_names(playback):
            return Legend(title, "No object was found.")
        case "masks":
            return Legend(title, swatches=colours.object_swatches(object_names(playback)))
        case "keypoints" if "skeleton" in camera.fields:
            return Legend(title, swatches=[("projected joint", colours.PINK), ("the robot's skeleton", colours.BONE)])
        case "keypoints":
            return Legend(title, swatches=[("projected joint", colours.PINK)])
    score = SCORES[LAYERS[name].score]
    return Legend(title, note, colours.error_swatches(score.limit_at(playback.size(camera)) or 0, score.unit))


def legends_of(playback: Playback, layers: Iterable[str]) -> list[Legend]:
    """Of those of the layers that need one, and that any camera has."""
    legends = []
    for name in layers:
        having = [camera for camera in playback.cameras if can_draw(name, camera.fields)]
        if having and name != "rgb":
            legends.append(_legend(playback, name, having[0]))
    return legends
