"""The lists of format v3.0, which are Parquet tables."""

import itertools
import json
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from motionshards.exports.lerobot.planning import EpisodePlan
from motionshards.exports.lerobot.statistics import Statistics
from motionshards.exports.output import Output

_EPISODES_AT_ONCE = 100
_TASKS_AS_PANDAS_INDEX = {
    "index_columns": ["task"],
    "columns": [
        {"name": "task_index", "field_name": "task_index", "pandas_type": "int64", "numpy_type": "int64"},
        {"name": "task", "field_name": "task", "pandas_type": "unicode", "numpy_type": "object"},
    ],
}
"""LeRobot reads the tasks with pandas, and takes each one's text from the index."""


def _episode_row(plan: EpisodePlan, statistics: Statistics) -> dict[str, Any]:
    place = {name: plan.place[name] for name in ("chunk_index", "file_index")}
    row: dict[str, Any] = {"episode_index": plan.index, "tasks": list(plan.tasks), "length": plan.length}
    row |= {f"data/{name}": number for name, number in place.items()}
    row |= {"dataset_from_index": plan.first_row, "dataset_to_index": plan.first_row + plan.length}
    stretch = place | {"from_timestamp": 0.0, "to_timestamp": plan.length / plan.features.fps}
    for key in plan.features.videos.values():
        row |= {f"videos/{key}/{name}": value for name, value in stretch.items()}
    for key, own in statistics.add(plan).items():
        row |= {f"stats/{key}/{name}": value for name, value in own.items()}
    return row | {"meta/episodes/chunk_index": 0, "meta/episodes/file_index": 0}


def write_lists(plans: Sequence[EpisodePlan], info: dict[str, Any], statistics: Statistics, output: Output) -> None:
    """Also adds this version's entries to `info`."""
    info |= {"data_files_size_in_mb": 100, "video_files_size_in_mb": 200}
    tables = (
        pa.Table.from_pylist([_episode_row(plan, statistics) for plan in plans[start : start + _EPISODES_AT_ONCE]])
        for start in range(0, len(plans), _EPISODES_AT_ONCE)
    )
    first = next(tables)
    with (
        output.open("meta/episodes/chunk-000/file-000.parquet") as file,
        pq.ParquetWriter(file, first.schema) as writer,
    ):
        for table in itertools.chain([first], tables):
            writer.write_table(table)
    tasks = {"task_index": list(plans[0].features.tasks.values()), "task": list(plans[0].features.tasks)}
    with output.open("meta/tasks.parquet") as file:
        pq.write_table(pa.table(tasks, metadata={"pandas": json.dumps(_TASKS_AS_PANDAS_INDEX)}), file)
    output.write_json("meta/stats.json", statistics.totals(info["total_frames"]))
