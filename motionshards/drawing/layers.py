"""The table of layers that can be drawn, and the legend of each."""

import dataclasses
from collections.abc import Iterable
from typing import Literal

from motionshards.drawing import colours, errors
from motionshards.drawing.playback import Playback
from motionshards.errors import UsageError


@dataclasses.dataclass(frozen=True)
class Layer:
    title: str
    kind: Literal["picture", "tracks", "mark", "error"]
    """A frame shows one picture, one colouring of the tracks and one error at most, and any marks."""
    needs: tuple[str, ...]
    """Stored fields; `a|b` means either."""
    note: str = ""
    score: str = ""


def _error(title: str, score: str, *needs: str) -> Layer:
    return Layer(title, "error", needs, errors.EXPLANATIONS[score], score)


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
    "pose_error": _error("Pose error", errors.POSE, "cam_to_world", "intrinsics", "tracks|flow"),
    "keypoint_error": _error("Keypoint error", errors.KEYPOINT, "keypoints", "tracks"),
    "surface_error": _error("Camera disagreement", errors.SURFACE, "cam_to_world", "intrinsics", "depth|tracks_3d"),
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


def object_names(playback: Playback) -> list[str]:
    """Those of all cameras, so that an object has one colour in every picture."""
    return list(dict.fromkeys(name for reel in playback.reels for name in reel.metas[0].get("object_names", ())))


def legend_of(playback: Playback, name: str) -> Legend:
    layer = LAYERS[name]
    reel = next(reel for reel in playback.reels if can_draw(name, reel.fields))
    legend = Legend(layer.title, layer.note)
    swatches: colours.Swatches = ()
    match name:
        case "flow" | "depth" | "scene_flow":
            return dataclasses.replace(legend, scale=playback.scale(name))
        case "confidence":
            return dataclasses.replace(legend, scale=colours.CONFIDENCE)
        case "tracks" if "tracks_role" in reel.fields:
            swatches = colours.ROLES
        case "tracks":
            return Legend("Tracks", "This dataset has no roles.", [("track", colours.ROLES[-1][1])])
        case "objects":
            swatches = [("none", colours.ROLES[0][1]), *colours.object_swatches(object_names(playback))]
        case "masks":
            swatches = colours.object_swatches(object_names(playback))
        case "keypoints":
            swatches = [("projected joint", colours.PINK)]
        case _ if layer.score:
            swatches = errors.error_swatches(layer.score, reel.size)
    return dataclasses.replace(legend, swatches=swatches)
