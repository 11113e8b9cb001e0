"""Writes the tabletop scene as an episode in DROID's raw layout, with its published calibration."""

import dataclasses
import datetime
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import h5py
import numpy as np
from scipy.spatial.transform import Rotation

from motionshards.geometry.camera import rigid
from motionshards.rendering.scene import Card, View
from motionshards.rendering.tabletop import BASELINE_M, painted_texture, tabletop
from motionshards.rendering.video_file import write_video
from motionshards.schema.arrays import Array, Size
from motionshards.sources.droid.gripper import keypoints

SERIALS = {"left": "20000002", "right": "20000001", "wrist": "10000001"}
LANGUAGE = "slide the red card across the table"
STEP_MS = 67
CAPTURE_DELAY_MS = {"left": 4, "right": 9, "wrist": 0}
IDLE_STEPS = 2
"""At each end of the trajectory."""
_SLOTS = {"right": "ext1", "left": "ext2", "wrist": "wrist"}
_FIRST_START = datetime.datetime(2024, 1, 15, 12, tzinfo=datetime.UTC)
_FLANGE_AXES = np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]])
"""In the wrist camera's frame. As on the real arm, the fingers open along the image's rows."""
_FLANGE_M, _HIDDEN_FLANGE_M = (0.0315, 0.035, -0.005), (0, 0, -0.8)
"""In the same frame. A gripper that is not drawn is put where no camera sees its keypoints."""


@dataclasses.dataclass(frozen=True)
class RenderedEpisode:
    uuid: str
    folder: Path
    raw: Path
    """The root of the release that it is part of."""
    calibration: Path
    """For --droid-calibration."""
    views: dict[str, View]
    """The truth of each camera's left eye."""


def _path(view: View, rows: int) -> Array:
    return np.stack([view.cam_to_world(t) for t in range(rows)])


def _gripper_cards(flange: Array, position: Array) -> tuple[Card, ...]:
    """A square centred on each keypoint."""
    poses = keypoints(flange, position).poses.astype(float)
    return tuple(
        Card(painted_texture(3 + slot, 64, (90, 90, 90)), (side_m, side_m), poses[:, slot].__getitem__)
        for slot, side_m in enumerate((0.08, 0.022, 0.022))
    )


def _vectors(poses: Array) -> Array:
    return np.hstack([poses[:, :3, 3], Rotation.from_matrix(poses[:, :3, :3]).as_euler("xyz")])


def _frames(eyes: Sequence[View], frames: int, supersample: int) -> Iterator[Array]:
    width, height = eyes[0].size
    large = [eye.resized((width * supersample, height * supersample)) for eye in eyes]
    for t in range(frames):
        yield np.hstack([cv2.resize(eye.rgb(t), (width, height), interpolation=cv2.INTER_AREA) for eye in large])


def _write_trajectory(path: Path, views: Mapping[str, View], flange: Array, gripper: Array, start_ms: int) -> None:
    """`flange` and `gripper` have one more row than the file, for the last action."""
    rows, reached = len(flange) - 1, _vectors(flange)
    steps, joints = np.arange(rows), np.sin(np.arange(rows + 1)[:, None] / 20 + np.arange(7))
    datasets = {
        "action/cartesian_position": reached[1:],
        "action/cartesian_velocity": np.diff(np.unwrap(reached, axis=0), axis=0),
        "action/gripper_position": gripper[1:],
        "action/gripper_velocity": np.diff(gripper),
        "action/joint_position": joints[1:],
        "action/joint_velocity": np.diff(joints, axis=0),
        "action/robot_state/cartesian_position": reached[:-1],
        "observation/robot_state/cartesian_position": reached[:-1],
        "observation/robot_state/gripper_position": gripper[:-1],
        "observation/robot_state/joint_positions": joints[:-1],
        "observation/robot_state/joint_velocities": np.diff(joints, axis=0) * 1000 / STEP_MS,
        "observation/timestamp/skip_action": (steps < IDLE_STEPS) | (steps >= rows - IDLE_STEPS),
    }
    for name, view in views.items():
        serial, capture_ms = SERIALS[name], start_ms + STEP_MS * steps + CAPTURE_DELAY_MS[name]
        datasets |= {
            f"observation/camera_type/{serial}": np.full(rows, int(name != "wrist")),
            f"observation/camera_extrinsics/{serial}_left": _vectors(_path(view, rows)),
            f"observation/camera_extrinsics/{serial}_right": _vectors(_path(view.right_eye(BASELINE_M[name]), rows)),
            f"observation/timestamp/cameras/{serial}_estimated_capture": capture_ms,
            f"observation/timestamp/cameras/{serial}_frame_received": capture_ms + 41,
        }
    with h5py.File(path, "w") as file:
        for name, values in datasets.items():
            file[name] = values


