"""Datasets written straight to disk, whose values say where they came from."""

import dataclasses
import itertools
import zlib
from pathlib import Path

import numpy as np

from motionshards.building.running.camera_plan import clip_spans
from motionshards.dataset.index import Index, Shard, find_index
from motionshards.dataset.keys import sample_key
from motionshards.dataset.layout import INDEX, manifest_path, shard_path
from motionshards.dataset.manifest import manifest_bytes
from motionshards.dataset.members import encode_members
from motionshards.dataset.tar import TarWriter
from motionshards.settings import Settings

HEIGHT, WIDTH = 6, 16


def clips(episode, frames, camera="front", clip_frames=5, fps=10, delay_s=0, stride=1, **meta):
    """One camera's samples. At source frame f, `rgb` is f, `depth` f + 1, and flow f / 32 to the right.

    Of the three tracks, the first is on the grid and the last is a random one that stands still.
    """
    for span in clip_spans(frames, clip_frames):
        f = np.arange(frames)[span] * stride
        dense = np.ones((len(f), HEIGHT, WIDTH, 1)) * f[:, None, None, None]
        tracks = np.stack([np.outer(f, [1, 1, 0]), np.ones((len(f), 3))], axis=-1).astype(np.float32)
        yield {
            "meta": {
                **{"episode": episode, "camera": camera, "frame_stride": stride, "quality": {}, "language": None},
                "size": [WIDTH, HEIGHT],
                "query_counts": {"keypoints": 0, "grid": 1, "random": 2, "given": 0},
                **meta,
            },
            "frame_index": f,
            "time": delay_s + f / fps,
            "rgb": dense.repeat(3, axis=-1).astype(np.uint8),
            "intrinsics": np.eye(3),
            "depth": dense[..., 0] + 1,
            "flow": dense[:-1] * [1 / 32, 0],
            "flow_valid": np.ones((len(f) - 1, HEIGHT, WIDTH), bool),
            "scene_flow": dense[:-1] * [0, 0, 0.001],
            "queries": np.column_stack([[0, 1, 0], tracks[[0, 1, 0], [0, 1, 2]]]).astype(np.float32),
            "tracks": tracks,
            "tracks_visible": np.ones((len(f), 3), bool),
        }


def only(samples, *fields):
    return [{name: sample[name] for name in ("meta", "frame_index", "time", *fields)} for sample in samples]


def numbered(count, prefix="e"):
    """Small samples, each a whole episode."""
    return only((next(clips(f"{prefix}{n}", 3)) for n in range(count)), "tracks", "tracks_visible")


def write_dataset(
    folder, samples, per_shard=4, component="rig", split="train", clip_frames=5, image_format="png", source="frames"
):
    """Adds the samples to the dataset at `folder`, and returns that."""
    folder, samples, shards = Path(folder), list(samples), []
    written = len(list(folder.glob(f"data/{component}/{split}/*.tar")))
    for number, first in enumerate(range(0, len(samples), per_shard), written):
        path = shard_path(component, split, number)
        for name in (path, manifest_path(path)):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with open(folder / path, "wb") as file:
            tar = TarWriter(file)
            some = itertools.islice(samples, first, first + per_shard)
            entries = [_add(tar, sample, component, split, image_format) for sample in some]
            sha256 = tar.finish()
        shards.append(Shard(component, split, path, manifest_path(path), len(entries), tar.size, sha256))
        (folder / manifest_path(path)).write_bytes(manifest_bytes(shards[-1], entries))
    index = find_index(str(folder)) or Index()
    fields = sorted(set().union(*samples) - {"meta"})
    record = {"source": source, "settings": {"clip_frames": clip_frames}, "fields": fields}
    (folder / INDEX).write_bytes(index.replacing(component, record, index.shards_of(component) + shards).to_bytes())
    return folder


def _add(tar, sample, component, split, image_format):
    meta, first_frame = sample["meta"], int(sample["frame_index"][0])
    key = sample_key(component, meta["episode"], meta["camera"], first_frame)
    meta = meta | {"key": key, "component": component, "split": split}
    members = encode_members(sample | {"meta": meta}, Settings(image_format=image_format, scene_flow_step=0.001))
    return {
        **{name: meta[name] for name in ("key", "episode", "camera", "frame_stride", "quality")},
        **{
            name: meta[name]
            for name in ("quality_flags", "language", "role_counts", "pose_source", "metric_scale")
            if name in meta
        },
        "first_frame": first_frame,
        "frames": len(sample["frame_index"]),
        "members": {
            name: (tar.add(f"{key}.{name}", data), len(data), zlib.crc32(data)) for name, data in members.items()
        },
    }


def change_record(folder, component, **values):
    index = find_index(str(folder))
    changed = index.replacing(component, index.components[component] | values, index.shards_of(component))
    (folder / INDEX).write_bytes(changed.to_bytes())


def list_shards_again(folder, times):
    """Makes dataset.json name each shard many times, which makes the dataset huge at no cost."""
    index = find_index(str(folder))
    (folder / INDEX).write_bytes(dataclasses.replace(index, shards=index.shards * times).to_bytes())


def episodes(samples):
    return [sample["meta"]["episode"] for sample in samples]
