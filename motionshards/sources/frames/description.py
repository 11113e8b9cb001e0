"""episode.json, checked key by key."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from motionshards.errors import EpisodeError
from motionshards.media.levels import BIT_DEPTHS
from motionshards.schema import limits
from motionshards.sources.frames.files import files_named
from motionshards.sources.frames.keys import (
    checked_values,
    is_number,
    is_numbers,
    is_path,
    is_rows,
    key,
    known_values,
    one_of,
    positive,
)
from motionshards.storage import Entry, uris
from motionshards.storage.text import read_json

DESCRIPTION = "episode.json"
FROM_NAMES = "names"
"""As the value of "timestamps": the files' names hold them."""
TIME_UNITS_S = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}


def _path() -> Any:
    return key("a path or glob", is_path)


def _poses() -> Any:
    return key(
        "a path or glob, or one 4x4 matrix",
        lambda value: is_path(value) or (is_rows(value, 4) and len(value) in (3, 4)),
    )


def _times() -> Any:
    return key(f'a path, a list of numbers or "{FROM_NAMES}"', lambda value: is_path(value) or is_numbers(value))


def _is_coefficients(value: Any) -> bool:
    """OpenCV gives them as one row or one column of a matrix."""
    return (
        is_numbers(value) or is_rows(value, 1) or (isinstance(value, list) and len(value) == 1 and is_numbers(value[0]))
    )


def _is_distortion(value: Any) -> bool:
    if not isinstance(value, dict):
        return _is_coefficients(value)
    return (
        value.keys() == {"model", "coefficients"}
        and is_path(value["model"])
        and _is_coefficients(value["coefficients"])
    )


@dataclasses.dataclass(frozen=True)
class Calibration:
    """The keys that episode.json shares with a calibration file."""

    where: str
    """The file and camera, for errors."""
    folder: str
    intrinsics: Sequence[Sequence[float]] | None = key("three rows of three numbers", lambda value: is_rows(value, 3))
    distortion: Mapping[str, Any] | Sequence[Any] | None = key(
        '{"model": NAME, "coefficients": [...]}, or OpenCV\'s list of coefficients', _is_distortion
    )
    calibrated_on: str | None = one_of("stored", "upright")
    cam_to_world: str | Sequence[Sequence[float]] | None = _poses()
    world_to_cam: str | Sequence[Sequence[float]] | None = _poses()
    pose_axes: str | None = one_of("opencv", "opengl", "ros", "unity")
    pose_scale_m: float | None = positive(1000)
    quaternion_order: str | None = one_of("xyzw", "wxyz")
    depth_scale_m: float | None = positive(10)  # Larger ones are units a metre, as in 1000 or 5000.

    def __post_init__(self) -> None:
        if self.cam_to_world and self.world_to_cam:
            raise EpisodeError(f'{self.where} has both "cam_to_world" and "world_to_cam"; give only one')

    @property
    def pose_key(self) -> str | None:
        return "cam_to_world" if self.cam_to_world else "world_to_cam" if self.world_to_cam else None

    def files(self, name: str, suffixes: Collection[str] = (), *, named_by_time: bool = False) -> list[Entry]:
        """What the key `name` matches, in order."""
        where = f'{self.where}: "{name}"'
        return files_named(self.folder, getattr(self, name), where, suffixes=suffixes, named_by_time=named_by_time)


@dataclasses.dataclass(frozen=True)
class CameraDescription(Calibration):
    frames: str = _path()
    bits: int | None = one_of(*BIT_DEPTHS)
    right: str | None = _path()
    baseline_m: float | None = positive(20)  # Larger ones are millimetres, typed by mistake.
    depth: str | None = _path()
    depth_unknown: float | Sequence[float] | None = key(
        "a number or a list of numbers", lambda value: is_number(value) or is_numbers(value)
    )
    fps: float | None = positive(1e6)
    timestamps: str | Sequence[float] | None = _times()
    right_timestamps: str | Sequence[float] | None = _times()
    depth_timestamps: str | Sequence[float] | None = _times()
    time_unit: str | None = one_of(*TIME_UNITS_S)
    queries: Sequence[Sequence[float]] | None = key("rows of frame, x and y", lambda value: is_rows(value, 3))


@dataclasses.dataclass(frozen=True)
class Description:
    language: str | None
    cameras: dict[str, CameraDescription]
    action: Mapping[str, Any]
    state: Mapping[str, Any]
    """As `action`: a path, or the values themselves, for each name."""


def camera_entries(values: Mapping[str, Any], uri: str) -> dict[str, Any]:
    if not isinstance(values.get("cameras"), dict) or not values["cameras"]:
        raise EpisodeError(f'{uri} needs "cameras": an object with an entry for each camera')
    return values["cameras"]


def _camera(uri: str, name: str, given: Any) -> CameraDescription:
    where = f'{uri}: camera "{name}"'
    values = checked_values(given, CameraDescription, where)
    for needed in ("frames", *("baseline_m",) * ("right" in values)):
        if needed not in values:
            raise EpisodeError(f'{where} needs "{needed}"')
    if len(values.get("queries", ())) > limits.MAX_QUERIES:
        raise EpisodeError(f"{where} has {len(values['queries'])} queries, past the limit of {limits.MAX_QUERIES:,}")
    return CameraDescription(where, uris.parent(uri), **values)


def _named_values(values: Mapping[str, Any], name: str, uri: str) -> Mapping[str, Any]:
    given = values.get(name, {})
    if not isinstance(given, dict) or not all(is_path(each) or isinstance(each, list) for each in given.values()):
        raise EpisodeError(f'{uri}: "{name}" must give a file for each name, as in {{"joint_position": "joints.npy"}}')
    return given


def read_description(uri: str) -> Description:
    values = known_values(read_json(uri), ("language", "cameras", "action", "state"), uri)
    if not isinstance(values.get("language", ""), str):
        raise EpisodeError(f'{uri}: "language" must be text')
    cameras = {name: _camera(uri, name, each) for name, each in camera_entries(values, uri).items()}
    return Description(
        values.get("language"), cameras, *(_named_values(values, name, uri) for name in ("action", "state"))
    )
