"""Ways to run the product, and small inputs, that many tests share."""

import functools
import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from beam_pipeline.cli import main
from motionshards.rendering.tabletop import painted_texture
from motionshards.rendering.video_file import write_video


def build(*arguments):
    """Runs `motionshards build` in this process, with one worker unless told otherwise. Returns its status."""
    return main(["build", "--workers", "1", *map(str, arguments)])


def start_encoding(container):
    """Run as root, the AV1 encoder gives the thread that opens it real-time priority, which starves later tests."""
    with ThreadPoolExecutor(1) as thread:
        thread.submit(container.start_encoding).result()


def failures(output):
    return [json.loads(line) for line in (Path(output) / "failures.jsonl").read_text().splitlines()]


def public_hashes(output):
    """The hash of each file that readers use."""
    output = Path(output)
    files = [*output.glob("data/**/*"), *output.glob("manifests/**/*"), *output.glob("*.json*")]
    return {
        str(file.relative_to(output)): hashlib.sha256(file.read_bytes()).hexdigest() for file in files if file.is_file()
    }


@functools.cache
def _texture(seed):
    return painted_texture(seed, 512, (140, 120, 110))


def panning_frames(count, size=(64, 48), seed=0):
    """Frames whose content moves one pixel to the left each time."""
    return [np.roll(_texture(seed)[: size[1]], -t, axis=1)[:, : size[0]].copy() for t in range(count)]


def panning_video(path, count=12, size=(64, 48), seed=0, fps=30):
    write_video(path, panning_frames(count, size, seed), fps)
    return path
