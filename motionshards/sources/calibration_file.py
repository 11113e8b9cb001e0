"""--calibration: what the user states of a rig's cameras, for any source."""

import dataclasses
import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from motionshards.errors import EpisodeError, UsageError
from motionshards.sources.calibration import check_camera_matrix
from motionshards.sources.frames.calibration import Measured
from motionshards.sources.frames.description import POSE_KEYS, Calibration, Rig
from motionshards.sources.frames.pose_files import read_poses
from motionshards.storage import uris

EVERY_CAMERA = "*"


def _with_plain_pose(given: Calibration) -> Calibration:
    """The entry with its pose as `cam_to_world` in metres and OpenCV's axes, however it was written."""
    written = read_poses(given)
    if written is None:
        return given
    if len(written.values) != 1:
        raise EpisodeError(f'{given.where}: "{given.pose_key}" must be one fixed pose, not {len(written.values)}')
    return given.model_copy(update=dict.fromkeys(POSE_KEYS) | {"cam_to_world": written.cam_to_world()[0].tolist()})


def _said(given: Calibration) -> tuple[Any, ...]:
    """An entry's values in one form. Datasets record their hash, so the form must stay as it is."""
    if given.intrinsics is not None:
        check_camera_matrix(np.array(given.intrinsics), f'{given.where}: "intrinsics"')
    lens = Measured.of(given, {}, (1, 1)).lens()
    first = {
        "intrinsics": given.intrinsics,
        "cam_to_world": [given.cam_to_world] if given.cam_to_world else None,
        "distortion": lens and dataclasses.astuple(lens),
        "calibrated_on": given.calibrated_on,
        "depth_scale_m": given.depth_scale_m,
    }
    others = given.model_dump(exclude={"where", "folder", *first}, exclude_none=True)
    return *first.values(), *sorted(others.items())


class CalibrationFile:
    def __init__(self, uri: str | None) -> None:
        self._uri = uri
        self._entries: dict[str, Calibration] = {}
        if uri is None:
            return
        uri = uris.absolute(uri)
        try:
            for name, given in Rig.read(uri).cameras.items():
                entry = Calibration.checked(given, f'{uri}: camera "{name}"', folder=uris.parent(uri))
                self._entries[name] = _with_plain_pose(entry)
            self._said = [(name, *_said(entry)) for name, entry in sorted(self._entries.items())]
        except (EpisodeError, OSError) as error:
            raise UsageError(f"--calibration: {error}") from error

    def describe(self) -> dict[str, str]:
        """A hash of what the file says, for a build's record."""
        if self._uri is None:
            return {}
        return {"calibration_file": hashlib.sha256(ascii(self._said).encode()).hexdigest()}

    def _own(self, camera: str) -> Calibration | None:
        """A topic may be typed with or without its leading slash."""
        return next((entry for name, entry in self._entries.items() if name.strip("/") == camera.strip("/")), None)

    def of(self, camera: str) -> Calibration:
        """What is stated of a camera, which may be nothing. Its own entry overrules the one for every camera."""
        own, shared = self._own(camera), self._entries.get(EVERY_CAMERA)
        if own and shared:
            return shared.model_copy(update=own.stated() | {"where": own.where})
        return own or shared or Calibration.model_construct(where=f'camera "{camera}"')

    def unused(self, cameras: Sequence[str]) -> dict[str, str]:
        """The entries that name none of an episode's cameras, for the summary. It is an error if all are such."""
        names = {EVERY_CAMERA, *(camera.strip("/") for camera in cameras)}
        unused = [name for name in self._entries if name.strip("/") not in names]
        if unused and len(unused) == len(self._entries):
            raise EpisodeError(
                f"{self._uri} has the cameras {', '.join(unused)}, but the episode has {', '.join(cameras)}"
            )
        return {f"camera {name}": "--calibration describes it, but the episode has no such camera" for name in unused}
