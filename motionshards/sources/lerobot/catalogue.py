"""Reads a dataset's `meta` folder: which episodes it has, and where each one's rows and frames lie."""

import collections
import dataclasses
import functools
import glob
import json
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from motionshards import storage
from motionshards.errors import EpisodeError, UsageError
from motionshards.schema import limits
from motionshards.schema.episode import EpisodeRef
from motionshards.sources.base import Folder, Reading
from motionshards.sources.lerobot.features import Features, read_features
from motionshards.sources.lerobot.parquet import read_records
from motionshards.sources.lerobot.segments import Segment, placed
from motionshards.storage import Entry, uris
from motionshards.storage.text import read_json, read_text

VERSIONS = ("v2.0", "v2.1", "v3.0")
STALE_INDEX = "the chunk_index and file_index in the table of episodes may be stale, as merging or deleting leaves them"
_FIELD = re.compile(r"\{(\w+)(?::(0?[0-9]?d))?\}")
_LANCE = "keeps its rows and videos in Lance tables, which are not read; use a copy with Parquet and MP4 files"
_NUMBER = (int, float)
_PLAIN_VIDEOS = "to read the folder as plain videos, pass --source video"


@dataclasses.dataclass(frozen=True, slots=True)
class Listing:
    """What the `meta` folder says of one episode."""

    root: str
    index: int
    length: int
    fps: float
    robot_type: str | None
    rows: Entry
    owns_rows: bool
    """Whether the file of rows holds no other episode."""
    tasks: Entry
    task_texts: tuple[str, ...]
    """What the table of episodes gives as its tasks. The rows' own task_index comes first."""
    features: Features
    videos: dict[str, Segment]
    """For the cameras asked for and their depth, except those whose pictures are among the rows."""
    missing: tuple[str, ...]


def _field(record: Any, name: str, kinds: type | tuple[type, ...], where: str, default: Any = None) -> Any:
    value = record.get(name, default) if isinstance(record, dict) else None
    if not isinstance(value, kinds):
        raise EpisodeError(f"{where}: {name} is missing or of the wrong type")
    return value


def _json_lines(uri: str) -> Iterator[Any]:
    for number, line in enumerate(read_text(uri, limits.MAX_TABLE_BYTES).split("\n"), 1):
        try:
            if line.strip():
                yield json.loads(line)
        except (ValueError, RecursionError) as error:
            raise EpisodeError(f"{uri}: line {number} is not valid JSON: {error}") from error


@functools.lru_cache(maxsize=4)
def read_tasks(file: Entry, kind: str = "task") -> dict[int, set[str]]:
    """The texts of each task_index. Merging datasets carelessly leaves more than one."""
    tasks: dict[int, set[str]] = {}
    for record in read_records(file.uri) if file.name.endswith(".parquet") else _json_lines(file.uri):
        index = _field(record, f"{kind}_index", int, file.uri)
        # LeRobot keeps the text as a pandas index, which has had no name.
        tasks.setdefault(index, set()).add(_field(record, kind, str, file.uri, record.get("__index_level_0__")))
    return tasks


def reads_depth(reading: Reading) -> bool:
    """Without intrinsics, depth serves no field but its own, so its videos need not be fetched."""
    return reading.with_depth and (reading.stores("depth") or reading.settings.calibration is not None)


