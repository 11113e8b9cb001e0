"""An episode's rows: its clock, tasks, actions and state, and any pictures that are stored among them."""

import dataclasses
import functools
from typing import Any

import numpy as np

from motionshards import storage
from motionshards.errors import EpisodeError
from motionshards.schema import limits
from motionshards.schema.arrays import Array
from motionshards.sources.lerobot.catalogue import STALE_INDEX, Listing, read_tasks
from motionshards.sources.lerobot.parquet import numeric_columns, read_rows
from motionshards.storage import Entry, uris

_BOOKKEEPING = ("timestamp", "frame_index", "task_index", "episode_index", "index")
_EXPORTED_LABELS = "labels."
"""The columns in which `export --to lerobot` keeps tracks and depth."""


@dataclasses.dataclass(frozen=True)
class Rows:
    timestamp_s: Array
    is_timed: bool
    """False if the rows' own timestamps are unusable. `timestamp_s` then serves only to find their frames."""
    tasks: list[str]
    subtasks: list[str | None]
    values: dict[str, Array]
    """The numeric columns that are not bookkeeping."""


def _timestamps(columns: dict[str, Array], listing: Listing) -> tuple[Array, bool]:
    nominal_s = columns["frame_index"] / listing.fps
    if "timestamp" not in columns:
        return nominal_s, True
    stated_s = columns["timestamp"].astype(float)
    steps = np.diff(stated_s) * listing.fps
    if len(steps) and not (steps.min() > 0 and 0.02 < np.median(steps) < 50):
        return nominal_s, False
    return stated_s, True


def _subtasks(listing: Listing, table: Any, timestamp_s: Array) -> list[str | None]:
    """Each row's subtask, from either of the two ways in which LeRobot has kept them."""
    uri = uris.join(listing.root, "meta", "subtasks.parquet")
    if "subtask_index" in table.column_names and storage.exists(uri):
        known = read_tasks(storage.info(uri), "subtask")
        return [min(known.get(index, ()), default=None) for index in np.ravel(table["subtask_index"].to_pylist())]
    subtasks: list[str | None] = [None] * len(table)
    if "language_persistent" not in table.column_names:
        return subtasks
    try:
        # Every row repeats the episode's whole list. Each entry holds from its timestamp until the next.
        entries = [each for each in table["language_persistent"][0].as_py() or () if each["style"] == "subtask"]
        for entry in sorted(entries, key=lambda entry: entry["timestamp"]):
            first = int(np.searchsorted(timestamp_s, entry["timestamp"] - 0.01 / listing.fps))
            subtasks[first:] = [entry["content"]] * (len(table) - first)
    except (KeyError, TypeError) as error:
        raise EpisodeError(f"{listing.rows.uri}: language_persistent is not as LeRobot writes it: {error!r}") from error
    return subtasks


def _tasks(listing: Listing, task_index: Array | None, count: int) -> list[str]:
    if task_index is None:
        return ["; ".join(listing.task_texts)] * count
    known = read_tasks(listing.tasks)
    if lost := set(task_index.tolist()) - known.keys():
        raise EpisodeError(f"{listing.tasks.uri} has no task {min(lost)}, which task_index in {listing.rows.uri} names")
    if doubled := [index for index in np.unique(task_index).tolist() if len(known[index]) > 1]:
        raise EpisodeError(f"{listing.tasks.uri} gives the task_index {doubled[0]} to several different tasks")
    return [min(known[index]) for index in task_index.tolist()]


def read_episode_rows(listing: Listing) -> Rows:
    uri, pictures = listing.rows.uri, listing.features.pictures
    if not 0 < listing.length <= limits.MAX_EPISODE_FRAMES:
        raise EpisodeError(f"its length is {listing.length}; it must be 1 to {limits.MAX_EPISODE_FRAMES:,}")
    table = read_rows(
        uri,
        listing.index,
        lambda name: name not in pictures and not name.startswith(_EXPORTED_LABELS),
        listing.owns_rows,
    )
    if not len(table):
        raise EpisodeError(f"{uri} has 0 rows with episode_index {listing.index}; {STALE_INDEX}")
    # A video can vouch for the rows against a wrong length; see frames_of_rows.
    if len(table) != listing.length and not listing.videos:
        raise EpisodeError(
            f"{uri} has {len(table)} rows with episode_index {listing.index}, but its length is {listing.length}"
        )
    columns = numeric_columns(table, uri)
    for name in {*_BOOKKEEPING[:3]} & {*table.column_names}:
        if name not in columns or columns[name].size != len(table) or not np.isfinite(columns[name]).all():
            raise EpisodeError(f"{uri}: {name} must be one finite number in each row")
        columns[name] = columns[name].ravel()
    if (np.diff(columns.setdefault("frame_index", np.arange(len(table)))) != 1).any():
        raise EpisodeError(
            f"{uri}: episode {listing.index} skips or repeats a frame_index; it has {len(table)} rows, and its "
            f"length is {listing.length}"
        )
    timestamp_s, is_timed = _timestamps(columns, listing)
    return Rows(
        timestamp_s,
        is_timed,
        _tasks(listing, columns.get("task_index"), len(table)),
        _subtasks(listing, table, timestamp_s),
        {name: column for name, column in columns.items() if name not in _BOOKKEEPING},
    )


@functools.lru_cache(maxsize=2)  # A camera and its depth.
def _cells(file: Entry, episode: int, name: str, owns_rows: bool) -> Any:
    table = read_rows(file.uri, episode, name.__eq__, owns_rows)
    if name not in table.column_names:
        raise EpisodeError(f"{file.uri} has no column {name}, which the features in info.json promise")
    return table[name]


def picture_cell(listing: Listing, name: str, row: int) -> tuple[Any, str]:
    """An Arrow scalar, and what to call it in errors."""
    cells = _cells(listing.rows, listing.index, name, listing.owns_rows)
    return cells[row], f"{listing.rows.uri}: frame {row} of {name}"
