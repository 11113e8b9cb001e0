"""A folder for each DROID episode, with a file for each camera, field and frame.

<lab>/<lab>+<date>+<time>/          <lab>+failure+<date>+<time> for a failed demonstration
      metadata.json  trajectory.h5      the trajectory is the original
      camera_left/  camera_right/  camera_wrist/
        rgb/000000.jpg  scene_flow/000000.npz  depth/000000.npz  flow/000000.npz  mask/000000.png  cam_to_world.npy

Each .npz holds one frame of the field of its name, and `mask` is 255 where the flow is valid. metadata.json has the
original's keys, `<camera>_cam_serial`, `<camera>_cam_intrinsics` (fx, fy, cx, cy), `number_of_frames`, `frame_index`,
and `h5_wrist_extrinsics`, which is the trajectory's pose of the wrist camera at those frames.
"""

import functools
import io
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

import cv2
import h5py
import numpy as np

from motionshards.dataset.camera import Camera
from motionshards.dataset.episodes import Episode
from motionshards.dataset.members import npy_bytes, npz_bytes
from motionshards.exports.layout import Layout, Task
from motionshards.exports.names import distinct_names, distinct_paths
from motionshards.exports.one_world import in_first_world
from motionshards.exports.options import ExportOptions
from motionshards.exports.output import Output
from motionshards.schema.fields import ATTACHMENTS
from motionshards.storage.threads import read_ahead

TRAJECTORY = "trajectory.h5"
_DENSE = ("scene_flow", "depth", "flow")


def _folder(episode: Episode) -> str:
    """`<time>` is the raw episode's own folder name. Metadata that cannot say it leaves the episode's id."""
    values = episode.clips[0].read()["meta"]["source_metadata"]
    lab, date, time = values.get("lab"), values.get("date"), PurePosixPath(str(values.get("hdf5_path"))).parent.name
    if not (lab and date and time):
        return episode.id
    return f"{lab}/{lab}{'' if values.get('success', True) else '+failure'}+{date}+{time}"


def _write_camera(folder: str, camera: Camera, output: Output) -> None:
    poses = []
    frames = camera.frames(*_DENSE, "flow_valid", "cam_to_world", prepare=functools.partial(in_first_world, output))
    for frame, (clip, t), (extension, image) in zip(camera.frame_index, frames, camera.images(), strict=True):
        output.write(f"{folder}/rgb/{frame:06d}.{extension}", image)
        for field in _DENSE:
            if t < len(clip.get(field, ())):
                output.write(f"{folder}/{field}/{frame:06d}.npz", npz_bytes({field: clip[field][t]}))
        if t < len(clip.get("flow_valid", ())):
            mask = cv2.imencode(".png", clip["flow_valid"][t] * np.uint8(255))[1]
            output.write(f"{folder}/mask/{frame:06d}.png", mask.tobytes())
        if "cam_to_world" in clip:
            poses.append(clip["cam_to_world"][t])
    if poses:
        output.write(f"{folder}/cam_to_world.npy", npy_bytes(np.stack(poses)))


def _wrist_extrinsics(trajectory: bytes, values: Mapping[str, Any], frames: list[int]) -> list[Any] | None:
    with h5py.File(io.BytesIO(trajectory)) as file:
        rows = file.get(f"observation/camera_extrinsics/{str(values.get('wrist_cam_serial')).strip()}_left")
        if rows is None:
            return None
        return [row.tolist() if np.isfinite(row).all() else None for row in rows[()][frames]]


def _write(folder: str, episode: Episode, output: Output) -> None:
    (holder,) = (sample for sample in episode.clips if ATTACHMENTS in sample.fields)
    first = holder.read(ATTACHMENTS)
    values, trajectory = first["meta"]["source_metadata"], first[ATTACHMENTS][TRAJECTORY].tobytes()
    frames = sorted({frame for sample in episode.clips for frame in sample.frame_index})
    metadata = {
        **values,
        "number_of_frames": len(frames),
        "frame_index": frames,
        "h5_wrist_extrinsics": _wrist_extrinsics(trajectory, values, frames),
    }
    for camera, name in distinct_names(episode.cameras).items():
        _write_camera(f"{folder}/camera_{name}", episode.cameras[camera], output)
        clip = episode.cameras[camera].clips[0].read("intrinsics")
        metadata[f"{name}_cam_serial"] = clip["meta"]["serial"]
        metadata[f"{name}_cam_intrinsics"] = clip["intrinsics"][[0, 1, 0, 1], [0, 1, 2, 2]].tolist()
    output.write(f"{folder}/{TRAJECTORY}", trajectory)
    output.write_json(f"{folder}/metadata.json", metadata)


def _plan(episodes: Sequence[Episode], options: ExportOptions) -> list[Task]:
    wanted = dict(zip((episode.key for episode in episodes), read_ahead(_folder, episodes), strict=True))
    folders = distinct_paths(wanted, nested=True)
    return [Task(folders[each.key], functools.partial(_write, folders[each.key], each)) for each in episodes]


LAYOUT = Layout(
    _plan,
    needs=("rgb", "scene_flow", "intrinsics"),
    build_with="raw DROID with --store rgb,scene_flow, from SVO files or from stereo MP4s and --droid-calibration",
    source="droid",
    whole_episodes=True,
    metres=True,
    wants={"cam_to_world": "the scene flow includes the camera's own motion"},
)
