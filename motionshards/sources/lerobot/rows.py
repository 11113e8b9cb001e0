"""An episode's rows: its clock, tasks, actions and state, and any pictures that are stored among them."""

import dataclasses
import functools
from typing import Any

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.schema import limits
from motionshards.schema.arrays import Array
from motionshards.sources.lerobot.catalogue import Listing, read_tasks
from motionshards.sources.lerobot.parquet import numeric_columns, read_rows
from motionshards.storage import Entry

_BOOKKEEPING = ("timestamp", "frame_index", "task_index", "episode_index", "index")
_EXPORTED_LABELS = "labels."
"""The columns in which `export --to lerobot` keeps tracks and depth."""


@dataclasses.dataclass(frozen=True)
class Rows:
    timestamp_s: Array
    tasks: list[str]
    values: dict[str, Array]
    """The numeric columns that are not bookkeeping."""


def _timestamps(columns: dict[str, Array], listing: Listing) -> Array:
    """The rows' own, unless they are absent, stand still, or are clearly not seconds."""
    stated = columns.get("timestamp")
    if stated is not None:
        steps = np.diff(stated.astype(float)) * listing.fps
        if not len(steps) or (steps.min() > 0 and 0.02 < np.median(steps) < 50):
            return stated.astype(float)
    return columns["frame_index"] / listing.fps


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
    # A video can vouch for the rows against a wrong length; see frames_of_rows.
    if len(table) != listing.length and not (len(table) and listing.videos):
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
    return Rows(
        _timestamps(columns, listing),
        _tasks(listing, columns.get("task_index"), len(table)),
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
