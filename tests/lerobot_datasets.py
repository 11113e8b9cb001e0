"""Small LeRobot datasets in which every frame shows its own number."""

import json

import av
import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tests.support import start_encoding

FPS = 30
CAMERAS = ("observation.images.top", "observation.images.wrist")
TASKS = ("pick up the cube", "put it in the bin")
_BITS = 1 << np.arange(16)


def numbered(number):
    """A 64x64 image: sixteen squares, white where the number has a bit set."""
    return np.kron((number & _BITS > 0).reshape(4, 4, 1), np.full((16, 16, 3), 255)).astype(np.uint8)


def numbers_in(frames):
    return [int((frame[8::16, 8::16, 1].ravel() > 128) @ _BITS) for frame in frames]


def write_numbers(path, numbers, codec="libx264", lost=()):
    """Frames at the `lost` positions are left out, and the others keep their times."""
    path.parent.mkdir(parents=True, exist_ok=True)
    options = {"libx264": {"g": "25", "bf": "2"}, "libsvtav1": {"g": "2", "preset": "12", "svtav1-params": "lp=1"}}
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, FPS, options=options[codec], width=64, height=64, pix_fmt="yuv420p")
        start_encoding(container)
        for position, number in enumerate(numbers):
            frame = av.VideoFrame.from_ndarray(numbered(number), "rgb24")
            frame.pts = position
            if position not in lost:
                container.mux(stream.encode(frame))
        container.mux(stream.encode())


def write_table(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    table = pa.Table.from_pylist(records)
    narrow = {"timestamp": pa.float32(), "action": pa.list_(pa.float32(), 2)}
    pq.write_table(table.cast(pa.schema((each.name, narrow.get(each.name, each.type)) for each in table.schema)), path)


def _rows(episode, first, length, images):
    return [
        {
            "action": [first + frame, -1.0],
            "observation.state": [0.5, episode, frame],
            "next.done": frame == length - 1,
            "note": "text",
            "timestamp": frame / FPS,
            "frame_index": frame,
            "episode_index": episode,
            "index": first + frame,
            "task_index": episode % 2,
            **{name: {"bytes": cv2.imencode(".png", numbered(first + frame))[1].tobytes()} for name in images},
        }
        for frame in range(length)
    ]


def lerobot_dataset(root, version="v3.0", lengths=(5, 7, 6), cameras=CAMERAS, codec="libx264", images=False):
    """Camera c shows 10,000 c plus the row's `index`. In v3, the second camera's video is in two files."""
    starts, v3 = np.cumsum([0, *lengths]).tolist(), version == "v3.0"
    rows = [_rows(n, starts[n], length, cameras if images else ()) for n, length in enumerate(lengths)]
    episodes = [{"episode_index": n, "length": length} for n, length in enumerate(lengths)]
    chunk, file = "chunk-{chunk_index:03d}", "file-{file_index:03d}"
    if not v3:
        chunk, file = "chunk-{episode_chunk:03d}", "episode_{episode_index:06d}"
    info = {
        "codebase_version": version,
        "robot_type": "so100",
        "total_episodes": len(lengths),
        "chunks_size": 2,
        "fps": FPS,
        "splits": {"train": "0:2", "val": f"2:{len(lengths)}"},
        "data_path": f"data/{chunk}/{file}.parquet",
        "video_path": f"videos/{{video_key}}/{chunk}/{file}.mp4" if v3 else f"videos/{chunk}/{{video_key}}/{file}.mp4",
        "features": {"action": {"dtype": "float32"}}
        | {name: {"dtype": "image" if images else "video"} for name in cameras},
    }
    (root / "meta").mkdir(parents=True)
    (root / "meta/info.json").write_text(json.dumps(info))
    for slot, name in enumerate(() if images else cameras):
        for index, group in enumerate(np.array_split(range(len(lengths)), slot + 1 if v3 else len(lengths))):
            first, time_s = 10_000 * slot + starts[group[0]], 0.0
            for n in group if v3 else ():
                where = {"chunk_index": 0, "file_index": index, "from_timestamp": time_s}
                where["to_timestamp"] = time_s = time_s + lengths[n] / FPS
                episodes[n] |= {f"videos/{name}/{key}": value for key, value in where.items()}
            path = info["video_path"].format(
                video_key=name, chunk_index=0, file_index=index, episode_chunk=index // 2, episode_index=index
            )
            write_numbers(root / path, range(first, first + sum(lengths[n] for n in group)), codec)
    if v3:
        write_table(root / "data/chunk-000/file-001.parquet", [row for own in rows for row in own])
        episodes = [each | {"data/chunk_index": 0, "data/file_index": 1} for each in episodes]
        write_table(root / "meta/episodes/chunk-000/file-000.parquet", episodes)
        write_table(
            root / "meta/tasks.parquet", [{"task_index": n, "__index_level_0__": t} for n, t in enumerate(TASKS)]
        )
        return root
    for n, own in enumerate(rows):
        write_table(root / info["data_path"].format(episode_chunk=n // 2, episode_index=n), own)
    tasks = [{"task_index": n, "task": task} for n, task in enumerate(TASKS)]
    for name, records in (("episodes", episodes), ("tasks", tasks)):
        (root / f"meta/{name}.jsonl").write_text("".join(json.dumps(each) + "\n" for each in records))
    return root