def _camera_metadata(views: Mapping[str, View], below_lab: str) -> dict[str, Any]:
    metadata: dict[str, Any] = {}
    for name, view in views.items():
        mp4_path = f"{below_lab}/recordings/MP4/{SERIALS[name]}.mp4"
        metadata |= {
            f"{_SLOTS[name]}_cam_serial": SERIALS[name],
            f"{_SLOTS[name]}_cam_extrinsics": _vectors(_path(view, 1))[0].tolist(),
            f"{_SLOTS[name]}_mp4_path": mp4_path,
            f"{name}_mp4_path": mp4_path,
        }
    return metadata


def _add_entry(table: Path, uuid: str, entry: Mapping[str, Any]) -> None:
    table.parent.mkdir(parents=True, exist_ok=True)
    entries = json.loads(table.read_bytes()) if table.exists() else {}
    table.write_text(json.dumps(entries | {uuid: entry}, indent=1))


def write_droid_episode(
    root: str | os.PathLike[str],
    frames: int = 12,
    size: Size = (320, 180),
    textures: Sequence[Array] | None = None,
    *,
    cameras: Sequence[str] = tuple(SERIALS),
    stereo: bool = True,
    success: bool = True,
    gripper: bool = False,
    number: int = 0,
    supersample: int = 1,
    crf: int = 18,
) -> RenderedEpisode:
    """Writes below `root`/raw, and adds to the tables in `root`/calibration. Each `number` has its own id.

    `size` is one eye's, rendered `supersample` times larger. As in the release, the trajectory has one row
    more than the videos have frames. `gripper` draws a flange and two closing fingers that ride with the wrist camera.
    """
    start, outcome = _FIRST_START + datetime.timedelta(minutes=number), "success" if success else "failure"
    timestamp, date = f"{start:%Y-%m-%d-%Hh-%Mm-%Ss}", f"{start:%Y-%m-%d}"
    uuid, below_lab = f"DEMO+00000000+{timestamp}", f"{outcome}/{date}/{start:%a_%b_%d_%H_%M_%S_%Y}"
    raw, calibration = Path(root, "raw"), Path(root, "calibration")
    folder, scene = raw / "DEMO" / below_lab, tabletop(size, textures)
    flange = _path(scene["wrist"], frames + 2) @ rigid(
        _FLANGE_AXES, np.array(_FLANGE_M if gripper else _HIDDEN_FLANGE_M)
    )
    position = np.linspace(0, 0.7, frames + 2)
    drawn = _gripper_cards(flange, position) if gripper else ()
    views = {name: dataclasses.replace(scene[name], cards=scene[name].cards + drawn) for name in cameras}
    for name, view in views.items():
        eyes = [view, view.right_eye(BASELINE_M[name])] if stereo else [view]
        video = folder / "recordings" / "MP4" / f"{SERIALS[name]}{'-stereo' * stereo}.mp4"
        # The release's videos are labelled with the camera's rate, not the rate of the frames kept.
        write_video(video, _frames(eyes, frames, supersample), fps=60, crf=crf)
    _write_trajectory(folder / "trajectory.h5", views, flange, position, int(start.timestamp() * 1000))
    metadata = {
        "uuid": uuid,
        "lab": "DEMO",
        "user": "renderer",
        "user_id": "00000000",
        "date": date,
        "timestamp": timestamp,
        "hdf5_path": f"{below_lab}/trajectory.h5",
        "building": "tabletop",
        "scene_id": 0,
        "success": success,
        "robot_serial": "none",
        "current_task": "Move an object",
        "trajectory_length": frames + 1,
    } | _camera_metadata(views, below_lab)
    (folder / f"metadata_{uuid}.json").write_text(json.dumps(metadata, indent=1))
    lenses = {
        SERIALS[name]: {
            "cameraMatrix": view.intrinsics[[0, 0, 1, 1], [0, 2, 1, 2]].tolist(),
            "width": size[0],
            "height": size[1],
        }
        for name, view in views.items()
    }
    _add_entry(calibration / "intrinsics.json", uuid, lenses)
    _add_entry(calibration / "droid_language_annotations.json", uuid, {"language_instruction1": LANGUAGE})
    return RenderedEpisode(uuid, folder, raw, calibration, views)
