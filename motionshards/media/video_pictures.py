"""What a decoded video frame needs before it is a picture: its turn, its pixels' shape and its fields."""

import contextlib
import math
from collections.abc import Iterator
from fractions import Fraction

import av
import numpy as np
from av.video.frame import PictureType
from av.video.reformatter import Interpolation

from motionshards.media.orientation import Orientation
from motionshards.schema.arrays import Array, Size

# Without the last two, swscale's colours are about 1.5 levels too dark.
SCALING = Interpolation.AREA | Interpolation.FULL_CHR_H_INT | Interpolation.ACCURATE_RND


def rgb_of(frame: av.VideoFrame) -> Array:
    return frame.reformat(format="rgb24", interpolation=SCALING, threads=1).to_ndarray()


def orientation_of(frame: av.VideoFrame) -> Orientation:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return Orientation()
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    return Orientation(True, c < 0, b < 0) if abs(b) > abs(a) else Orientation(False, a < 0, d < 0)


def square_size(stored: Size, pixel_aspect: Fraction | None) -> Size:
    """The size with square pixels, at the same height. Rounding in a resize leaves aspects within 1% of square."""
    if not pixel_aspect or abs(pixel_aspect - 1) < 0.01:
        return stored
    return round(stored[0] * pixel_aspect), stored[1]


def is_whole_picture(frame: av.VideoFrame) -> bool:
    """Whether the frame was decoded without reference to any other."""
    return frame.pict_type == PictureType.I and not frame.is_corrupt


def first_plane(frame: av.VideoFrame) -> Array:
    """(H,W): the grey or luma values. A conversion by FFmpeg would rescale them."""
    layout = frame.format
    order, kind = ">" if layout.is_big_endian else "<", "f" if layout.name.startswith("grayf") else "u"
    dtype = np.dtype(f"{order}{kind}{math.ceil(layout.components[0].bits / 8)}")
    plane = frame.planes[0]
    rows = np.frombuffer(memoryview(plane), dtype).reshape(plane.height, -1)
    return rows[:, : plane.width].astype(dtype.newbyteorder("="))


def deinterlaced(frames: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    """One frame for each, showing the moment of its first field. Two moments in one picture would give false flow."""
    return _filtered(frames, "yadif", "mode=send_frame:deint=interlaced")


def first_field(frame: av.VideoFrame) -> av.VideoFrame:
    """As `deinterlaced`, but less sharp, for a frame whose neighbours may not have been decoded."""
    return next(_filtered(iter([frame]), "estdif", "mode=frame"))


def _filtered(frames: Iterator[av.VideoFrame], name: str, options: str) -> Iterator[av.VideoFrame]:
    graph = None
    for count, frame in enumerate(frames):
        if graph is None:
            graph = av.filter.Graph()
            graph.threads = 1
            source = graph.add_buffer(
                width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1)
            )
            graph.link_nodes(source, graph.add(name, options), graph.add("buffersink"))
            graph.configure()
        frame.pts = count
        graph.vpush(frame)
        yield from _ready(graph)
    if graph is not None:
        graph.vpush(None)
        yield from _ready(graph)


def _ready(graph: av.filter.Graph) -> Iterator[av.VideoFrame]:
    with contextlib.suppress(av.BlockingIOError, av.EOFError):
        while True:
            yield graph.vpull()
