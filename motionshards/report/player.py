"""One sample, cut down to what a player on the page shows. Its size is bounded whatever the sample's."""

import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from motionshards.dataset.episodes import episode_around
from motionshards.dataset.index import Index
from motionshards.dataset.manifest import read_manifest, read_members
from motionshards.dataset.members import decode_members, field_of
from motionshards.drawing import colours, errors
from motionshards.drawing.playback import Playback
from motionshards.quality.flags import limit_of
from motionshards.report.survey import Scored
from motionshards.schema.arrays import Array
from motionshards.wording import readable

MAX_FRAMES = 48
MAX_SIDE = 480
MAX_PICTURE_BYTES = 24_000
MAX_PICTURES_BYTES = 2_400_000
"""For all of a player's pictures together."""
MAX_TRACKS = 400
MAX_KEYPOINTS = 80
MAX_ERROR_POINTS = 200
_DENSE = ("flow", "depth", "scene_flow")
_SMALL = (
    *("meta", "frame_index", "time", "intrinsics", "cam_to_world", "keypoints", "keypoints_visible"),
    *("tracks", "tracks_visible", "tracks_role", "tracks_3d"),
)

Read = Callable[..., dict[str, Any]]
"""Decodes those of the given fields that the sample has, or with `frame` one image of `rgb`."""


def _spread(count: int, most: int) -> Array:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def _shrunk(image: Array, longest: int, interpolation: int) -> Array:
    scale = min(1, longest / max(image.shape[:2]))
    return cv2.resize(image, [max(1, round(side * scale)) for side in image.shape[1::-1]], interpolation=interpolation)


