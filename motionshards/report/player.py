"""One sample, cut down to what a player on the page shows. Its size is bounded whatever the sample's."""

import base64
from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np

from motionshards.report.colours import Painted, paint_depth, paint_flow, paint_scene_flow
from motionshards.report.survey import Scored
from motionshards.schema.arrays import Array
from motionshards.shards.manifest import read_manifest, read_members
from motionshards.shards.members import decode_members, field_of

MAX_FRAMES = 24
MAX_SIDE = 480
MAX_PICTURE_BYTES = 24_000
MAX_TRACKS = 400
MAX_KEYPOINTS = 80


def _spread(count: int, most: int) -> Array:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def _shrunk(image: Array, longest: int, interpolation: int) -> Array:
    scale = min(1, longest / max(image.shape[:2]))
    return cv2.resize(image, [max(1, round(side * scale)) for side in image.shape[1::-1]], interpolation=interpolation)


def _picture(rgb: Array, longest: int = MAX_SIDE) -> str:
    bgr = cv2.cvtColor(_shrunk(rgb, longest, cv2.INTER_AREA), cv2.COLOR_RGB2BGR)
    for quality in (85, 70, 50):
        data = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
        if len(data) <= MAX_PICTURE_BYTES:
            return "data:image/jpeg;base64," + base64.b64encode(data).decode()
    return _picture(rgb, longest * 3 // 4)


def _layer(painted: Painted) -> dict[str, Any]:
    legend = {"key": _picture(painted.key), "low": painted.low, "high": painted.high, "unit": painted.unit}
    return {"frames": [_picture(frame) for frame in painted.frames], **legend}


def _points(xy: Array, visible: Array, size: Iterable[int]) -> list[list[list[int] | None]]:
    """For each point and frame, ten-thousandths of the image from its corner; None where hidden."""
    scaled = np.clip(np.nan_to_num((xy + 0.5) / np.array(size)), -1, 2) * 10_000
    rows = zip(scaled.round().astype(int).swapaxes(0, 1).tolist(), visible.T, strict=True)
    return [[point if seen else None for point, seen in zip(*row, strict=True)] for row in rows]


def player_of(dataset: str, sample: Scored) -> dict[str, Any]:
    entry = read_manifest(dataset, sample.shard)[sample.position]
    shown = _spread(entry["frames"], MAX_FRAMES)
    members: dict[str, list[str]] = {}
    for name in sorted(entry["members"]):
        members.setdefault(field_of(name), []).append(name)

    def read(field: str, which: int = 0) -> Any:
        return decode_members(read_members(dataset, sample.shard, entry, [members[field][which]]))[field]

    def dense(field: str) -> Array:
        """The last frame has no flow of its own, and repeats the one before."""
        whole = read(field)
        frames = (whole[min(t, len(whole) - 1)].astype(np.float32) for t in shown)
        return np.stack([_shrunk(frame, MAX_SIDE, cv2.INTER_NEAREST_EXACT) for frame in frames])

    meta, layers = read("meta"), {}
    if "rgb" in members:
        layers["rgb"] = {"frames": [_picture(read("rgb", t)[0]) for t in shown]}
    if "flow" in members:
        layers["flow"] = _layer(paint_flow(dense("flow"), dense("flow_valid") > 0))
    if "depth" in members:
        layers["depth"] = _layer(paint_depth(dense("depth")))
    if "scene_flow" in members:
        layers["scene_flow"] = _layer(paint_scene_flow(dense("scene_flow")))
    player = {
        **{name: meta.get(name) for name in ("key", "episode", "camera", "component", "split", "language", "size")},
        "ego_motion_removed": meta.get("ego_motion_removed"),
        "quality": sample.quality,
        "flags": sample.flags,
        "frames": entry["frames"],
        "frame_index": read("frame_index")[shown].tolist(),
        "time": read("time")[shown].round(3).tolist(),
        "layers": layers,
    }
    if "keypoints" in members:
        kept = np.s_[shown, :MAX_KEYPOINTS]
        player["keypoints"] = _points(read("keypoints")[kept], read("keypoints_visible")[kept], meta["size"])
    if "tracks" in members:
        tracks, visible = read("tracks")[shown], read("tracks_visible")[shown]
        first = meta["query_counts"]["keypoints"]
        groups = {
            "keypoint_tracks": np.arange(min(first, MAX_KEYPOINTS)),
            "tracks": first + _spread(tracks.shape[1] - first, MAX_TRACKS),
        }
        player |= {name: _points(tracks[:, kept], visible[:, kept], meta["size"]) for name, kept in groups.items()}
        player["track_count"] = tracks.shape[1] - first
    return player
