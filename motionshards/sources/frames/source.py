"""Finds and opens a rig's episodes."""

import contextlib
import dataclasses

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.hashing import stable_hash
from motionshards.schema.episode import Camera, Episode, EpisodeRef
from motionshards.sources.base import Folder, Reading, Source
from motionshards.sources.frames.camera import open_camera
from motionshards.sources.frames.description import DESCRIPTION, Description
from motionshards.sources.frames.files import files_named
from motionshards.sources.frames.values import read_values
from motionshards.sources.timeline import overlap
from motionshards.storage import Entry, uris

_FILE_KEYS = (
    *("frames", "right", "depth", "cam_to_world", "world_to_cam"),
    *("timestamps", "right_timestamps", "depth_timestamps"),
)


def _named_files(description: Entry) -> list[Entry]:
    """Faults are passed over, since opening the episode reports those of the cameras that are asked for."""
    try:
        given = Description.read(description.uri)
    except (EpisodeError, OSError):
        return []
    patterns, files = [], []
    for name in given.cameras:
        with contextlib.suppress(EpisodeError):
            camera = given.camera(name)
            patterns += [getattr(camera, key) for key in _FILE_KEYS]
    for pattern in (*patterns, *given.action.values(), *given.state.values()):
        if isinstance(pattern, str):
            with contextlib.suppress(EpisodeError, OSError):
                files += files_named(uris.parent(description.uri), pattern, "")
    return files


def _files(description: Entry) -> tuple[Entry, ...]:
    """Two of the files and one entry for all the rest, so that a reference does not grow with the episode."""
    files = _named_files(description)
    if len(files) <= 2:
        return (description, *files)
    rest = files[1:-1]
    stamp = stable_hash([(file.name, file.size, file.stamp) for file in rest])
    return description, files[0], files[-1], Entry("*", sum(file.size for file in rest), stamp)


def _find(folder: Folder, reading: Reading) -> list[EpisodeRef]:
    return [EpisodeRef(folder.uri, _files(folder.files[DESCRIPTION]))] if DESCRIPTION in folder.files else []


def _from_first_frame(camera: Camera, stamped: list[Camera]) -> Camera:
    """Cameras whose times overlap share a clock, which starts at the earliest of their frames."""
    start_s = min(other.time_s[0] for other in stamped if overlap(camera.time_s, other.time_s))
    # A float holds a Unix time only to a quarter of a microsecond.
    return dataclasses.replace(camera, time_s=np.round(camera.time_s - start_s, 6 if start_s > 1e6 else 12))


def _open(ref: EpisodeRef, reading: Reading) -> Episode:
    uri = uris.join(ref.location, DESCRIPTION)
    description = Description.read(uri)
    names = reading.choose_cameras(list(description.cameras), uri)
    opened = [open_camera(name, description.camera(name), reading) for name in names]
    stamped = [camera for camera, on_rig_clock in opened if on_rig_clock]
    cameras = tuple(_from_first_frame(camera, stamped) if on_rig_clock else camera for camera, on_rig_clock in opened)
    return Episode(
        cameras,
        description.language,
        action=read_values(uri, "action", description.action, cameras),
        state=read_values(uri, "state", description.state, cameras),
    )


SOURCE = Source(
    recognises=lambda folder: DESCRIPTION in folder.files,
    find=_find,
    open=_open,
    all_files=lambda ref: [ref.files[0], *_named_files(ref.files[0])],
    has_depth=True,
    has_intrinsics=True,
)
