"""--calibration: intrinsics, distortion and fixed poses, by camera, for any source that lacks them."""

import dataclasses
import hashlib
from collections.abc import Mapping

import numpy as np

from motionshards.errors import EpisodeError, UsageError
from motionshards.schema.arrays import Array
from motionshards.schema.episode import Camera, Episode
from motionshards.settings import Settings
from motionshards.sources.calibration import check_camera_matrix
from motionshards.sources.frames.calibration import Measured
from motionshards.sources.frames.description import Calibration, CameraDescription, camera_entries
from motionshards.sources.frames.keys import checked_values, known_values
from motionshards.sources.frames.pose_files import read_poses
from motionshards.sources.lenses import undistorted
from motionshards.storage import uris
from motionshards.storage.text import read_json

_SHARED_KEYS = {field.name for field in dataclasses.fields(Calibration)}


def _camera(uri: str, name: str, given: object) -> Calibration:
    where = f'{uri}: camera "{name}"'
    values = checked_values(given, CameraDescription, where)
    for key in sorted(values.keys() - _SHARED_KEYS):
        raise EpisodeError(f'{where}: "{key}" describes one recording, so it belongs in an episode.json')
    return Calibration(where, uris.parent(uri), **values)


def read_calibration(settings: Settings) -> Mapping[str, Calibration]:
    """The file's entry for each camera; none without a file."""
    if settings.calibration is None:
        return {}
    uri = uris.absolute(settings.calibration)
    entries = camera_entries(known_values(read_json(uri), ("cameras",), uri), uri)
    return {name: _camera(uri, name, each) for name, each in entries.items()}


def _fixed_pose(given: Calibration) -> Array | None:
    if (written := read_poses(given)) is None:
        return None
    if len(written.values) != 1:
        raise EpisodeError(f'{given.where}: "{given.pose_key}" must be one fixed pose, not {len(written.values)}')
    return written.cam_to_world()


def describe_calibration(settings: Settings) -> dict[str, str]:
    """Checks the file, raising UsageError, and gives a hash of what it says for a build's record."""
    said = []
    try:
        for name, given in sorted(read_calibration(settings).items()):
            if given.intrinsics is not None:
                check_camera_matrix(np.array(given.intrinsics, float), f'{given.where}: "intrinsics"')
            lens, pose = Measured.of(given, {}, (1, 1)).lens(), _fixed_pose(given)
            numbers = [None if each is None else np.array(each, float).tolist() for each in (given.intrinsics, pose)]
            said.append((name, *numbers, lens and dataclasses.astuple(lens), given.calibrated_on, given.depth_scale_m))
    except (EpisodeError, OSError) as error:
        raise UsageError(f"--calibration: {error}") from error
    return {"calibration_file": hashlib.sha256(ascii(said).encode()).hexdigest()} if said else {}


def _with_calibration(camera: Camera, given: Calibration) -> Camera:
    if given.depth_scale_m and camera.own_depth and camera.meta.get("depth_scale_m") != given.depth_scale_m:
        raise EpisodeError(f'{given.where}: "depth_scale_m" applies only to LeRobot depth that is stored unquantised')
    measured, taken = Measured.of(given, camera.meta, camera.size), []
    if camera.cam_to_world is None and (pose := _fixed_pose(given)) is not None:
        camera = dataclasses.replace(camera, cam_to_world=measured.poses(pose).repeat(len(camera.time_s), axis=0))
        taken.append("cam_to_world")
    # Distortion goes with the intrinsics that it was measured with.
    lens_applies = "distortion" not in camera.meta and (camera.intrinsics is None or given.intrinsics is None)
    if camera.intrinsics is None and given.intrinsics is not None:
        camera = dataclasses.replace(camera, intrinsics=measured.intrinsics())
        taken.append("intrinsics")
    if lens_applies and (lens := measured.lens()):
        camera = undistorted(camera, lens, given.where)
        taken.append("distortion")
    return dataclasses.replace(camera, meta={**camera.meta, "from_calibration_file": taken})


def calibrated(episode: Episode, settings: Settings) -> Episode:
    """The episode with what --calibration gives and its cameras lack. What a recording has itself is kept."""
    if not (entries := read_calibration(settings)):
        return episode
    names = [camera.name for camera in episode.cameras]
    if not (settings.cameras or entries.keys() & names or any(each.intrinsics is not None for each in episode.cameras)):
        raise EpisodeError(
            f"{settings.calibration} has the cameras {', '.join(entries)}, but the episode has {', '.join(names)}"
        )
    cameras = [
        _with_calibration(each, entries[each.name]) if each.name in entries else each for each in episode.cameras
    ]
    lacking = "the calibration file has no intrinsics for the camera {}".format
    return dataclasses.replace(
        episode, cameras=tuple(dataclasses.replace(each, why_no_intrinsics=lacking(each.name)) for each in cameras)
    )
