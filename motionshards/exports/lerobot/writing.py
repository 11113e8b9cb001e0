"""Writes one episode: a video for each camera, and a table with a row for each frame."""

import contextlib
import fractions
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from motionshards.dataset.camera import Camera, StoredClip
from motionshards.dataset.members import decode_image
from motionshards.exports.lerobot import naming
from motionshards.exports.lerobot.futures import future_tracks
from motionshards.exports.lerobot.planning import EpisodePlan, tasks_of
from motionshards.exports.output import Output
from motionshards.samples.tracks import drop_still_tracks
from motionshards.schema.arrays import Array, Size

_ENCODING = {"crf": "18", "g": "2", "bf": "0", "preset": "veryfast", "threads": "1"}
"""Training reads single frames, so every second one is a key frame, as in LeRobot's own videos."""
_IN_METRES = ("cam_to_world", "keypoint_poses", "depth", "tracks_3d")
_TRACKS = ("tracks", "tracks_visible", "tracks_role", "tracks_id", "tracks_object")
_TRACK_LABELS = {
    "tracks": ("tracks", "tracks_visible", "tracks_known", "tracks_role"),
    "tracks_3d": ("tracks_3d", "tracks_3d_valid"),
    "tracks_object": ("tracks_object",),
}
"""The labels that a camera gets if any of its samples has the field."""


def pixel_format(size: Size) -> str:
    """The usual format halves the colour's resolution, and so cannot have an odd side."""
    return "yuv444p" if size[0] % 2 or size[1] % 2 else "yuv420p"


def _write_video(path: str, camera: Camera, size: Size, plan: EpisodePlan, output: Output) -> None:
    rate = fractions.Fraction(str(plan.features.fps))
    with output.open(path) as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate, options=_ENCODING)
        stream.width, stream.height, stream.pix_fmt = *size, pixel_format(size)
        for number, (_, data) in enumerate(itertools.islice(camera.images(), plan.length)):
            frame = av.VideoFrame.from_ndarray(decode_image(data), "rgb24")
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def _clips(plan: EpisodePlan, camera: str, output: Output) -> Iterator[dict[str, Any]]:
    chain = plan.episode.cameras[camera]
    for number, sample in enumerate(chain.clips):
        fields = ("intrinsics", "masks", *_TRACKS, *(_IN_METRES if sample.metric else ()))
        if not sample.metric:
            output.left_out["samples' depth, poses and 3D tracks: their scale is not metric"] += 1
        yield drop_still_tracks(chain.read_clip(number, *fields), plan.features.options.min_track_variance or 0)


def _labels(plan: EpisodePlan, camera: str, lengths: Sequence[int], output: Output) -> Iterator[dict[str, Array]]:
    """One camera's columns, clip by clip. A label that only other episodes have is written as unknown."""
    features, stored = plan.features, plan.features.stored[camera]
    (width, height), options = dict(features.form.cameras)[camera], features.options
    unknown = {
        "intrinsics": np.full((3, 3), np.nan, np.float32),
        "cam_to_world": np.full((4, 4), np.nan),
        "depth": np.zeros((height, width), np.float32),
        "masks": np.zeros((height, width), np.uint8),
    }
    pairs = itertools.pairwise(itertools.chain(_clips(plan, camera, output), [{}]))
    for frames, (clip, after) in zip(lengths, pairs, strict=False):
        labels = {}
        if "tracks" in stored:
            futures = future_tracks(clip, after, frames, options.track_horizon, options.track_count)
            labels = {
                name: futures[name] for field in _TRACK_LABELS if field in stored for name in _TRACK_LABELS[field]
            }
        for name, blank in unknown.items():
            if name in stored:
                values = clip.get(name, blank)
                values = values[:frames] if values.ndim == 3 else np.broadcast_to(values, (frames, *blank.shape))
                labels[name] = (np.nan_to_num(values) if name == "depth" else values).astype(blank.dtype)
        if "keypoint_poses" in stored:
            labels["keypoint_poses"] = np.full((frames, len(features.keypoints), 4, 4), np.nan, np.float32)
            if "keypoint_poses" in clip:
                slots = list(map(features.keypoints.index, clip["meta"]["keypoint_names"]))
                labels["keypoint_poses"][:, slots] = clip["keypoint_poses"][:frames]
        if "cam_to_world" in stored:
            labels["world"] = np.full(frames, clip["meta"]["world"], np.int32)
        yield {features.labels[camera] + name: values for name, values in labels.items()}


