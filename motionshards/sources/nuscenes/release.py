"""Reads a release's tables once, and deals their records out to its scenes."""

import collections
import hashlib
import json
import re
import zlib
from collections.abc import Iterator, Mapping
from typing import TypeVar

from motionshards import storage
from motionshards.errors import UsageError
from motionshards.schema.episode import EpisodeRef
from motionshards.sources.base import Folder, Reading
from motionshards.sources.nuscenes.splits import official_split
from motionshards.sources.nuscenes.tables import Record, read_table
from motionshards.storage import Entry, uris

T = TypeVar("T")
CAMERAS = ("CAM_FRONT", "CAM_FRONT_LEFT", "CAM_FRONT_RIGHT", "CAM_BACK", "CAM_BACK_LEFT", "CAM_BACK_RIGHT")
LIDAR = "LIDAR_TOP"
_TYPICAL_FILE_BYTES = 200_000
_POSE = ("translation", "rotation")
_FILES = "files"
"""A table of our own, with what the folders' listings say of a scene's images and lidar sweeps."""


class _Share:
    """One scene's records, compressed as they come."""

    def __init__(self) -> None:
        self.file_names: dict[str, list[str]] = collections.defaultdict(list)
        """By their folder in the release."""
        self.tables_hash, self.files_hash = hashlib.sha256(), hashlib.sha256()
        self.calibrations: set[str] = set()
        # A small window, since a thousand of these are open at once.
        self._compressor, self._packed = zlib.compressobj(3, wbits=13, memLevel=5), bytearray()

    def add(self, table: str, record: Record) -> None:
        line = f"{json.dumps([table, record])}\n".encode()
        (self.files_hash if table == _FILES else self.tables_hash).update(line)
        self._packed += self._compressor.compress(line)

    def finish(self) -> bytes:
        return bytes(self._packed + self._compressor.flush())


def unpack(share: bytes) -> Mapping[str, list[Record]]:
    """The records in an `EpisodeRef.details`, by table."""
    tables = collections.defaultdict(list)
    for table, record in map(json.loads, zlib.decompress(share).splitlines()):
        tables[table].append(record)
    return tables


class _Release:
    def __init__(self, folder: str, reading: Reading) -> None:
        self.folder, self.reading = folder, reading
        self.scenes = self._by_token("scene", ("name", "description", "log_token"))
        self.shares = {token: _Share() for token in self.scenes}
        self._of_sample: dict[str, _Share] = {}
        for sample in self._read("sample", ("token", "scene_token"), ("timestamp",)):
            share = self._of_sample[sample["token"]] = self._get(self.shares, "scene", sample["scene_token"])
            share.add("sample", sample)
        self._deal_captures()
        annotated = self._deal_annotations()
        logs = self._by_token("log", ("location",))
        for token, scene in self.scenes.items():
            location = self._get(logs, "log", scene["log_token"])["location"]
            self.shares[token].add("scene", scene | {"location": location, "annotated": annotated})
        self._deal_files()

    def uri(self, table: str) -> str:
        return uris.join(self.folder, f"{table}.json")

    def _read(self, table: str, texts: tuple[str, ...], others: tuple[str, ...] = ()) -> Iterator[Record]:
        return read_table(self.uri(table), texts, others)

    def _by_token(self, table: str, texts: tuple[str, ...], others: tuple[str, ...] = ()) -> dict[str, Record]:
        return {record["token"]: record for record in self._read(table, ("token", *texts), others)}

    def _get(self, index: Mapping[str, T], table: str, token: str) -> T:
        if token not in index:
            raise UsageError(f"{self.uri(table)} has no record {token!r}, to which another table refers")
        return index[token]

    def _deal_captures(self) -> None:
        sensors = self._by_token("sensor", ("channel",))
        calibrations = self._by_token("calibrated_sensor", ("sensor_token",), (*_POSE, "camera_intrinsic"))
        for calibration in calibrations.values():
            calibration["channel"] = self._get(sensors, "sensor", calibration["sensor_token"])["channel"]
        of_pose: dict[str, tuple[_Share, ...]] = {}
        for capture in self._read(
            "sample_data",
            ("token", "sample_token", "ego_pose_token", "calibrated_sensor_token", "filename", "next"),
            ("timestamp", "is_key_frame", "width", "height"),
        ):
            calibration = self._get(calibrations, "calibrated_sensor", capture["calibrated_sensor_token"])
            wanted = capture["is_key_frame"] or self.reading.settings.nuscenes_sweeps
            if not wanted or calibration["channel"] not in (*CAMERAS, LIDAR):
                continue
            share = self._get(self._of_sample, "sample", capture["sample_token"])
            share.add("sample_data", capture)
            share.file_names[uris.parent(capture["filename"])].append(uris.name(capture["filename"]))
            if calibration["token"] not in share.calibrations:
                share.calibrations.add(calibration["token"])
                share.add("calibrated_sensor", calibration)
            if share not in (users := of_pose.get(capture["ego_pose_token"], ())):
                of_pose[capture["ego_pose_token"]] = (*users, share)
        for pose in self._read("ego_pose", ("token",), _POSE):
            for share in of_pose.get(pose["token"], ()):
                share.add("ego_pose", pose)

    def _deal_annotations(self) -> bool:
        """Whether there are any: the test release has none."""
        categories = self._by_token("category", ("name",))
        instances = self._by_token("instance", ("category_token",))
        annotated = False
        for box in self._read("sample_annotation", ("token", "sample_token", "instance_token"), (*_POSE, "size")):
            instance = self._get(instances, "instance", box["instance_token"])
            box["category"] = self._get(categories, "category", instance["category_token"])["name"]
            self._get(self._of_sample, "sample", box["sample_token"]).add("sample_annotation", box)
            annotated = True
        return annotated

    def _deal_files(self) -> None:
        """Lists each sensor's folder once, since a release has too many files to ask about each."""
        folders = {folder for share in self.shares.values() for folder in share.file_names}
        for folder in sorted(filter(uris.stays_inside, folders)):
            listed = {file.name: file for file in storage.list_folder(uris.join(uris.parent(self.folder), folder))}
            for share in self.shares.values():
                for file in (listed[name] for name in share.file_names.get(folder, ()) if name in listed):
                    share.add(_FILES, {"path": f"{folder}/{file.name}", "size": file.size, "stamp": file.stamp})


