"""One camera's frame, with layers drawn on it."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from motionshards.drawing import colours
from motionshards.drawing.layers import LAYERS, object_names
from motionshards.drawing.playback import Place, Playback
from motionshards.geometry.camera import project, resize_points, transform
from motionshards.labels.quality.errors import Fields, FrameError
from motionshards.schema.arrays import Array, Size
from motionshards.schema.fields import FIELDS
from motionshards.schema.scores import SCORES

TRAIL_FRAMES = 8
_MAX_TRAILS = 400
_SHIFT = 4
"""OpenCV takes coordinates with this many bits after the point."""
_EDGE = (12, 14, 20)


def fitted(size: Size, longest: int) -> Size:
    """`size` scaled so that its longer side is `longest`, with even sides."""
    width, height = (max(2, 2 * round(side * longest / max(size) / 2)) for side in size)
    return width, height


class _Pen:
    """Draws on an enlarged picture, given stored pixels."""

    def __init__(self, picture: Array, stored: Size) -> None:
        self.picture, self._stored = picture, stored
        self._weight = max(picture.shape[:2]) / 640

    def _placed(self, xy: Array) -> Array:
        moved = resize_points(xy, self._stored, (self.picture.shape[1], self.picture.shape[0]))
        return (np.clip(np.nan_to_num(moved), -30_000, 30_000) * 2**_SHIFT).round().astype(np.int32)

    def circles(self, xy: Array, rgb: Array | colours.Colour, radius: float, width: int = cv2.FILLED) -> None:
        radius = round(radius * self._weight * 2**_SHIFT)
        for centre, colour in zip(self._placed(xy).tolist(), np.broadcast_to(rgb, (len(xy), 3)).tolist(), strict=True):
            cv2.circle(self.picture, centre, radius, colour, width, cv2.LINE_AA, _SHIFT)

    def lines(self, paths: Array, rgb: Array, width: int = 1) -> None:
        """`paths` is (N,L,2), and `rgb` (N,3)."""
        thickness = max(1, round(width * self._weight))
        for path, colour in zip(np.ascontiguousarray(self._placed(paths)), rgb.tolist(), strict=True):
            cv2.polylines(self.picture, [path], False, colour, thickness, cv2.LINE_AA, _SHIFT)


def trails(positions: Array, known: Array, t: int) -> Array:
    """(N,L,D) each track's path back from frame t. From where it was last hidden, the path stands still."""
    recent = slice(max(0, t - TRAIL_FRAMES), t + 1)
    unbroken = np.cumprod(known[recent][::-1], axis=0).sum(axis=0)
    back = np.minimum(np.arange(t + 1 - recent.start), np.maximum(unbroken - 1, 0)[:, None])
    return positions[t - back, np.arange(positions.shape[1])[:, None]]


def _object_numbers(playback: Playback, clip: Fields) -> Array:
    """Turns a camera's own ids of objects into the episode's."""
    names, numbers = object_names(playback), np.arange(256, dtype=np.uint8)
    for own, name in enumerate(clip["meta"].get("object_names", ()), 1):
        numbers[own] = names.index(name) % 255 + 1
    return numbers


def track_colours(playback: Playback, clip: Fields, t: int, layer: str) -> Array | None:
    """(N,3) RGB, or None if the clip lacks what the layer colours by."""
    if any(field not in clip for field in LAYERS[layer].needs):
        return None
    if layer == "confidence":
        return colours.CONFIDENCE.paint(clip["tracks_confidence"][t])
    if layer == "objects":
        return colours.OBJECT_COLOURS[_object_numbers(playback, clip)[clip["tracks_object"]]]
    by_role = np.array([colour for _, colour in colours.ROLES], np.uint8)
    return by_role[clip.get("tracks_role", np.full(clip["tracks"].shape[1], 2))]


