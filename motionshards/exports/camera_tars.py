"""A tar for each camera and span of frames, with rgb, depth and lowdim entries."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from motionshards.dataset.camera import Camera, StoredClip
from motionshards.dataset.episodes import Episode
from motionshards.dataset.exported.camera_tars import MANIFEST, checksum
from motionshards.dataset.members import json_bytes
from motionshards.dataset.tar import TarWriter
from motionshards.errors import UsageError
from motionshards.exports.layout import Layout, Task, Written
from motionshards.exports.names import distinct_names, distinct_paths
from motionshards.exports.one_world import in_first_world
from motionshards.exports.options import ExportOptions
from motionshards.exports.output import Output, npz_bytes

_FIELDS = ("time", "intrinsics", "cam_to_world", "depth", "action")
Span = tuple[range, list[StoredClip]]
"""Source frames that every camera has, and each camera's sample that starts with them."""


def _spans(episode: Episode, cameras: Sequence[str]) -> list[Span]:
    by_start = [{sample.frame_index.start: sample for sample in episode.cameras[name].clips} for name in cameras]
    groups = [[each[start] for each in by_start] for start in by_start[0] if all(start in each for each in by_start)]
    return [(min((sample.frame_index for sample in group), key=len), group) for group in groups]


def _stem(frames: range) -> str:
    return f"{frames[0]:04d}_{frames[-1] + 1:04d}"


def _in_step(frames: range, samples: Sequence[StoredClip]) -> bool:
    """Whether the cameras' frames of one number are less than a frame apart."""
    times_s = np.stack([sample.read("time")["time"][: len(frames)] for sample in samples])
    return bool(np.ptp(times_s, axis=0).max() <= np.diff(times_s).mean(axis=1).min())


def _entries(camera: Camera, sample: StoredClip, frames: range, number: int, output: Output) -> dict[str, bytes]:
    clip = in_first_world(output, camera.read_clip(camera.place(frames[0])[0], *_FIELDS))
    meta, images = clip["meta"], sample.images()
    description = {
        "resolution": meta["size"][::-1],
        "framerate": (len(images) - 1) / (clip["time"][-1] - clip["time"][0] or np.inf),
        "stride": frames.step,
        "length": len(frames),
    }
    entries = {"metadata.json": json_bytes(description)}
    for t, frame in enumerate(frames):
        place, (extension, image) = f"({t},{number}).{frame}", images[t]
        lowdim = {
            "camera": meta["camera"],
            "timestep": frame,
            "time": clip["time"][t],
            "language": meta["language"],
            "intrinsics": clip.get("intrinsics"),
            "extrinsics": clip["cam_to_world"][t] if "cam_to_world" in clip else None,
            "pose_source": "estimated" if sample.has_own_world else None,
            **{f"action.{name}": values[t] for name, values in clip.get("action", {}).items()},
        }
        entries[f"rgb.{place}.{extension}"] = image
        if "depth" in clip:
            entries[f"depth.{place}.npz"] = npz_bytes(depth=np.nan_to_num(clip["depth"][t], nan=0))
        entries[f"lowdim.{place}.npz"] = npz_bytes(**{k: v for k, v in lowdim.items() if v is not None})
    return entries


def _write(path: str, by_folder: Mapping[str, Camera], spans: Sequence[Span], unshared: int, output: Output) -> None:
    if unshared:
        output.left_out["samples: another camera lacks those frames"] += unshared
    if not all(_in_step(*span) for span in spans):
        output.left_out["episodes: the cameras' frames are not simultaneous"] += 1
        return
    if cut := sum(len(sample.frame_index) - len(frames) for frames, samples in spans for sample in samples):
        output.left_out["frames: another camera ends sooner"] += cut
    for frames, samples in spans:
        for number, (folder, sample) in enumerate(zip(by_folder, samples, strict=True)):
            tar_path = f"{folder}/{_stem(frames)}.tar"
            with output.open(f"{path}/{tar_path}") as file:
                tar = TarWriter(file)
                for name, data in _entries(by_folder[folder], sample, frames, number, output).items():
                    tar.add(f"{_stem(frames)}.{name}", data)
                output.facts[tar_path] = tar.finish()


def _plan(episodes: Sequence[Episode], options: ExportOptions) -> list[Task]:
    strides = sorted({sample.frame_index.step for episode in episodes for sample in episode.clips})
    if len(strides) > 1:
        raise UsageError(
            f"camera-tars has one stride, but the samples have {strides}; "
            "choose --components, or build with --frame-stride in place of --fps"
        )
    paths = distinct_paths({episode.key: episode.id for episode in episodes}, nested=True)
    tasks = []
    for episode in episodes:
        path, cameras = paths[episode.key], distinct_names(sorted(episode.cameras))
        spans = _spans(episode, list(cameras))
        by_folder = {folder: episode.cameras[name] for name, folder in cameras.items()}
        unshared = len(episode.clips) - len(spans) * len(cameras)
        about = episode.listing | {"cameras": list(cameras.values()), "camera_names": list(cameras)}
        listing = path, [f"{_stem(frames)}.tar" for frames, _ in spans], about, strides[0]
        tasks.append(Task(path, functools.partial(_write, path, by_folder, spans, unshared), listing))
    return tasks


def _write_manifest(written: Sequence[Written], output: Output) -> list[str]:
    manifest: dict[str, Any] = {"sequences": {}, "info": {}, "episodes": {}}
    for (path, names, about, stride), hashes in written:
        manifest["sequences"][path], manifest["info"]["stride"] = names, stride
        manifest["episodes"][path] = about | {"sha256": hashes}
    output.write_json(MANIFEST, manifest | {"checksum": checksum(manifest)})
    return []


LAYOUT = Layout(
    _plan,
    needs=("rgb",),
    build_with="with --store rgb,depth",
    wants={"depth": "their tars have no depth entries (build with --store rgb,depth)"},
    metres=True,
    finish=_write_manifest,
)