def _versions(folder: Folder) -> list[str]:
    return [name for name in folder.folders if re.match(r"v[0-9]+\.[0-9]", name)]


def recognises(folder: Folder) -> bool:
    official = folder.folders.keys() & {"v1.0-mini", "v1.0-trainval", "v1.0-test"}
    return bool(official or (_versions(folder) and "samples" in folder.folders))


def _version(folder: Folder, reading: Reading) -> str:
    versions, asked = _versions(folder), reading.settings.nuscenes_version
    if asked is None and len(versions) > 1:
        raise UsageError(f"{folder.uri} holds {' and '.join(versions)}; choose with --nuscenes-version")
    if asked is not None and asked not in folder.folders:
        raise UsageError(f"--nuscenes-version {asked}: {folder.uri} has only {', '.join(versions)}")
    return asked or versions[0]


def find(folder: Folder, reading: Reading) -> Iterator[EpisodeRef]:
    version = _version(folder, reading)
    release = _Release(uris.join(folder.uri, version), reading)
    names = collections.Counter(scene["name"] for scene in release.scenes.values())
    for name, count in names.items():
        if count > 1 or not name or "/" in name:
            raise UsageError(f"{release.uri('scene')}: {name!r} is not a plain name that one scene alone has")
    tables = [storage.info(release.uri(table)) for table in ("scene", "sample", "calibrated_sensor")]
    for token, scene in release.scenes.items():
        location, share = uris.join(folder.uri, scene["name"]), release.shares[token]
        # One entry stands for the scene's records, and for the cost of reading its files.
        typical_bytes = sum(map(len, share.file_names.values())) * _TYPICAL_FILE_BYTES
        files = (*tables, Entry(location, typical_bytes, share.tables_hash.hexdigest()))
        split = official_split(scene["name"], version)
        yield EpisodeRef(location, files, scene["name"], split, share.finish(), stamps=share.files_hash.hexdigest())


def all_files(ref: EpisodeRef) -> list[Entry]:
    root, listed = uris.parent(ref.location), unpack(ref.details)[_FILES]
    return [*ref.files, *(Entry(uris.join(root, file["path"]), file["size"], file["stamp"]) for file in listed)]