def _draw_tracks(pen: _Pen, clip: Fields, t: int, rgb: Array) -> None:
    """The background's are smaller, lie beneath the others, and are the first to go without a trail."""
    xy, seen = clip["tracks"][t], clip["tracks_visible"][t]
    moves = clip.get("tracks_role", np.ones(len(xy))) > 0
    paths = trails(clip["tracks"], clip["tracks_visible"], t)
    for group, radius, most in ((~moves, 1.6, _MAX_TRAILS // 3), (moves, 2.2, _MAX_TRAILS)):
        trailed = np.flatnonzero(group)[:: math.ceil(group.sum() / most) or 1]
        trailed = trailed[seen[trailed]]
        pen.lines(paths[trailed], rgb[trailed])
        pen.circles(xy[group & seen], _EDGE, radius + 0.9)
        pen.circles(xy[group & seen], rgb[group & seen], radius)


def _draw_keypoints(pen: _Pen, clip: Fields, t: int) -> None:
    """A calibrated robot's come with its skeleton."""
    if {"skeleton", "cam_to_world", "intrinsics"} <= clip.keys() and np.isfinite(clip["cam_to_world"][t]).all():
        bones = transform(np.linalg.inv(clip["cam_to_world"][t]), clip["skeleton"][t])
        ahead = bones[(bones[..., 2] > 0.02).all(axis=1)]
        pen.lines(project(ahead, clip["intrinsics"]), np.tile(colours.BONE, (len(ahead), 1)), 2)
    joints = clip["keypoints"][t, clip["keypoints_visible"][t]]
    pen.circles(joints, colours.WHITE, 4.6)
    pen.circles(joints, colours.PINK, 3.4)


def _draw_error(pen: _Pen, error: FrameError, limit: float) -> None:
    rgb = colours.error_colours(error.sizes, limit)
    if error.expected is None:
        pen.circles(error.found, _EDGE, 4.2)
        pen.circles(error.found, rgb, 3.2)
        return
    ring, dot = (6, 3.5) if len(rgb) < 100 else (3.5, 2.2)
    pen.lines(np.stack([error.expected, error.found], axis=1), rgb)
    pen.circles(error.expected, colours.WHITE, ring, 1)
    pen.circles(error.found, rgb, dot)


def _picture(playback: Playback, place: Place, field: str) -> Array:
    if field == "rgb":
        return playback.image(place)
    fields = [field]
    if valid := FIELDS[field].holds_where:
        fields.append(valid)
    clip = playback.clip(place, *fields)
    if place.t >= len(clip.get(field, ())):  # No flow starts from a clip's last frame.
        return np.tile(colours.UNKNOWN_RGB, (*playback.size(place.camera)[::-1], 1))
    return playback.scale(field).paint(*(clip[name][place.t] for name in fields))


def paint(playback: Playback, place: Place, layers: Sequence[str], size: Size) -> Array:
    """(H,W,3) RGB of `size`. A layer that this camera lacks is left out, and a picture that it lacks is grey."""
    chosen: dict[str, str] = {LAYERS[name].kind: name for name in layers}
    clip, t, stored = playback.clip(place, *{"masks"}.intersection(layers)), place.t, playback.size(place.camera)
    picture = _picture(playback, place, chosen.get("picture", "rgb"))
    if "masks" in clip:
        picture = colours.with_masks(picture, _object_numbers(playback, clip)[clip["masks"][t]])
    interpolation = cv2.INTER_AREA if size[0] < stored[0] else cv2.INTER_LINEAR
    pen = _Pen(cv2.resize(picture, size, interpolation=interpolation), stored)
    if "tracks" in chosen and (rgb := track_colours(playback, clip, t, chosen["tracks"])) is not None:
        _draw_tracks(pen, clip, t, rgb)
    if "keypoints" in layers and "keypoints" in clip:
        _draw_keypoints(pen, clip, t)
    if "error" in chosen:
        score = LAYERS[chosen["error"]].score
        if error := playback.error(score, place):
            _draw_error(pen, error, SCORES[score].limit_at(stored) or 0)
    return pen.picture
