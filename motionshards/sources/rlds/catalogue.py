"""Lists a TFDS folder's episodes from its two JSON files, without reading a record."""

import dataclasses
import functools
import re
from collections.abc import Iterator, Mapping
from typing import Any

from motionshards import storage
from motionshards.errors import EpisodeError, UsageError
from motionshards.schema.declare import folder_name
from motionshards.schema.episode import EpisodeRef
from motionshards.sources.base import Folder, Reading
from motionshards.sources.rlds.features import STEPS, Feature, leaves
from motionshards.storage import Entry, uris
from motionshards.storage.text import read_json

INFO, FEATURES = "dataset_info.json", "features.json"
MAX_EPISODES = 20_000_000
_SHARD = re.compile(r".+-[^.]+\.tfrecord-\d{5,}-of-\d{5,}")
_VERSION = re.compile(r"[0-9]+\.[0-9]+\.[0-9]+")
_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"
_MALFORMED = (KeyError, TypeError, ValueError, AttributeError, RecursionError)


@dataclasses.dataclass(frozen=True, slots=True)
class Listing:
    """Where one episode's record is."""

    dataset: str
    features: Entry
    shard: Entry
    is_missing: bool
    records: int
    """In the shard."""
    number: int


def _newest_version(folder: Folder) -> str | None:
    """TFDS keeps each version of a dataset in a subfolder, and they hold the same episodes. It reads the newest."""
    versions = sorted(filter(_VERSION.fullmatch, folder.folders), key=uris.natural_order, reverse=True)
    if len(versions) < 2:
        return None
    found = (folder.folders[name].uri for name in versions)
    return next((uri for uri in found if storage.exists(uris.join(uri, FEATURES))), None)


def recognises(folder: Folder) -> bool:
    has_files = folder.files.keys() >= {INFO, FEATURES} or any(map(_SHARD.fullmatch, folder.files))
    return has_files or _newest_version(folder) is not None


@functools.lru_cache(maxsize=16)
def read_features(file: Entry) -> list[Feature]:
    uri, stated = file.uri, read_json(file.uri)
    try:
        features = list(leaves(stated))
    except _MALFORMED as error:
        raise EpisodeError(f"{uri} is not as TFDS writes it: {error!r}") from error
    if not any(feature.key.startswith(STEPS) and feature.sequences for feature in features):
        raise EpisodeError(f'{uri} has no sequence named "steps" in a "featuresDict", so the dataset is not RLDS')
    return features


def _shard_name(dataset: str, split: Mapping[str, Any], index: int, shards: int) -> str:
    parts = {
        "DATASET": dataset,
        "SPLIT": split["name"],
        "FILEFORMAT": "tfrecord",
        "SHARD_INDEX": f"{index:05d}",
        "NUM_SHARDS": f"{shards:05d}",
        "SHARD_X_OF_Y": f"{index:05d}-of-{shards:05d}",
    }
    return re.sub(r"\{(\w+)\}", lambda match: parts[match[1]], split.get("filepathTemplate") or _TEMPLATE)


def _shards(info: Mapping[str, Any]) -> Iterator[tuple[str, str, int]]:
    """The split, file name and record count of each shard, in order."""
    if (file_format := info.get("fileFormat", "tfrecord")) != "tfrecord":
        raise ValueError(f"its fileFormat is {file_format!r}, and only tfrecord is read")
    if len({split["name"] for split in info["splits"]}) < len(info["splits"]):
        raise ValueError("two splits have one name")
    for split in info["splits"]:
        lengths = split.get("shardLengths", [])
        if not isinstance(lengths, list) or not all(str(length).isdecimal() for length in lengths):
            raise ValueError(f"the shardLengths of {split['name']} must be a list of whole numbers")
        for index, length in enumerate(lengths):
            yield folder_name(split["name"]), _shard_name(info["name"], split, index, len(lengths)), int(length)


def _listed_shards(folder: Folder) -> tuple[str, list[tuple[str, str, int]]]:
    """The dataset's name and shards. Faults here would lose episodes unseen, so they stop the build."""
    uri = uris.join(folder.uri, INFO)
    if missing := [name for name in (INFO, FEATURES) if name not in folder.files]:
        raise UsageError(f"{folder.uri} has TFRecord shards but no {' or '.join(missing)}; copy that from the dataset")
    try:
        read_features(folder.files[FEATURES])
        info = read_json(uri)
    except (EpisodeError, OSError) as error:
        raise UsageError(str(error)) from error
    try:
        dataset, shards = str(info["name"]), list(_shards(info))
    except _MALFORMED as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise UsageError(f"{uri} cannot be used: {cause}") from error
    if sum(records for _, _, records in shards) > MAX_EPISODES:
        raise UsageError(f"{uri}: its shardLengths are past the limit of {MAX_EPISODES:,} episodes")
    if unlisted := set(filter(_SHARD.fullmatch, folder.files)) - {name for _, name, _ in shards}:
        raise UsageError(
            f"{uri} does not list {min(unlisted)} by its name, splits and shardLengths, so that shard's episodes "
            "would be missed; correct the file, or move the shard away"
        )
    return dataset, shards


def find(folder: Folder, reading: Reading) -> Iterator[EpisodeRef]:
    if INFO not in folder.files and (newest := _newest_version(folder)):
        folder = Folder.of(newest, storage.list_folder(newest))
    dataset, shards = _listed_shards(folder)
    counted: dict[str, int] = {}
    for split, name, records in shards:
        shard, first = folder.files.get(name) or Entry(uris.join(folder.uri, name)), counted.get(split, 0)
        counted[split] = first + records
        share = dataclasses.replace(shard, size=shard.size // max(1, records))
        for number in range(records):
            id = f"{split}/{first + number}"
            listing = Listing(dataset, folder.files[FEATURES], shard, name not in folder.files, records, number)
            yield EpisodeRef(uris.join(folder.uri, id), (share,), id, split, listing, group=shard.uri)
