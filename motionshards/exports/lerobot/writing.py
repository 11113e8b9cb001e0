"""Writes one episode: a video for each camera, and a table with a row for each of the videos' frames."""

import contextlib
import fractions
import itertools
from collections.abc import Iterable, Iterator

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from motionshards.dataset.members import decode_image
from motionshards.exports.lerobot import naming
from motionshards.exports.lerobot.labels import label_rows
from motionshards.exports.lerobot.planning import EpisodePlan
from motionshards.exports.lerobot.rows import Rows
from motionshards.exports.output import Output
from motionshards.samples.controls import in_column_order
from motionshards.schema.arrays import Array, Size

_ENCODING = {"crf": "18", "g": "2", "bf": "0", "preset": "veryfast", "threads": "1"}
"""Training reads single frames, so every second one is a key frame, as in LeRobot's own videos."""
_GROUP_BYTES = 2**21
"""Rows are written in groups of about this size. Encoding one takes over ten times as much memory."""


def pixel_format(size: Size) -> str:
    """The usual format halves the colour's resolution, and so cannot have an odd side."""
    return "yuv444p" if size[0] % 2 or size[1] % 2 else "yuv420p"


def _write_video(path: str, images: Iterable[tuple[str, bytes]], size: Size, fps: float, output: Output) -> None:
    with output.open(path) as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", fractions.Fraction(str(fps)), options=_ENCODING)
        stream.width, stream.height, stream.pix_fmt = *size, pixel_format(size)
        for number, (_, data) in enumerate(images):
            frame = av.VideoFrame.from_ndarray(decode_image(data), "rgb24")
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def _table_rows(plan: EpisodePlan, rows: Rows) -> Iterator[dict[str, Array]]:
    features, frames = plan.features, rows.stretches[plan.stretch]
    labels = {
        prefix: label_rows(
            rows.cameras[name], frames[name], features.blanks[name], features.keypoints, features.options
        )
        for name, prefix in features.labels.items()
    }
    own = frames[rows.leader.name]
    recorded = rows.leader.frames(
        "time", *naming.POLICY_VECTORS, at=own, prepare=lambda clip: in_column_order(clip, features.order)
    )
    for number, (frame, (clip, t)) in enumerate(zip(own, recorded, strict=True)):
        row = {key: clip[field][name][t] for field, keys in features.columns.items() for name, key in keys.items()}
        for field, whole in naming.POLICY_VECTORS.items():
            if features.vectors[field] and whole not in row:
                parts = [clip[field][name][t].ravel() for name in features.vectors[field]]
                row[whole] = np.concatenate(parts).astype(np.float32)
        row |= {
            "timestamp": np.float32(number / features.fps),
            "frame_index": np.int64(number),
            "episode_index": np.int64(plan.index),
            "index": np.int64(plan.first_row + number),
            "task_index": np.int64(features.tasks[rows.tasks[frame]]),
            naming.LABELS + "source_frame": np.int64(frame),
            naming.LABELS + "source_time": clip["time"][t],
        }
        if features.options.lerobot_version == "2.1":
            row[naming.LANGUAGE] = row["task_index"]
        yield row | {prefix + name: value for prefix, each in labels.items() for name, value in next(each).items()}


def _arrow(values: Array) -> pa.Array:
    """(rows, ...) in the types of Hugging Face's `datasets`: one number, a list of fixed length, or nested lists."""
    column = pa.array(values.ravel())
    if values.ndim <= 2:
        return column if values.size == len(values) else pa.FixedSizeListArray.from_arrays(column, values.shape[1])
    for length in values.shape[:0:-1]:
        column = pa.ListArray.from_arrays(np.arange(0, len(column) + 1, length, dtype=np.int32), column)
    return column


def write_episode(plan: EpisodePlan, output: Output) -> None:
    """Leaves each column's type and shape in `output.facts`."""
    rows = plan.features.rows(plan.episode)
    for name, size in plan.features.form.cameras:
        images = rows.cameras[name].images(at=rows.stretches[plan.stretch][name])
        _write_video(plan.video_path(name), images, size, plan.features.fps, output)
    if not plan.stretch and (count := sum(not clip.metric for clip in plan.episode.clips)):
        output.left_out["samples' depth, poses and 3D tracks: their scale is not metric"] += count
    with output.open(plan.data_path) as file, contextlib.ExitStack() as stack:
        writer, remaining = None, _table_rows(plan, rows)
        for first in remaining:
            more = _GROUP_BYTES // sum(value.nbytes for value in first.values())
            group = [first, *itertools.islice(remaining, min(more, 1000))]
            table = pa.table({key: _arrow(np.stack([row[key] for row in group])) for key in first})
            writer = writer or stack.enter_context(pq.ParquetWriter(file, table.schema, compression="zstd"))
            writer.write_table(table)
            if plan.index == 0:
                output.facts = {key: [value.dtype.name, value.shape or [1]] for key, value in first.items()}