class _Catalogue:
    def __init__(self, root: str, reading: Reading) -> None:
        self._root, self._uri = root, uris.join(root, "meta", "info.json")
        self._info = read_json(self._uri)
        if (version := self._info.get("codebase_version")) not in VERSIONS:
            raise EpisodeError(f"{self._uri}: codebase_version is {version!r}, not one of {', '.join(VERSIONS)}")
        if "lance" in str(self._info.get("storage_format")).lower():
            raise UsageError(f"{root} {_LANCE}")
        self._concatenated = version == "v3.0"
        self._fps = _field(self._info, "fps", _NUMBER, self._uri)
        self._chunk_size = _field(self._info, "chunks_size", int, self._uri, 1000)
        if not (self._fps > 0 and self._chunk_size > 0):
            raise EpisodeError(f"{self._uri}: fps and chunks_size must be positive")
        features = self._features = read_features(
            _field(self._info, "features", dict, self._uri), reading.cameras or ()
        )
        read = [name for name in features.cameras if name in (reading.cameras or features.cameras)]
        read += [features.depth_of[name] for name in read if name in features.depth_of and reads_depth(reading)]
        self._videos = [name for name in read if features.pictures[name].kind == "video"]
        self._tasks = storage.info(uris.join(root, "meta", "tasks.parquet" if self._concatenated else "tasks.jsonl"))
        self._table = uris.join(root, "meta", "episodes" if self._concatenated else "episodes.jsonl")
        self._folder = functools.cache(lambda uri: {each.uri: each for each in storage.list_folder(uri)})
        self._count = functools.cache(lambda pattern: len(storage.glob(root, pattern)))

    def split(self, index: int) -> str | None:
        for name, span in _field(self._info, "splits", dict, self._uri, {}).items():
            bounds = re.fullmatch(r"([0-9]{1,18}):([0-9]{1,18})", str(span))
            if not (bounds and re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name)):
                raise EpisodeError(f'{self._uri}: a split must be like "train": "0:50", found {name!r}: {span!r}')
            if int(bounds[1]) <= index < int(bounds[2]):
                return name
        return None

    def listings(self) -> list[Listing]:
        if self._concatenated:
            files = storage.glob(self._table, "*/*.parquet")
            records = [
                record
                for file in files
                for record in read_records(file.uri, lambda name: not name.startswith("stats/"))
            ]
        else:
            records = list(_json_lines(self._table))
        listings = [self._listing(record, alone=len(records) == 1) for record in records]
        if len({each.index for each in listings}) < len(listings):
            raise EpisodeError(f"{self._table} lists an episode twice")
        segments = placed((video for listing in listings for video in listing.videos.values()), self._fps)
        for listing in listings:
            listing.videos.update(
                {name: segments[each.file.uri, each.episode] for name, each in listing.videos.items()}
            )
        return listings

    def unlisted(self, listed: int) -> list[EpisodeRef]:
        """One episode that fails in place of those that info.json counts and the table lacks."""
        total = _field(self._info, "total_episodes", int, self._uri, 0)
        reason = f"{self._table} lists {listed} episodes, but total_episodes in {self._uri} is {total}"
        if total and not listed:
            raise EpisodeError(reason)
        location = uris.join(self._root, "unlisted_episodes")
        return [EpisodeRef(location, (storage.info(self._uri),), details=reason)] if listed < total else []

    def _listing(self, record: Any, alone: bool) -> Listing:
        index = _field(record, "episode_index", int, self._table)
        where = f"{self._table}, episode {index}"
        # A guess at where an episode starts in a shared video could give it another's frames.
        shared = self._concatenated and not alone
        start, length = None if shared else 0, _field(record, "length", int, where)
        videos = {
            name: Segment(
                self._file("video_path", record, f"videos/{name}", name, shared),
                index,
                length,
                _field(record, f"videos/{name}/from_timestamp", _NUMBER, where, start),
                _field(record, f"videos/{name}/to_timestamp", _NUMBER, where, float("inf")),
            )
            for name in self._videos
        }
        rows, robot_type = self._file("data_path", record, "data", "", shared), self._info.get("robot_type")
        files = (rows, *(video.file for video in videos.values()))
        texts = record.get("tasks")
        return Listing(
            self._root,
            index,
            length,
            self._fps,
            robot_type if isinstance(robot_type, str) else None,
            rows,
            not shared,
            self._tasks,
            tuple(
                sys.intern(each) for each in (texts if isinstance(texts, list) else [texts]) if isinstance(each, str)
            ),
            self._features,
            videos,
            tuple(file.uri for file in files if file.uri not in self._folder(uris.parent(file.uri))),
        )

    def _file(self, template_name: str, record: dict[str, Any], column: str, camera: str, shared: bool) -> Entry:
        index, template = record["episode_index"], _field(self._info, template_name, str, self._uri)
        names, where = (f"{column}/chunk_index", f"{column}/file_index"), f"{self._table}, episode {index}"
        chunk, file = (_field(record, name, int, where, 0) for name in names)
        chunk = chunk if self._concatenated else index // self._chunk_size
        values = {"episode_index": index, "video_key": camera}
        values |= {"chunk_index": chunk, "episode_chunk": chunk, "file_index": file, "episode_file": file}
        try:  # str.format would also follow attributes, and pad to any width.
            path = _FIELD.sub(lambda field: format(values[field[1]], field[2] or ""), template)
        except (KeyError, ValueError) as error:
            raise EpisodeError(f"{self._uri}: {template_name} has a field that cannot be filled: {error}") from error
        if not uris.stays_inside(path):
            raise EpisodeError(f"{self._uri}: {template_name} gives {path!r}, which is outside the dataset")
        if shared and (guessed := [name for name in names if name not in record]):
            fixed = {"video_key": glob.escape(camera)}
            if self._count(_FIELD.sub(lambda field: fixed.get(field[1], "*"), template)) > 1:
                raise EpisodeError(f"{where}: {guessed[0]} is missing, and there are several files that it could mean")
        uri = uris.join(self._root, path)
        return self._folder(uris.parent(uri)).get(uri, Entry(uri))


def _files(listing: Listing) -> list[Entry]:
    return [listing.rows, *(video.file for video in listing.videos.values())]


def _shared_file(listing: Listing, users: Mapping[Entry, int]) -> str:
    """The first camera's video, or else the file of rows, if other episodes lie in it too."""
    file = next((video.file for video in listing.videos.values()), listing.rows)
    return file.uri if users[file] > 1 else ""


def find(folder: Folder, reading: Reading) -> list[EpisodeRef]:
    if any(name.endswith(".lance") for name in folder.folders) and "data" not in folder.folders:
        raise UsageError(f"{folder.uri} {_LANCE}")
    try:
        catalogue = _Catalogue(folder.uri, reading)
        listings = catalogue.listings()
        splits = [catalogue.split(listing.index) for listing in listings]
        unlisted = catalogue.unlisted(len(listings))
    except EpisodeError as error:
        raise UsageError(f"{error}; {_PLAIN_VIDEOS}") from error
    except OSError as error:
        raise UsageError(f"{folder.uri}: its LeRobot metadata cannot be read: {error}; {_PLAIN_VIDEOS}") from error
    # An episode's cost is its share of each file.
    users = collections.Counter(file for listing in listings for file in _files(listing))
    share = {file: dataclasses.replace(file, size=file.size // count) for file, count in users.items()}
    return unlisted + [
        EpisodeRef(
            uris.join(folder.uri, f"episode_{listing.index:06d}"),
            tuple(share[file] for file in _files(listing)),
            split=split,
            details=listing,
            group=_shared_file(listing, users),
        )
        for listing, split in zip(listings, splits, strict=True)
    ]
