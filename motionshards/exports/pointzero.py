"""PointZero's shards: ten-step windows of 3D tracks, with the first image and its foreground."""

import functools
import itertools
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from motionshards.dataset.camera import Camera
from motionshards.dataset.episodes import Episode
from motionshards.dataset.index import Shard
from motionshards.dataset.keys import sample_key
from motionshards.dataset.layout import manifest_path, shard_path
from motionshards.dataset.members import decode_image, encode_image, json_bytes, npy_bytes
from motionshards.dataset.tar import TarWriter
from motionshards.errors import UsageError
from motionshards.exports import foreground
from motionshards.exports.layout import Layout, Task
from motionshards.exports.names import distinct_names
from motionshards.exports.options import ExportOptions
from motionshards.exports.output import Output
from motionshards.samples.tracks import drop_still_tracks
from motionshards.schema.arrays import Array

STEPS = 10
_FIELDS = (
    *("time", "intrinsics", "cam_to_world", "keypoint_poses", "state"),
    *("masks", "tracks", "tracks_visible", "tracks_3d", "tracks_role", "tracks_object"),
)
_FOREGROUNDS = {"masks": ("masks", foreground.from_masks), "tracks": ("tracks_role", foreground.from_tracks)}
"""The ways to find the foreground, with the best first, and the field that each one needs."""


def _graspers(clip: Mapping[str, Any]) -> tuple[list[str], Array]:
    """The names and world positions (T,G,3) of the hands' joints, or of DROID's flange and fingertips."""
    if "keypoint_poses" in clip:
        return clip["meta"]["keypoint_names"], clip["keypoint_poses"][..., :3, 3]
    # Release 0.2 stored no keypoints for DROID. The flange is in the robot's base, as only the source's poses are.
    in_base = "cam_to_world" in clip and clip["meta"].get("pose_source") != "estimated"
    if "source_metadata" in clip["meta"] and in_base and "cartesian_position" in clip.get("state", {}):
        return ["flange"], clip["state"]["cartesian_position"][:, None, :3]
    return [], np.empty((len(clip["time"]), 0, 3))


def _known_throughout(positions: Array) -> Array:
    return np.asarray(np.isfinite(positions).all(axis=(0, 2)))


def _windows(
    camera: Camera, number: int, options: ExportOptions, output: Output
) -> Iterator[tuple[str, dict[str, bytes]]]:
    """Each window's key and members."""
    sample = camera.clips[number]
    if len(sample.frame_index) < STEPS:
        output.left_out[f"samples: fewer than {STEPS} frames"] += 1
        return
    whole = camera.read_clip(number, *_FIELDS)
    clip = drop_still_tracks(whole, options.min_track_variance or 0)
    meta, images, (grasper_names, graspers) = clip["meta"], sample.images(), _graspers(clip)
    segmentation = next((name for name, (field, _) in _FOREGROUNDS.items() if field in clip), None)
    for start in range(0, len(images) - STEPS + 1, STEPS - 1):
        steps = slice(start, start + STEPS)
        valid, held = _known_throughout(clip["tracks_3d"][steps]), _known_throughout(graspers[steps])
        if not valid.any():
            output.left_out["windows: no track is valid throughout"] += 1
            continue
        frames, time_s = sample.frame_index[steps], clip["time"][steps]
        key = sample_key(meta["component"], meta["episode"], meta["camera"], frames[0])
        description = {
            "key": key,
            "timestep_names": [f"{frame:06d}" for frame in frames],
            **{name: meta[name] for name in ("episode", "camera", "language", "ego_motion_removed", "quality")},
            "time": None if np.isnan(time_s).any() else time_s.tolist(),
            "intrinsics": clip["intrinsics"].tolist(),
            "cam_to_world": clip["cam_to_world"][start].tolist() if "cam_to_world" in clip else None,
            "grasper_names": list(itertools.compress(grasper_names, held)),
            "segmentation": segmentation,
            "object_names": meta["object_names"] if "masks" in clip else None,
            **({"pose_source": "estimated", "world": meta["world"]} if sample.has_own_world else {}),
        }
        members = {"points.npy": npy_bytes(clip["tracks_3d"][steps, valid].astype(np.float32))}
        if held.any():
            members["graspers.npy"] = npy_bytes(graspers[steps, held].astype(np.float32))
        members["json"] = json_bytes(description)
        members["rgb_000.png"] = encode_image(decode_image(images[start][1]), "png")
        if segmentation:
            ids = _FOREGROUNDS[segmentation][1](whole, start)
            members["segmentation_000.png"] = cv2.imencode(".png", ids)[1].tobytes()
        yield key, members


def _write(path: str, clips: Sequence[tuple[Camera, int]], options: ExportOptions, output: Output) -> None:
    windows = (window for camera, number in clips for window in _windows(camera, number, options, output))
    if (first := next(windows, None)) is None:
        return
    with output.open(path) as file:
        tar, crcs = TarWriter(file), {}
        for key, members in itertools.chain([first], windows):
            crcs[key] = {name: zlib.crc32(data) for name, data in members.items()}
            for name, data in members.items():
                tar.add(f"{key}.{name}", data)
        sha256 = tar.finish()
    output.write_json(
        manifest_path(path), {"trajectories": len(crcs), "bytes": tar.size, "sha256": sha256, "crc32": crcs}
    )


def _plan(episodes: Sequence[Episode], options: ExportOptions) -> list[Task]:
    """One shard for each of the dataset's."""
    if all(len(clip.frame_index) < STEPS for episode in episodes for clip in episode.clips):
        raise UsageError(f"pointzero needs clips of {STEPS} frames; build with --clip-frames {STEPS} or more")
    by_shard: dict[Shard, list[tuple[Camera, int]]] = {}
    for camera in (camera for episode in episodes for camera in episode.cameras.values()):
        for number, clip in enumerate(camera.clips):
            by_shard.setdefault(clip.clips.shards[clip.shard], []).append((camera, number))
    components = distinct_names(shard.component for shard in by_shard)
    splits = distinct_names(shard.split for shard in by_shard)
    numbers: dict[tuple[str, str], Iterator[int]] = {}
    tasks = []
    for shard, members in by_shard.items():
        folder = components[shard.component], splits[shard.split]
        path = shard_path(*folder, next(numbers.setdefault(folder, itertools.count())))
        tasks.append(Task(path, functools.partial(_write, path, members, options)))
    return tasks


LAYOUT = Layout(
    _plan,
    needs=("rgb", "tracks_3d"),
    metres=True,
    version="0.4.0",
    every_split=True,
    build_with="with --store rgb,tracks,masks, from recordings with intrinsics and depth (see --depth)",
    wants={
        "cam_to_world": "the points are in the camera's axes, which move with it",
        "masks": "the foreground is only outlined from the tracks' roles (build with masks in --store)",
    },
)
