"""The `meta` folder, written when every episode is: the features, episodes, tasks and statistics."""

import functools
import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from motionshards import storage
from motionshards.exports.layout import Written
from motionshards.exports.lerobot import naming
from motionshards.exports.lerobot.planning import EpisodePlan, Features
from motionshards.exports.lerobot.writing import pixel_format
from motionshards.exports.output import Output
from motionshards.schema.arrays import Array
from motionshards.statistics.running import RunningStatistics
from motionshards.storage import uris
from motionshards.storage.threads import read_ahead

_POSITIONS = {"tracks": "tracks_visible", "tracks_3d": "tracks_3d_valid"}
"""The labels that have statistics, each with the label that says where it counts."""
_PICTURES = 4
"""Colour statistics come from this many frames of each video, and every fourth pixel of every fourth row."""
_EPISODES_AT_ONCE = 1000
_WITH_IDS = {"masks", "tracks_object"}
_TASKS_AS_PANDAS_INDEX = {
    "index_columns": ["task"],
    "columns": [
        {"name": "task_index", "field_name": "task_index", "pandas_type": "int64", "numpy_type": "int64"},
        {"name": "task", "field_name": "task", "pandas_type": "unicode", "numpy_type": "object"},
    ],
}
"""LeRobot reads the tasks with pandas, and takes each one's text from the index."""


def _element_names(features: Features, columns: Mapping[str, Any], meta: Mapping[str, Any]) -> dict[str, Any]:
    """What each number of a feature is called, where the source says or where the feature is made of several."""
    names = dict(meta.get("value_names", {}))
    names |= {prefix + "keypoint_poses": features.keypoints for prefix in features.labels.values()}
    for field, whole in naming.POLICY_VECTORS.items():
        keys = features.columns(field)
        sizes = {name: int(np.prod(columns[keys[name]][1])) for name in features.vector_parts(field)}
        if sizes:
            names[whole] = [name + f".{n}" * (size > 1) for name, size in sizes.items() for n in range(size)]
    return names


def _info(plans: Sequence[EpisodePlan], columns: Mapping[str, Any]) -> dict[str, Any]:
    features, meta = plans[0].features, plans[0].episode.clips[0].read()["meta"]
    names = _element_names(features, columns, meta)
    described: dict[str, dict[str, Any]] = {}
    for camera, size in features.form.cameras:
        video = {"height": size[1], "width": size[0], "codec": "h264", "pix_fmt": pixel_format(size)}
        video |= {"is_depth_map": False, "fps": features.fps, "channels": 3}
        described[features.videos[camera]] = {
            "dtype": "video",
            "shape": [size[1], size[0], 3],
            "names": ["height", "width", "channels"],
            "info": {f"video.{name}": value for name, value in video.items()} | {"has_audio": False},
        }
    for key, (dtype, shape) in columns.items():
        described[key] = {"dtype": dtype, "shape": shape, "names": names.get(key)}
    splits = {split: list(own) for split, own in itertools.groupby(plans, lambda plan: plan.episode.split)}
    return {
        "codebase_version": "v3.0",
        "robot_type": meta.get("robot_type"),
        "total_episodes": len(plans),
        "total_frames": plans[-1].first_row + plans[-1].length,
        "total_tasks": len(features.tasks),
        "chunks_size": naming.CHUNK_FILES,
        "data_files_size_in_mb": 100,
        "video_files_size_in_mb": 200,
        "fps": features.fps,
        "splits": {split: f"{own[0].index}:{own[-1].index + 1}" for split, own in splits.items()},
        "data_path": naming.DATA_PATH,
        "video_path": naming.VIDEO_PATH,
        "features": described,
    }


def _values(folder: str, columns: Mapping[str, Any], plan: EpisodePlan) -> dict[str, Array]:
    """The rows that an episode adds to the statistics of each feature, read back from its table."""
    data = storage.read_bytes(uris.join(folder, naming.DATA_PATH.format(**plan.place)))
    table = pq.ParquetFile(pa.BufferReader(data))

    def column(key: str) -> Array:
        flat = table.read([key], use_threads=False).column(key).combine_chunks()
        while hasattr(flat, "value_lengths"):
            flat = flat.flatten()
        return flat.to_numpy(zero_copy_only=False).reshape(-1, *columns[key][1])

    values = {key: column(key) for key in columns if not key.startswith(naming.LABELS)}
    for camera, prefix in plan.features.labels.items():
        for positions, known in _POSITIONS.items():
            if (key := prefix + positions) in columns:
                values[key] = column(key)[column(prefix + known)]
        samples = plan.episode.cameras[camera].clips
        places = ((np.arange(_PICTURES) + 0.5) * len(samples) / _PICTURES).tolist()
        pictures = [samples[int(at)].image(int(at % 1 * len(samples[int(at)].frame_index))) for at in places]
        values[plan.features.videos[camera]] = np.stack(pictures)[:, ::4, ::4].reshape(-1, 3, 1, 1) / np.float32(255)
    return values


