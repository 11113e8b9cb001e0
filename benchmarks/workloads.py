"""The inputs on which whole commands are timed."""

import json
import shutil
from pathlib import Path

import av
import numpy as np

from benchmarks.scenes import read_rgb, shared_data
from motionshards.rendering.droid_episode import write_droid_episode


def egodex(folder: Path, copies: int) -> Path:
    """The real episodes, `copies` times over."""
    for copy in range(copies):
        for task in (shared_data() / "egodex").iterdir():
            shutil.copytree(task, folder / f"{task.name}_{copy}", copy_function=shutil.copyfile)
            (folder / f"{task.name}_{copy}").chmod(0o755)
    return folder


def looped_video(path: Path, loops: int) -> Path:
    """A real 1080p EgoDex video, played `loops` times without encoding it again."""
    path.parent.mkdir(parents=True, exist_ok=True)
    source = str(min(shared_data().glob("egodex/*/*.mp4")))
    with av.open(str(path), "w") as output:
        with av.open(source) as first:
            stream, length = output.add_stream_from_template(first.streams.video[0]), first.streams.video[0].duration
        for loop in range(loops):
            with av.open(source) as container:
                for packet in filter(lambda packet: packet.size, container.demux(video=0)):
                    packet.stream, packet.pts, packet.dts = (
                        stream,
                        packet.pts + loop * length,
                        packet.dts + loop * length,
                    )
                    output.mux(packet)
    return path


def tiny_videos(folder: Path) -> Path:
    """Two videos that take next to no time to label, so that a build of them is all start-up."""
    folder.mkdir()
    picture = read_rgb(min(shared_data().glob("middlebury_*/*/*0.png")))
    for number in range(2):
        with av.open(str(folder / f"{number}.mp4"), "w") as output:
            stream = output.add_stream("libx264", 30, width=64, height=64)
            for left in range(12):
                frame = np.ascontiguousarray(picture[64 * number :, left:][:64, :64])
                output.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
            output.mux(stream.encode())
    return folder


def droid(folder: Path, frames: int, copies: int) -> tuple[Path, Path]:
    """A rendered episode of three 2560×720 stereo videos, `copies` times over, and its calibration folder."""
    table, *cards = map(read_rgb, sorted(shared_data().glob("middlebury_*/*/*0.png"))[:3])
    table = np.pad(table, [((3000 - side) // 2,) * 2 for side in table.shape[:2]] + [(0, 0)], "symmetric")
    episode = write_droid_episode(folder, frames, (1280, 720), [table, *cards], crf=23)
    uuids = [f"{episode.uuid[:-3]}{second:02d}s" for second in range(copies)]
    for uuid in uuids[1:]:
        copy = shutil.copytree(episode.folder, episode.folder.with_name(uuid))
        [metadata] = copy.glob("metadata_*.json")
        (copy / f"metadata_{uuid}.json").write_text(metadata.read_text().replace(episode.uuid, uuid))
        metadata.unlink()
    for path in episode.calibration.glob("*.json"):
        path.write_text(json.dumps(dict.fromkeys(uuids, json.loads(path.read_text())[episode.uuid])))
    return episode.raw, episode.calibration
