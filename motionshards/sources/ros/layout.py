"""Finds the recordings in a folder, and which files are the parts of one."""

import collections
import re
import struct
from collections.abc import Iterator, Sequence

from motionshards import storage
from motionshards.schema import limits
from motionshards.schema.episode import EpisodeRef
from motionshards.sources.base import Folder, Reading
from motionshards.storage import Entry, uris

METADATA = "metadata.yaml"
METADATA_KEY = "rosbag2_bagfile_information"
LONGEST_PAUSE_S = 1.0
"""The most time between two files of a split recording. Files that lie further apart are separate recordings."""
_Span = tuple[float, float]
_ROS1 = re.compile(r".+\.bag(\.active)?", re.IGNORECASE)
_ROS2 = re.compile(r".+\.(db3|mcap)(\.zstd)?", re.IGNORECASE)
# `rosbag record --split` numbers its files, and by default puts the time at which each was opened before the number.
_ROS1_PART = re.compile(r"(.*?)(?:\d{4}(?:-\d\d){5})?_(\d+)\.bag", re.IGNORECASE)
_ROS2_PART = re.compile(r"(.+)_\d+\.(?:db3|mcap)(?:\.zstd)?", re.IGNORECASE)
_INDEX_POSITION = re.compile(rb"\x12\0\0\0index_pos=(.{8})", re.DOTALL)
_CHUNK_TIME = re.compile(rb"(?:\x13\0\0\0start|\x11\0\0\0end)_time=(.{8})", re.DOTALL)


def recognises(folder: Folder) -> bool:
    return any(_ROS1.fullmatch(name) or _ROS2.fullmatch(name) for name in folder.files)


def recorded_span_s(file: Entry) -> _Span | None:
    """When a ROS 1 bag's first and last messages were recorded, or None if it has no index.

    This reads only the bag's two ends. Opening it with rosbags would visit every chunk, which is slow on a store.
    """
    try:
        stated = _INDEX_POSITION.search(storage.read_bytes(file.uri, 0, 4096))
        start = int.from_bytes(stated[1], "little") if stated else 0
        if not 0 < start < file.size < start + limits.MAX_TABLE_BYTES:
            return None
        times = [struct.unpack("<II", time) for time in _CHUNK_TIME.findall(storage.read_bytes(file.uri, start))]
    except OSError:
        return None
    seconds = [whole + nanoseconds / 1e9 for whole, nanoseconds in times]
    return (min(seconds), max(seconds)) if seconds else None


def _continues(before: _Span, after: _Span) -> bool:
    """A recorder's queue can make two parts overlap a little. Recordings made side by side overlap throughout."""
    overlap_s = min(LONGEST_PAUSE_S, (before[1] - before[0]) / 2)
    return -overlap_s <= after[0] - before[1] < LONGEST_PAUSE_S and after[1] > before[1]


def _runs(numbered: Sequence[tuple[int, Entry]]) -> list[list[Entry]]:
    """Splits files with like names into recordings. `demo_0.bag` and `demo_1.bag` may be one recording or two."""
    runs: list[list[Entry]] = []
    open_ends: dict[int, dict[_Span, list[Entry]]] = collections.defaultdict(dict)
    for number, file in numbered:
        span = recorded_span_s(file) if len(numbered) > 1 else None
        before = next((each for each in open_ends[number - 1] if span and _continues(each, span)), None)
        run = open_ends[number - 1].pop(before) if before else []
        if not run:
            runs.append(run)
        run.append(file)
        if span:
            open_ends[number][span] = run
    return runs


def _ros1(folder: Folder) -> Iterator[EpisodeRef]:
    families = collections.defaultdict(list)
    for name, file in folder.files.items():
        if name.endswith(".orig.bag") and name.replace(".orig.", ".") in folder.files:
            continue  # `rosbag reindex` and `rosbag compress` leave this copy behind.
        if part := _ROS1_PART.fullmatch(name):
            families[part[1]].append((int(part[2]), file))
        elif _ROS1.fullmatch(name):
            yield EpisodeRef(file.uri, (file,))
    for numbered in families.values():
        for run in _runs(sorted(numbered, key=lambda part: (part[0], part[1].uri))):
            first = run[0].uri
            yield EpisodeRef(first if len(run) == 1 else uris.stem(first).removesuffix("_0"), tuple(run))


def _describes_a_bag(file: Entry) -> bool:
    try:
        return METADATA_KEY.encode() in storage.read_bytes(file.uri, 0, 4096)
    except OSError:
        return True  # Opening the episode reports it.


def _ros2(folder: Folder) -> Iterator[EpisodeRef]:
    """A ROS 2 bag is a folder. Its storage files are often passed around alone, and are then an episode each."""
    names = sorted(filter(_ROS2.fullmatch, folder.files), key=uris.natural_order)
    files, metadata = [folder.files[name] for name in names], folder.files.get(METADATA)
    if metadata and _describes_a_bag(metadata):
        yield EpisodeRef(folder.uri, (*files, metadata))
    elif names and all((part := _ROS2_PART.fullmatch(name)) and part[1] == uris.name(folder.uri) for name in names):
        yield EpisodeRef(folder.uri, tuple(files))
    else:
        for file in files:
            journals = (folder.files.get(file.name + ending) for ending in ("-wal", "-journal"))
            yield EpisodeRef(file.uri, (file, *(journal for journal in journals if journal and journal.size)))


def find(folder: Folder, reading: Reading) -> list[EpisodeRef]:
    return [*_ros1(folder), *_ros2(folder)]