def _recorded(plan: EpisodePlan, sample: StoredClip, rows: range) -> dict[str, Array]:
    """The columns that do not depend on a camera, for the episode's `rows` that begin the sample."""
    features, clip = plan.features, sample.read("time", "action", "state")
    columns: dict[str, Array] = {}
    for field, whole in naming.POLICY_VECTORS.items():
        columns |= {key: clip[field][name] for name, key in features.columns(field).items()}
        if parts := [clip[field][name] for name in features.vector_parts(field)]:
            columns[whole] = np.hstack([part.reshape(len(part), -1) for part in parts]).astype(np.float32)
    frame_index = np.array(rows, np.int64)
    columns |= {
        "timestamp": (frame_index / features.fps).astype(np.float32),
        "frame_index": frame_index,
        "episode_index": np.full(len(rows), plan.index, np.int64),
        "index": plan.first_row + frame_index,
        "task_index": np.array([features.tasks[task] for task in tasks_of(clip)[: len(rows)]], np.int64),
        naming.LABELS + "source_frame": np.array(sample.frame_index, np.int64),
        naming.LABELS + "source_time": clip["time"],
    }
    return {key: values[: len(rows)] for key, values in columns.items()}


def _arrow(values: Array) -> Any:
    """(rows, ...) in the types of Hugging Face's `datasets`: one number, a list of fixed length, or nested lists."""
    column = pa.array(values.ravel())
    if values.ndim <= 2:
        return column if values.size == len(values) else pa.FixedSizeListArray.from_arrays(column, values.shape[1])
    for length in values.shape[:0:-1]:
        column = pa.ListArray.from_arrays(np.arange(0, len(column) + 1, length, dtype=np.int32), column)
    return column


def _blocks(plan: EpisodePlan, output: Output) -> Iterator[Mapping[str, Array]]:
    """The table, clip by clip. The frame that two clips share is the later one's, which knows its future."""
    cameras = plan.episode.cameras
    lengths = [
        len(sample.frame_index) - 1 for sample in min(cameras.values(), key=lambda each: len(each.frame_index)).clips
    ]
    lengths[-1] += 1
    spans = itertools.starmap(range, itertools.pairwise([0, *itertools.accumulate(lengths)]))
    labels = [_labels(plan, camera, lengths, output) for camera in sorted(cameras)]
    for rows, sample, *of_cameras in zip(spans, cameras[min(cameras)].clips, *labels, strict=False):
        yield _recorded(plan, sample, rows) | {key: values for each in of_cameras for key, values in each.items()}


def write_episode(plan: EpisodePlan, output: Output) -> None:
    """Leaves each column's type and shape in `output.facts`."""
    for camera, size in plan.features.form.cameras:
        path = naming.VIDEO_PATH.format(video_key=plan.features.videos[camera], **plan.place)
        _write_video(path, plan.episode.cameras[camera], size, plan, output)
    if cut := sum(len(each.frame_index) - plan.length for each in plan.episode.cameras.values()):
        output.left_out["frames: another camera ends sooner"] += cut
    with output.open(naming.DATA_PATH.format(**plan.place)) as file, contextlib.ExitStack() as stack:
        writer = None
        for block in _blocks(plan, output):
            table = pa.table({key: _arrow(values) for key, values in block.items()})
            writer = writer or stack.enter_context(pq.ParquetWriter(file, table.schema, compression="zstd"))
            writer.write_table(table)
    if plan.index == 0:
        output.facts = {key: [values.dtype.name, values.shape[1:] or [1]] for key, values in block.items()}
