"""PointZero's shards: ten-step windows of 3D tracks, with the first image and its moving pixels."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from motionshards.exports.episodes import Episode, Sample
from motionshards.exports.layout import Layout, Task
from motionshards.exports.names import distinct_names
from motionshards.exports.options import ExportOptions
from motionshards.exports.output import Output
from motionshards.schema.arrays import Array
from motionshards.schema.errors import UsageError
from motionshards.shards.filters import drop_still_tracks
from motionshards.shards.index import Shard
from motionshards.shards.keys import sample_key
from motionshards.shards.layout import manifest_path, shard_path
from motionshards.shards.members import decode_image, encode_image, json_bytes, npy_bytes
from motionshards.shards.tar import TarWriter

STEPS = 10
_FIELDS = (
    *("time", "intrinsics", "cam_to_world", "scene_flow", "keypoint_poses", "state"),
    *("queries", "tracks", "tracks_visible", "tracks_3d"),
)


def _graspers(clip: Mapping[str, Any]) -> tuple[list[str], Array]:
    """The names and world positions (T,G,3) of the hands' joints, or of DROID's flange."""
    if "keypoint_poses" in clip:
        return clip["meta"]["keypoint_names"], clip["keypoint_poses"][..., :3, 3]
    if "source_metadata" in clip["meta"] and "cam_to_world" in clip and "cartesian_position" in clip.get("state", {}):
        return ["flange"], clip["state"]["cartesian_position"][:, None, :3]
    return [], np.empty((len(clip["time"]), 0, 3))


def _known_throughout(positions: Array) -> Array:
    return np.asarray(np.isfinite(positions).all(axis=(0, 2)))


def _windows(sample: Sample, options: ExportOptions, output: Output) -> Iterator[tuple[str, dict[str, bytes]]]:
    """Each window's key and members."""
    if len(sample.frame_index) < STEPS:
        output.left_out[f"samples: fewer than {STEPS} frames"] += 1
        return
    clip = drop_still_tracks(sample.read(*_FIELDS), options.min_track_variance or 0)
    meta, images, (grasper_names, graspers) = clip["meta"], sample.images(), _graspers(clip)
    for start in range(0, len(images) - STEPS + 1, STEPS - 1):
        steps = slice(start, start + STEPS)
        valid, held = _known_throughout(clip["tracks_3d"][steps]), _known_throughout(graspers[steps])
        if not valid.any():
            output.left_out["windows: no track is valid throughout"] += 1
            continue
        frames, time_s = sample.frame_index[steps], clip["time"][steps]
        key = sample_key(meta["component"], meta["episode"], meta["camera"], frames[0])
        moved_m = np.linalg.norm(clip["scene_flow"][start], axis=-1)
        moving = moved_m > options.moving_speed * (time_s[1] - time_s[0])
        description = {
            "key": key,
            "timestep_names": [f"{frame:06d}" for frame in frames],
            **{name: meta[name] for name in ("episode", "camera", "language", "ego_motion_removed", "quality")},
            "time": time_s.tolist(),
            "intrinsics": clip["intrinsics"].tolist(),
            "cam_to_world": clip["cam_to_world"][start].tolist() if "cam_to_world" in clip else None,
            "grasper_names": list(itertools.compress(grasper_names, held)),
        }
        members = {"points.npy": npy_bytes(clip["tracks_3d"][steps, valid].astype(np.float32))}
        if held.any():
            members["graspers.npy"] = npy_bytes(graspers[steps, held].astype(np.float32))
        members["json"] = json_bytes(description)
        members["rgb_000.png"] = encode_image(decode_image(images[start][1]), "png")
        members["segmentation_000.png"] = cv2.imencode(".png", moving * np.uint8(255))[1].tobytes()
        yield key, members


def _write(path: str, samples: Sequence[Sample], options: ExportOptions, output: Output) -> None:
    windows = (window for sample in samples for window in _windows(sample, options, output))
    if (first := next(windows, None)) is None:
        return
    with output.open(path) as file:
        tar, count = TarWriter(file), 0
        for key, members in itertools.chain([first], windows):
            count += 1
            for name, data in members.items():
                tar.add(f"{key}.{name}", data)
        sha256 = tar.finish()
    output.write_json(manifest_path(path), {"trajectories": count, "bytes": tar.size, "sha256": sha256})


def _plan(episodes: Sequence[Episode], options: ExportOptions) -> list[Task]:
    """One shard for each of the dataset's."""
    samples = [sample for episode in episodes for sample in episode.samples]
    if all(len(sample.frame_index) < STEPS for sample in samples):
        raise UsageError(f"pointzero needs clips of {STEPS} frames; build with --clip-frames {STEPS} or more")
    by_shard: dict[Shard, list[Sample]] = {}
    for sample in sorted(samples, key=lambda sample: sample.position):
        by_shard.setdefault(sample.shard, []).append(sample)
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
    needs=("rgb", "tracks_3d", "scene_flow"),
    build_with="with --store rgb,tracks,scene_flow, from recordings with intrinsics and depth (see --depth)",
    wants={"cam_to_world": "their points are in the camera's axes, and its own motion counts as moving"},
)
