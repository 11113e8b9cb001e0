"""Writes frames as a video file."""

import itertools
import os
from collections.abc import Iterable

import av

from motionshards.schema.arrays import Array


def write_video(path: str | os.PathLike[str], frames: Iterable[Array], fps: int = 30, crf: int = 18) -> None:
    """H.264 from (H,W,3) uint8 RGB frames with even sides, in the container that the extension names."""
    os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
    frames = iter(frames)
    first = next(frames)
    with av.open(os.path.abspath(path), "w") as container:
        stream = container.add_stream("libx264", fps, options={"crf": str(crf), "preset": "veryfast", "threads": "1"})
        stream.height, stream.width = first.shape[:2]
        stream.pix_fmt = "yuv420p"
        for frame in itertools.chain([first], frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