def _in_lerobots_form(running: RunningStatistics, frames: int) -> dict[str, Any]:
    """LeRobot has no way to say that a value is unknown, so such a one gets 0."""
    described = running.described() | {"count": None}
    lists = {name: np.nan_to_num(np.array(values, float)).tolist() for name, values in described.items()}
    return lists | {"count": [frames]}


def _episode_rows(
    plans: Sequence[EpisodePlan], columns: Mapping[str, Any], folder: str, totals: dict[str, RunningStatistics]
) -> Iterator[dict[str, Any]]:
    """Each episode's row of meta/episodes. Its values are added to `totals` on the way."""
    for plan, values in zip(plans, read_ahead(functools.partial(_values, folder, columns), plans), strict=True):
        row: dict[str, Any] = {"episode_index": plan.index, "tasks": list(plan.tasks), "length": plan.length}
        row |= {f"data/{name}": number for name, number in plan.place.items()}
        row |= {"dataset_from_index": plan.first_row, "dataset_to_index": plan.first_row + plan.length}
        stretch = plan.place | {"from_timestamp": 0.0, "to_timestamp": plan.length / plan.features.fps}
        for key in plan.features.videos.values():
            row |= {f"videos/{key}/{name}": value for name, value in stretch.items()}
        for key, rows in values.items():
            own = RunningStatistics(rows.shape[1:])
            if key not in totals:
                totals[key] = RunningStatistics(rows.shape[1:])
            own.add(rows)
            totals[key].add(rows)
            row |= {f"stats/{key}/{name}": value for name, value in _in_lerobots_form(own, plan.length).items()}
        yield row | {"meta/episodes/chunk_index": 0, "meta/episodes/file_index": 0}


def _listing(plan: EpisodePlan) -> dict[str, Any]:
    """Which episode of the dataset this is, and what the ids in each camera's masks stand for."""
    masked = {name: each.clips[0] for name, each in plan.episode.cameras.items() if each.clips[0].fields & _WITH_IDS}
    objects = {
        plan.features.labels[name][:-1]: sample.read()["meta"]["object_names"] for name, sample in masked.items()
    }
    return plan.episode.listing | ({"object_names": objects} if objects else {})


def _notes(features: Features, info: Mapping[str, Any]) -> Iterator[str]:
    for field, whole in naming.POLICY_VECTORS.items():
        if parts := features.vector_parts(field):
            yield f"the feature {whole} joins {', '.join(parts)}; --{field} chooses others"
        elif whole not in info["features"]:
            advice = f"; --{field} makes one" if features.columns(field) else ""
            yield f"there is no feature {whole}, which most of LeRobot's policies need{advice}"
    if len(info["splits"]) > 1:
        yield f"LeRobot trains on every episode unless told which; the splits are {json.dumps(info['splits'])}"


def write_metadata(written: Sequence[Written], output: Output) -> list[str]:
    plans, columns = [each.listing for each in written], written[0].facts
    features, info = plans[0].features, _info(plans, columns)
    totals: dict[str, RunningStatistics] = {}
    rows = _episode_rows(plans, columns, output.folder, totals)
    tables = map(pa.Table.from_pylist, iter(lambda: list(itertools.islice(rows, _EPISODES_AT_ONCE)), []))
    first = next(tables)
    with (
        output.open("meta/episodes/chunk-000/file-000.parquet") as file,
        pq.ParquetWriter(file, first.schema) as writer,
    ):
        for table in itertools.chain([first], tables):
            writer.write_table(table)
    tasks = {"task_index": list(features.tasks.values()), "task": list(features.tasks)}
    with output.open("meta/tasks.parquet") as file:
        pq.write_table(pa.table(tasks, metadata={"pandas": json.dumps(_TASKS_AS_PANDAS_INDEX)}), file)
    frames = info["total_frames"]
    output.write_json("meta/stats.json", {key: _in_lerobots_form(each, frames) for key, each in totals.items()})
    output.write_json("episodes.json", list(read_ahead(_listing, plans)))
    output.write_json("meta/info.json", info)  # Last, since it is what makes the folder a dataset.
    return list(_notes(features, info))
