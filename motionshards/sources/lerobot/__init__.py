"""Hugging Face's LeRobot datasets: v2 has files for each episode, and v3 puts many episodes in each file."""

import dataclasses

import numpy as np

from motionshards import storage
from motionshards.schema import limits
from motionshards.schema.arrays import Array
from motionshards.schema.episode import Episode, EpisodeRef
from motionshards.schema.errors import EpisodeError
from motionshards.settings import Settings
from motionshards.sources.base import Folder, Source, choose_cameras
from motionshards.sources.lerobot.cameras import image_camera, video_camera
from motionshards.sources.lerobot.catalogue import Listing, find, read_tasks
from motionshards.sources.lerobot.parquet import numeric_columns, read_rows
from motionshards.storage import uris

_BOOKKEEPING = ("timestamp", "frame_index", "task_index", "episode_index", "index")


def _recognises(folder: Folder) -> bool:
    found = folder.folders.keys() & {"meta", "data", "videos"}
    return len(found) == 3 or ("meta" in found and storage.exists(uris.join(folder.uri, "meta", "info.json")))


def _check_present(listing: Listing) -> None:
    if not listing.missing:
        return
    present = [name for name, video in listing.videos.items() if video.file.uri not in listing.missing]
    helps = present and listing.rows.uri not in listing.missing
    advice = f"; to build without them, pass --cameras {','.join(present)}" if helps else ""
    raise EpisodeError(f"these files are missing: {', '.join(listing.missing)}{advice}")


def _columns(listing: Listing) -> dict[str, Array]:
    uri, needed = listing.rows.uri, _BOOKKEEPING[:3]
    if not 0 < listing.length <= limits.MAX_EPISODE_FRAMES:
        raise EpisodeError(f"its length is {listing.length}; it must be 1 to {limits.MAX_EPISODE_FRAMES:,}")
    table = read_rows(uri, listing.index, lambda name: name not in listing.cameras, needed)
    if len(table) != listing.length:
        raise EpisodeError(f"{uri} has {len(table)} rows of episode {listing.index}, expected {listing.length}")
    columns = numeric_columns(table, uri)
    for name in needed:
        if name not in columns or columns[name].size != len(table) or not np.isfinite(columns[name]).all():
            raise EpisodeError(f"{uri}: {name} must be one finite number in each row")
        columns[name] = columns[name].ravel()
    if (np.diff(columns["frame_index"]) != 1).any() or (np.diff(columns["timestamp"]) <= 0).any():
        raise EpisodeError(f"{uri}: episode {listing.index} skips or repeats a frame_index or a timestamp")
    return columns


def _tasks(listing: Listing, task_index: Array) -> list[str]:
    known = read_tasks(listing.tasks)
    if lost := set(task_index.tolist()) - known.keys():
        raise EpisodeError(f"{listing.tasks.uri} has no task {min(lost)}, which {listing.rows.uri} names")
    return [known[index] for index in task_index.tolist()]


def _open(ref: EpisodeRef, settings: Settings) -> Episode:
    listing: Listing = ref.details
    names = choose_cameras(listing.cameras, settings, ref.location)
    _check_present(listing)
    columns = _columns(listing)
    timestamp_s, tasks = columns["timestamp"].astype(float), _tasks(listing, columns["task_index"])
    cameras = [(video_camera if name in listing.videos else image_camera)(name, listing, timestamp_s) for name in names]
    values = {name: column for name, column in columns.items() if name not in _BOOKKEEPING}
    # Datasets converted from DROID give an episode without instructions the task " |  | ".
    worded = [task for task in dict.fromkeys(tasks) if any(map(str.isalnum, task))]
    return Episode(
        tuple(dataclasses.replace(camera, frame_meta={"tasks": tasks}) for camera in cameras),
        "; ".join(worded) or None,
        action={name: column for name, column in values.items() if name.startswith("action")},
        state={name: column for name, column in values.items() if not name.startswith("action")},
        meta={"episode_index": listing.index, "robot_type": listing.robot_type},
    )


SOURCE = Source(recognises=_recognises, find=find, open=_open, owns_subfolders=True)
