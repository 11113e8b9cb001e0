"""The statistics that policies normalise with, read back from the tables that were written."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from motionshards.exports.lerobot import naming
from motionshards.exports.lerobot.labels import VALID
from motionshards.exports.lerobot.planning import EpisodePlan
from motionshards.schema.arrays import Array
from motionshards.statistics.running import RunningStatistics
from motionshards.storage import uris
from motionshards.storage.streams import open_seekable

_PICTURES = 4
"""Colour statistics come from this many frames of each video, and every fourth pixel of every fourth row."""
_MOST_VALUES = 2**14
"""A label such as depth adds at most about this many values for each group of rows."""


def _values(plan: EpisodePlan, columns: Mapping[str, Any], folder: str) -> Iterator[tuple[str, Array]]:
    """Features and some rows for their statistics. A label has one set for all its numbers, or one a coordinate."""
    with open_seekable(uris.join(folder, plan.data_path)) as file, pq.ParquetFile(file) as table:
        for group in range(table.num_row_groups):
            found, rows = {}, table.read_row_group(group, use_threads=False)
            for key, (_, shape) in columns.items():
                flat = rows.column(key).combine_chunks()
                while hasattr(flat, "value_lengths"):
                    flat = flat.flatten()
                found[key] = flat.to_numpy(zero_copy_only=False).reshape(-1, *shape)
            for key, values in found.items():
                counts_where = found.get(key + VALID, found.get(key + "_visible"))
                if not key.startswith(naming.LABELS):
                    yield key, values.copy()  # A view would keep the whole group in memory.
                elif counts_where is not None and values.shape[:-1] == counts_where.shape:
                    yield key, values[counts_where]
                elif values.dtype.kind == "f":
                    yield key, values.ravel()[:: values.size // _MOST_VALUES | 1].copy()
    for name, key in plan.features.videos.items():
        clips = plan.episode.cameras[name].clips
        for at in ((np.arange(_PICTURES) + 0.5) * len(clips) / _PICTURES).tolist():
            picture = clips[int(at)].image(int(at % 1 * len(clips[int(at)].frame_index)))
            yield key, picture[::4, ::4].reshape(-1, 3, 1, 1) / np.float32(255)


class Statistics:
    def __init__(self, columns: Mapping[str, Any], folder: str) -> None:
        self._columns, self._folder = columns, folder
        self._totals: dict[str, RunningStatistics] = {}

    def add(self, plan: EpisodePlan) -> dict[str, Any]:
        """Adds an episode to the totals, and returns its own statistics of the features that are not labels."""
        own: dict[str, RunningStatistics] = {}
        for key, rows in _values(plan, self._columns, self._folder):
            for gathered in [self._totals] if key.startswith(naming.LABELS) else [self._totals, own]:
                if key not in gathered:
                    gathered[key] = RunningStatistics(rows.shape[1:])
                gathered[key].add(rows)
        return _described(own, plan.length)

    def totals(self, frames: int | None) -> dict[str, Any]:
        return _described(self._totals, frames)


def _described(gathered: Mapping[str, RunningStatistics], frames: int | None) -> dict[str, Any]:
    """LeRobot has no way to say that a value is unknown, so such a one gets 0. Its `count` is that of the frames."""
    described = {}
    for key, running in gathered.items():
        lists = {name: values for name, values in running.described().items() if name != "count"}
        described[key] = {name: np.nan_to_num(np.array(values, float)).tolist() for name, values in lists.items()}
        if frames is not None:
            described[key]["count"] = [frames]
    return described
