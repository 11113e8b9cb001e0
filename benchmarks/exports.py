"""The exports' memory as an episode grows, and PointZero's foreground. Both use the real episode `mustard`."""

import dataclasses
import itertools
import json
import tempfile
from pathlib import Path

import numpy as np

import beam_pipeline
from benchmarks.commands import Command, run_watched
from benchmarks.scenes import shared_data
from benchmarks.table import Row
from motionshards import open_episodes
from motionshards.dataset.index import read_index
from motionshards.dataset.layout import INDEX
from motionshards.dataset.manifest import read_manifest, read_members
from motionshards.dataset.members import META, decode_members, json_bytes, npy_bytes
from motionshards.dataset.writer import write_shard_files
from motionshards.exports import foreground

LAYOUTS = ("lerobot", "pointzero", "camera-tars")
MOST_GROWTH = 1.25


def repeated(dataset: Path, folder: Path, times: int) -> Path:
    """A dataset of one shard and one camera, with its episode played this many times in a row."""
    index = read_index(str(dataset))
    (shard,) = index.shards
    entries, samples = read_manifest(str(dataset), shard), []
    steps = sum(entry["frames"] - 1 for entry in entries) * entries[0]["frame_stride"]
    for turn, entry in itertools.product(range(times), entries):
        members, key = dict(read_members(str(dataset), shard, entry, entry["members"])), f"{entry['key']}{turn}"
        frames = decode_members([("frame_index.npy", members["frame_index.npy"])])["frame_index"] + turn * steps
        members |= {"frame_index.npy": npy_bytes(frames), "time.npy": npy_bytes(frames / 30)}
        members[META] = json_bytes(json.loads(members[META]) | {"key": key})
        samples.append(({**entry, "key": key, "first_frame": int(frames[0])}, members))
    shard = write_shard_files(str(folder), shard.path, samples)
    (folder / INDEX).write_bytes(dataclasses.replace(index, shards=(shard,)).to_bytes())
    return folder


def memory(short: Path, long: Path, layout: str) -> Row:
    peaks_mb = []
    for dataset in (short, long):
        arguments = ("export", dataset, "--to", layout, "--output", f"{dataset}-{layout}")
        peaks_mb.append(run_watched(Command("beam_pipeline", arguments)).peak_mb)
    growth = peaks_mb[1] / peaks_mb[0]
    measure = f"Peak MB of a `{layout}` export of ten times the frames, against the short one"
    return Row(
        measure,
        f"{peaks_mb[0]:.0f}",
        f"{peaks_mb[1]:.0f} ({growth:.2f}×)",
        "",
        f"≤ {MOST_GROWTH}×",
        growth <= MOST_GROWTH,
    )


def outline(dataset: Path) -> Row:
    (camera,) = open_episodes(dataset)[0].cameras.values()
    overlaps = []
    for clip, t in camera.frames(
        "masks", "tracks", "tracks_visible", "tracks_role", "tracks_object", at=camera.frame_index[::9]
    ):
        masks, tracks = foreground.from_masks(clip, t) > 0, foreground.from_tracks(clip, t) > 0
        overlaps.append((masks & tracks).sum() / max((masks | tracks).sum(), 1))
    return Row("PointZero's foreground from tracks, mean IoU with the one from masks", fast=f"{np.mean(overlaps):.0%}")


def measure() -> list[Row]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        beam_pipeline.build(shared_data() / "mustard", folder / "built", store="rgb,tracks,depth,masks", workers=1)
        short, long = (repeated(folder / "built", folder / str(times), times) for times in (2, 20))
        return [*(memory(short, long, layout) for layout in LAYOUTS), outline(folder / "built")]
