"""A tar for each camera and span of frames, with rgb, depth and lowdim entries.

manifest.json
    <episode>/<camera>/<start>_<end>.tar

A tar holds the source frames `range(start, end, stride)` of the camera with the most frames, or another camera's frames
of the same moments. In manifest.json, `sequences` lists each episode's tars, `info` has the `stride`, and `episodes`
has each one's split, cameras and hashes.

Each member's name starts with `<start>_<end>.`. Below, t counts from 0 within the tar, and cam is the camera's number.

    metadata.json               resolution (height, width), framerate, stride and length
    rgb.(t,cam).<frame>.jpg     the stored image
    depth.(t,cam).<frame>.npz   depth, which is 0 where unknown
    lowdim.(t,cam).<frame>.npz  camera, timestep, time, intrinsics, extrinsics (camera to world), language,
                                pose_source, and action.<name>, which is NaN where unknown
"""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from motionshards.dataset.camera import Camera
from motionshards.dataset.episodes import Episode
from motionshards.dataset.exported.camera_tars import MANIFEST, checksum
from motionshards.dataset.members import json_bytes, npz_bytes
from motionshards.dataset.tar import TarWriter
from motionshards.errors import UsageError
from motionshards.exports.layout import Layout, Task, Written
from motionshards.exports.names import distinct_names, distinct_paths
from motionshards.exports.one_world import in_first_world
from motionshards.exports.options import ExportOptions
from motionshards.exports.output import Output
from motionshards.exports.pairing import NOT_SIMULTANEOUS, UNPAIRED, paired_frames
from motionshards.samples.sample import Sample
from motionshards.schema.arrays import Array

_FIELDS = ("time", "intrinsics", "cam_to_world", "depth", "action")


def _stem(frames: range) -> str:
    return f"{frames[0]:04d}_{frames[-1] + 1:04d}"


def _spans(leader: Camera, frames: Mapping[str, Array]) -> Iterator[tuple[range, slice]]:
    """The stretches of the leader's clips for which every camera has frames, and their places in `frames`."""
    is_paired = np.min(list(frames.values()), axis=0) >= 0
    for clip in leader.clips:
        start = int(leader.frame_index.searchsorted(clip.frame_index[0]))
        edges = np.diff(is_paired[start : start + len(clip.frame_index)], prepend=False, append=False)
        for first, end in np.flatnonzero(edges).reshape(-1, 2).tolist():
            if end - first > 1:
                yield clip.frame_index[first:end], slice(start + first, start + end)


def _entries(clip: Sample, t: int, image: tuple[str, bytes], place: str, frame: int) -> dict[str, bytes]:
    meta = clip["meta"]
    lowdim = {
        "camera": meta["camera"],
        "timestep": frame,
        "time": clip["time"][t],
        "language": meta["language"],
        "intrinsics": clip.get("intrinsics"),
        "extrinsics": clip["cam_to_world"][t] if "cam_to_world" in clip else None,
        "pose_source": "estimated" if meta.get("pose_source") == "estimated" else None,
        **{f"action.{name}": values[t] for name, values in clip.get("action", {}).items()},
    }
    entries = {f"rgb.{place}.{frame}.{image[0]}": image[1]}
    if "depth" in clip:
        entries[f"depth.{place}.{frame}.npz"] = npz_bytes({"depth": np.nan_to_num(clip["depth"][t], nan=0)})
    entries[f"lowdim.{place}.{frame}.npz"] = npz_bytes({k: v for k, v in lowdim.items() if v is not None})
    return entries


def _write(path: str, episode: Episode, output: Output) -> None:
    """Leaves each tar's hash in `output.facts`."""
    leader, paired = paired_frames(episode)
    spans = list(_spans(leader, paired))
    if not spans:
        output.left_out[NOT_SIMULTANEOUS] += 1
        return
    output.left_out += {UNPAIRED: len(leader.frame_index) - len({frame for frames, _ in spans for frame in frames})}
    for number, (name, folder) in enumerate(distinct_names(sorted(episode.cameras)).items()):
        camera, at = episode.cameras[name], np.concatenate([paired[name][places] for _, places in spans])
        clips = camera.frames(*_FIELDS, at=at, prepare=functools.partial(in_first_world, output))
        remaining = zip(clips, camera.images(at), strict=True)
        size = camera.clips[0].read()["meta"]["size"]
        for frames, places in spans:
            stem, seconds = _stem(frames), float(np.ptp(leader.time[places]))
            rate = (len(frames) - 1) / seconds if seconds > 0 else None
            description = {"resolution": size[::-1], "framerate": rate, "stride": frames.step, "length": len(frames)}
            with output.open(f"{path}/{folder}/{stem}.tar") as file:
                tar = TarWriter(file)
                tar.add(f"{stem}.metadata.json", json_bytes(description))
                for row, (frame, ((clip, t), image)) in enumerate(zip(frames, remaining, strict=False)):
                    for member, data in _entries(clip, t, image, f"({row},{number})", frame).items():
                        tar.add(f"{stem}.{member}", data)
                output.facts[f"{folder}/{stem}.tar"] = tar.finish()


def _plan(episodes: Sequence[Episode], options: ExportOptions) -> list[Task]:
    strides = sorted({camera.stride for episode in episodes for camera in episode.cameras.values()})
    if len(strides) > 1:
        raise UsageError(
            f"camera-tars has one stride, but the samples have {strides}; "
            "choose --components, or build with --frame-stride in place of --fps"
        )
    paths = distinct_paths({episode.key: episode.id for episode in episodes}, nested=True)
    tasks = []
    for episode in episodes:
        path, cameras = paths[episode.key], distinct_names(sorted(episode.cameras))
        about = episode.listing | {"cameras": list(cameras.values()), "camera_names": list(cameras)}
        tasks.append(Task(path, functools.partial(_write, path, episode), (path, about, strides[0])))
    return tasks


def _write_manifest(written: Sequence[Written], output: Output) -> list[str]:
    manifest: dict[str, Any] = {"sequences": {}, "info": {}, "episodes": {}}
    for (path, about, stride), hashes in written:
        names = list(dict.fromkeys(tar.partition("/")[2] for tar in hashes))
        manifest["sequences"][path], manifest["info"]["stride"] = names, stride
        manifest["episodes"][path] = about | {"sha256": hashes}
    output.write_json(MANIFEST, manifest | {"checksum": checksum(manifest)})
    return []


LAYOUT = Layout(
    _plan,
    needs=("rgb",),
    build_with="with --store rgb,depth",
    wants={"depth": "the tars have no depth entries (build with --store rgb,depth)"},
    metres=True,
    version="0.4.0",
    finish=_write_manifest,
)
