"""One scene's records, checked and turned into arrays."""

import collections
import dataclasses
import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.trajectories import from_quaternions
from motionshards.schema.arrays import Array
from motionshards.sources.nuscenes.tables import Record
from motionshards.sources.timeline import partners
from motionshards.storage import uris

STEP_S = 0.12
"""Half of this is just over one turn of the lidar, which triggers the cameras."""


def numbers(records: Sequence[Record], field: str, shape: tuple[int, ...], table: str) -> Array:
    """(N, *shape) finite values."""
    try:
        values = np.array([record[field] for record in records], float)
    except (TypeError, ValueError):
        values = np.array(np.nan)
    if records and (values.shape != (len(records), *shape) or not np.isfinite(values).all()):
        expected = f"{'x'.join(map(str, shape))} finite numbers" if shape else "a finite number"
        raise EpisodeError(f"{table}.json has a {field} that is not {expected}")
    return values.reshape(len(records), *shape)


def poses(records: Sequence[Record], table: str) -> Array:
    """(N,4,4) from each record's translation and w, x, y, z rotation."""
    wxyz = numbers(records, "rotation", (4,), table)
    if (np.abs(np.linalg.norm(wxyz, axis=1) - 1) > 0.02).any():
        raise EpisodeError(f"{table}.json has a rotation that is not a unit quaternion")
    return from_quaternions(numbers(records, "translation", (3,), table), np.roll(wxyz, -1, axis=1))


@dataclasses.dataclass(frozen=True)
class Stream:
    """What one sensor captured, in order of time."""

    channel: str
    records: list[Record]
    files: list[str]
    time_s: Array
    """Since the scene's first sample."""
    ego_to_world: Array
    calibration: Record
    sensor_to_ego: Array
    keyframes: dict[str, int]
    """The row for each sample's token."""

    @property
    def speed_m_s(self) -> Array:
        return np.linalg.norm(np.gradient(self.ego_to_world[:, :3, 3], self.time_s, axis=0), axis=1)


class Scene:
    def __init__(self, root: str, tables: Mapping[str, list[Record]], sweeps: bool) -> None:
        self._root, self._sweeps = root, sweeps
        stamps_us = numbers(tables["sample"], "timestamp", (), "sample")
        if not len(stamps_us):
            raise EpisodeError("sample.json has no record of this scene")
        self._start_us = stamps_us.min()
        self.samples: list[str] = [tables["sample"][row]["token"] for row in np.argsort(stamps_us)]
        self._poses = {pose["token"]: pose for pose in tables["ego_pose"]}
        self._calibrations = {each["token"]: each for each in tables["calibrated_sensor"]}
        self.captures: dict[str, list[Record]] = collections.defaultdict(list)
        for capture in tables["sample_data"]:
            self.captures[self._calibrations[capture["calibrated_sensor_token"]]["channel"]].append(capture)

    def _file(self, name: str) -> str:
        if not uris.stays_inside(name):
            raise EpisodeError(f"sample_data.json names {name!r}, which is outside the release")
        return uris.join(self._root, name)

    def stream(self, channel: str) -> Stream:
        stamps_us = numbers(self.captures[channel], "timestamp", (), "sample_data")
        if len(set(stamps_us)) < len(stamps_us):
            raise EpisodeError(f"sample_data.json gives two captures of {channel} the same timestamp")
        records = [self.captures[channel][row] for row in np.argsort(stamps_us)]
        keyframes = {each["sample_token"]: row for row, each in enumerate(records) if each["is_key_frame"]}
        if lost := [token for token in self.samples if token not in keyframes]:
            raise EpisodeError(
                f"sample_data.json has {channel} keyframes for {len(keyframes)} of the scene's "
                f"{len(self.samples)} samples; sample {lost[0]} has none"
            )
        if [each["sample_token"] for each in records if each["is_key_frame"]] != self.samples:
            raise EpisodeError(f"sample_data.json has {channel} keyframes that are repeated or out of order")
        for record, following in itertools.pairwise(records if self._sweeps else ()):
            if record["next"] != following["token"]:
                raise EpisodeError(f"sample_data.json lacks the {channel} capture after {record['token']}")
        if lost := [each["ego_pose_token"] for each in records if each["ego_pose_token"] not in self._poses]:
            raise EpisodeError(f"ego_pose.json has no record {lost[0]}, which {channel} needs")
        first, *others = (self._calibrations[each["calibrated_sensor_token"]] for each in records)
        if any(other | {"token": ""} != first | {"token": ""} for other in others if other is not first):
            raise EpisodeError(f"calibrated_sensor.json changes {channel} in the middle of the scene")
        return Stream(
            channel,
            records,
            [self._file(each["filename"]) for each in records],
            (np.sort(stamps_us) - self._start_us) / 1e6,
            poses([self._poses[each["ego_pose_token"]] for each in records], "ego_pose"),
            first,
            poses([first], "calibrated_sensor")[0],
            keyframes,
        )


def match_by_time(cameras: Sequence[Stream]) -> Array:
    """(cameras, T): each camera's row at the moments that all of them caught."""
    reference, matches = cameras[0], []
    keyframes = list(reference.keyframes.values())
    for camera in cameras:
        # Each camera fires as the lidar passes it, so it keeps a delay of its own, which keyframes show.
        own_s = camera.time_s[list(camera.keyframes.values())]
        time_s = camera.time_s - np.interp(camera.time_s, own_s, own_s - reference.time_s[keyframes])
        matches.append(partners(reference.time_s, time_s, step=STEP_S))
    rows = np.array(matches)
    return rows[:, (rows >= 0).all(axis=0)]