def _picture(rgb: Array, most_bytes: int, longest: int = MAX_SIDE) -> str:
    small = _shrunk(rgb, longest, cv2.INTER_AREA)
    for quality in (85, 70, 50):
        if len(data := colours.jpeg(small, quality)) <= most_bytes:
            return colours.data_uri(data)
    return _picture(rgb, most_bytes, longest * 3 // 4)


def _places(xy: Array, size: Iterable[int]) -> Array:
    """Ten-thousandths of the image from its corner."""
    return (np.clip(np.nan_to_num((xy + 0.5) / np.array(size)), -1, 2) * 10_000).round().astype(int)


def _points(xy: Array, visible: Array, size: Iterable[int]) -> list[list[list[int] | None]]:
    """For each point and frame, its place, or None where it is hidden."""
    rows = zip(_places(xy, size).swapaxes(0, 1).tolist(), visible.T, strict=True)
    return [[point if seen else None for point, seen in zip(*row, strict=True)] for row in rows]


def _reader(dataset: str, sample: Scored, entry: Mapping[str, Any]) -> Read:
    def read(*fields: str, frame: int | None = None) -> dict[str, Any]:
        names = sorted(name for name in entry["members"] if field_of(name) in fields)
        return decode_members(read_members(dataset, sample.shard, entry, names if frame is None else [names[frame]]))

    return read


def _layers(read: Read, stored: set[str], meta: Mapping[str, Any], shown: Array) -> dict[str, Any]:
    names = [name for name in ("rgb", "masks", *_DENSE) if name in stored]
    most_bytes = min(MAX_PICTURE_BYTES, MAX_PICTURES_BYTES // max(1, len(names) * len(shown)))

    def small(field: str) -> Array:
        """The last frame has no flow of its own, and repeats the one before."""
        whole = read(field)[field]
        frames = (whole[min(t, len(whole) - 1)].astype(np.float32) for t in shown)
        return np.stack([_shrunk(frame, MAX_SIDE, cv2.INTER_NEAREST_EXACT) for frame in frames])

    def layer(frames: Iterable[Array], **legend: Any) -> dict[str, Any]:
        return {"frames": [_picture(frame, most_bytes) for frame in frames], **legend}

    layers, images = {}, []
    if "rgb" in stored:
        images = [_shrunk(read("rgb", frame=t)["rgb"][0], MAX_SIDE, cv2.INTER_AREA) for t in shown]
        layers["rgb"] = layer(images)
    if "masks" in stored:
        masks = small("masks").astype(np.uint8)
        layers["masks"] = layer(map(colours.with_masks, images or np.zeros((*masks.shape, 3), np.uint8), masks))
    for field in (field for field in _DENSE if field in stored):
        values = small(field)
        valid = [small("flow_valid") > 0] if field == "flow" else []
        scale = colours.fit_scale(field, values[tuple(valid)], meta.get("metric_scale", True))
        layers[field] = layer(map(scale.paint, values, *valid), **scale.described())
    return layers


def _frame_errors(
    dataset: str, index: Index, sample: Scored, clip: Mapping[str, Any], read: Read, score: str
) -> list[errors.FrameError | None]:
    frames = range(len(clip["time"]))
    if score == errors.KEYPOINT:
        return [errors.keypoint_error(clip, t) for t in frames]
    if score == errors.POSE:
        clip = clip if "tracks" in clip else {**clip, **read("flow", "flow_valid", "depth")}
        return [errors.pose_error(clip, t) for t in frames]
    playback = Playback(episode_around(dataset, index, sample.shard, sample.episode))
    [reel] = [reel for reel in playback.reels if reel.name == sample.camera]
    return [playback.error(score, reel, reel.frames.index(frame)) for frame in clip["frame_index"]]


def _drawn_error(error: errors.FrameError | None, limit: float, size: Sequence[int]) -> dict[str, Any] | None:
    """Each point is its level, its place, and the place where it should be if there is one."""
    if error is None:
        return None
    places = [_places(xy, size) for xy in (error.found, error.expected) if xy is not None]
    points = np.column_stack([error.levels(limit), *places])[_spread(len(error.found), MAX_ERROR_POINTS)]
    return {"value": round(error.value, 3), "against": error.against, "points": points.tolist()}


def _marks(clip: Mapping[str, Any], shown: Array) -> dict[str, Any]:
    marks, size = dict[str, Any](), clip["meta"]["size"]
    if "keypoints" in clip:
        joints = np.s_[shown, :MAX_KEYPOINTS]
        marks["keypoints"] = _points(clip["keypoints"][joints], clip["keypoints_visible"][joints], size)
    if "tracks" in clip:
        tracks, visible = clip["tracks"][shown], clip["tracks_visible"][shown]
        first = clip["meta"]["query_counts"]["keypoints"]
        groups = {
            "keypoint_tracks": np.arange(min(first, MAX_KEYPOINTS)),
            "tracks": first + _spread(tracks.shape[1] - first, MAX_TRACKS),
        }
        marks |= {name: _points(tracks[:, kept], visible[:, kept], size) for name, kept in groups.items()}
        marks["track_count"] = tracks.shape[1] - first
        if "tracks_role" in clip:
            marks["roles"] = clip["tracks_role"][groups["tracks"]].tolist()
    return marks


def _view_command(dataset: str, sample: Scored, frame: int) -> str:
    """`--flag=value` keeps a name that starts with a dash from being taken for a flag."""
    flags = {"component": sample.shard.component, "episode": sample.episode, "camera": sample.camera, "frame": frame}
    words = (f"--{flag}={shlex.quote(readable(str(value)))}" for flag, value in flags.items())
    return " ".join(["motionshards view", shlex.quote(dataset), *words])


def player_of(dataset: str, index: Index, sample: Scored) -> dict[str, Any]:
    entry = read_manifest(dataset, sample.shard)[sample.position]
    read = _reader(dataset, sample, entry)
    clip, shown = read(*_SMALL), _spread(entry["frames"], MAX_FRAMES)
    meta, start, player = clip["meta"], len(shown) // 2, dict[str, Any]()
    for score in sorted(
        set(sample.flags) & errors.EXPLANATIONS.keys(), key=lambda each: (each != sample.weakest, each)
    ):
        by_frame = _frame_errors(dataset, index, sample, clip, read, score)
        if values := {t: error.value for t, error in enumerate(by_frame) if error}:
            worst = max(values, key=values.__getitem__)
            start = int(np.abs(shown - worst).argmin())
            shown[start] = worst
            player["error"] = {
                "score": score,
                "explanation": errors.EXPLANATIONS[score],
                "swatches": errors.error_swatches(score, meta["size"]),
                "frames": [_drawn_error(by_frame[t], limit_of(score, meta["size"]), meta["size"]) for t in shown],
            }
            break
    return {
        **{name: meta.get(name) for name in ("key", "episode", "camera", "component", "split", "language", "size")},
        "ego_motion_removed": meta.get("ego_motion_removed"),
        "objects": colours.object_swatches(meta.get("object_names", ())),
        "quality": sample.quality,
        "flags": sample.flags,
        "frames": entry["frames"],
        "span": clip["frame_index"][[0, -1]].tolist(),
        "frame_index": clip["frame_index"][shown].tolist(),
        "time": clip["time"][shown].round(3).tolist(),
        "start": start,
        "command": _view_command(dataset, sample, clip["frame_index"][shown[start]]),
        "layers": _layers(read, set(map(field_of, entry["members"])), meta, shown),
        **_marks(clip, shown),
        **player,
    }
