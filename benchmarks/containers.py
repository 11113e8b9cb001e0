"""The cost of reading RLDS and ROS, against the codecs alone on the same pictures. Times are CPU time.

The source's time runs from finding the episode to its last frame, at the recording's own size. The codecs' time is
OpenCV's for each encoded picture, already in memory. For raw images in a compressed bag it is one pass of rosbags.
"""

import collections
import contextlib
import itertools
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from rosbags.rosbag1 import Reader

from benchmarks.table import Row
from motionshards.building.reading import reading_of
from motionshards.processes.isolation import ChildProcess
from motionshards.rendering.tabletop import painted_texture
from motionshards.schema.arrays import Array, Size
from motionshards.schema.episode import Frame, FrameRequest
from motionshards.settings import Settings
from motionshards.sources import get_source
from tests import rlds_datasets as rlds
from tests import ros_bags as ros
from tests.source_reading import find

FRAMES, REPEATS, TARGET = 240, 3, 1.3
VGA = (640, 480)
_DISTINCT, _TURNS = 4, 20


def _pictures(size: Size) -> tuple[list[Array], list[Array]]:
    """Colour and 16-bit depth with a sensor's noise, without which either codec would have too little to do."""
    rng, texture = np.random.default_rng(0), painted_texture(0, 1024, (140, 120, 110))
    crops = [texture[: size[1], 9 * n : 9 * n + size[0]] for n in range(_DISTINCT)]
    colour = [np.clip(crop + rng.normal(0, 2, crop.shape), 0, 255).astype(np.uint8) for crop in crops]
    slope = np.linspace(700, 2000, size[1])[:, None]
    depth = [(slope + rng.normal(0, 2, size[::-1])).astype(np.uint16) for _ in crops]
    return colour * (FRAMES // _DISTINCT), depth * (FRAMES // _DISTINCT)


def _encoded(suffix: str, pictures: Sequence[Array]) -> list[bytes]:
    return [cv2.imencode(suffix, each)[1].tobytes() for each in pictures[:_DISTINCT]] * (FRAMES // _DISTINCT)


def _decoder(files: Sequence[bytes]) -> Callable[[], Iterator[Any]]:
    return lambda: (cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED) for data in files)


def _frames(source: str, folder: Path) -> Iterator[Frame]:
    [ref] = find(source, folder)
    for camera in get_source(source).open(ref, reading_of(Settings(rlds_depth_scale=0.001))).cameras:
        yield from camera.read(FrameRequest(np.arange(FRAMES), camera.size, camera.size, depth=bool(camera.own_depth)))


def _seconds(works: Sequence[Iterator[Any]], lengths: Sequence[int]) -> list[float]:
    """The CPU time of each. They take turns, so that a change in the machine's speed falls on both."""
    spent = [0.0] * len(works)
    for _ in range(_TURNS):
        for index, work in enumerate(works):
            started = time.process_time()
            collections.deque(itertools.islice(work, -(-lengths[index] // _TURNS)), maxlen=0)
            spent[index] += time.process_time() - started
    return spent


def _row(measure: str, source: str, folder: Path, codec: Callable[[], Iterator[Any]]) -> Row:
    lengths = [sum(1 for _ in work) for work in (_frames(source, folder), codec())]
    runs = [_seconds((_frames(source, folder), codec()), lengths) for _ in range(REPEATS)]
    ours_s, codec_s = sorted(runs, key=lambda run: run[0] / run[1])[REPEATS // 2]
    return Row(
        f"Decoding {measure}, against its codecs alone",
        baseline=f"{1000 * codec_s / FRAMES:.2f} ms a frame",
        fast=f"{1000 * ours_s / FRAMES:.2f} ms; {ours_s / codec_s:.2f}×",
        target=f"at most {TARGET}×",
        met=bool(ours_s <= TARGET * codec_s),
    )


def _rlds_row(measure: str, folder: Path, cameras: dict[str, list[bytes]]) -> Row:
    episode = {
        f"steps/observation/{name}": rlds.Stored({"image": {"dtype": "uint8"}}, {"": files})
        for name, files in cameras.items()
    }
    episode |= {f"steps/action/{n}": rlds.tensor(np.ones((FRAMES, 7), np.float32)) for n in range(12)}
    episode["steps/language_instruction"] = rlds.text(["put the marker in the cup"] * FRAMES)
    files = [*itertools.chain(*zip(*cameras.values(), strict=True))]
    return _row(f"RLDS, {measure}", "rlds", rlds.write_rlds(folder, train=[[episode]]), _decoder(files))


def _robot(times: Array) -> list[tuple]:
    """What a robot records beside its images: CameraInfo with each frame, and a transform and joints at 90 Hz."""
    matrix = np.array([[600.0, 0, 320], [0, 600, 240], [0, 0, 1]])
    messages = [(t, "/camera/color/camera_info", ros.camera_info("optical", matrix, VGA)) for t in times]
    for t in np.arange(3 * len(times)) / 90:
        pose = np.eye(4) + t * np.eye(4, k=3)
        messages.append((t, "/tf", ros.transform(t, "world", "optical", pose)))
        messages.append((t, "/joint_states", ros.joint_state(t, **{f"joint_{n}": t for n in range(7)})))
    return messages


def _rows() -> Iterator[list[Row]]:
    (colour, depth), times = _pictures(VGA), np.arange(FRAMES) / 30
    jpegs, pngs = _encoded(".jpg", colour), _encoded(".png", depth)
    small = _encoded(".jpg", _pictures((320, 180))[0])
    rgb_topic, depth_topic = "/camera/color/image_raw", "/camera/aligned_depth_to_color/image_raw"
    compressed, raw = _robot(times), _robot(times)
    for t, jpeg, png, rgb, depth_mm in zip(times, jpegs, pngs, colour, depth, strict=True):
        compressed.append((t, f"{rgb_topic}/compressed", ros.compressed(t, "optical", jpeg, "jpeg")))
        packed = ros.compressed(t, "optical", bytes(12) + png, "16UC1; compressedDepth")
        compressed.append((t, f"{depth_topic}/compressedDepth", packed))
        raw.append((t, rgb_topic, ros.image(t, "optical", rgb, "rgb8")))
        raw.append((t, depth_topic, ros.image(t, "optical", depth_mm, "16UC1")))
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        rows = [
            _rlds_row("three 320×180 JPEG cameras", root / "droid", {f"image_{n}": small for n in range(3)}),
            _rlds_row("640×480 JPEG with PNG depth", root / "rgbd", {"image": jpegs, "depth": pngs}),
        ]
        for format, label in (("bag", "a ROS 1 bag"), ("db3", "a ROS 2 SQLite bag"), ("mcap", "a ROS 2 MCAP bag")):
            path = ros.write_bag(root / format / "run", compressed, format)
            folder = path if path.is_dir() else path.parent
            rows.append(
                _row(
                    f"{label}, 640×480 JPEG with PNG depth",
                    "ros",
                    folder,
                    _decoder([*itertools.chain(*zip(jpegs, pngs, strict=True))]),
                )
            )
        bag = ros.write_bag(root / "raw" / "run", raw, "lz4")

        def one_pass() -> Iterator[Any]:
            with Reader(bag) as reader:
                yield from reader.messages()

        yield [*rows, _row("an LZ4 ROS 1 bag, raw 640×480 colour and depth", "ros", bag.parent, one_pass)]


def measure() -> list[Row]:
    """Both sides run in a decoder process, with its single thread and its allocator."""
    with contextlib.closing(ChildProcess()) as child:
        [rows] = child.stream(_rows, timeout_s=3600)
    return rows
