"""Images that arrive as bytes inside another file, such as a record or a message."""

import io
import struct

import cv2
import numpy as np
from PIL import Image

from motionshards.media.depth import FARTHEST_M, to_metres
from motionshards.media.frame_size import check_frame_size
from motionshards.media.images import resize_image
from motionshards.schema.arrays import Array, Size
from motionshards.schema.episode import Frame, FrameRequest
from motionshards.schema.errors import EpisodeError

JPEG, PNG = b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n"
_FRAME_HEADERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_TO_RGB = {1: cv2.COLOR_GRAY2RGB, 3: cv2.COLOR_BGR2RGB, 4: cv2.COLOR_BGRA2RGB}


def _stated_size(data: bytes | memoryview) -> Size:
    """Pillow knows every format's header, but takes a quarter as long to read it as a small JPEG takes to decode."""
    if data[:8] == PNG:
        return struct.unpack_from(">II", data, 16)
    at = 2
    while data[:3] == JPEG and data[at] == 0xFF and data[at + 1] != 0xFF:
        if data[at + 1] in _FRAME_HEADERS:
            height, width = struct.unpack_from(">HH", data, at + 5)
            return width, height
        at += 2 + struct.unpack_from(">H", data, at + 2)[0]
    with Image.open(io.BytesIO(data), formats=("JPEG", "TIFF", "BMP", "WEBP")) as image:
        return image.size


def decode_pixels(data: bytes | memoryview, where: str) -> Array:
    """The pixels in their stored type and orientation: (H,W), or (H,W,C) in OpenCV's order, BGR or BGRA."""
    try:
        check_frame_size(where, _stated_size(data))
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    except (IndexError, OSError, ValueError, struct.error, cv2.error, Image.DecompressionBombError):
        pixels = None
    if pixels is None:
        raise EpisodeError(f"{where} is not an image, or is cut short or damaged")
    return pixels


def bgr_to_rgb(pixels: Array) -> Array:
    """(H,W,3) RGB from grey, BGR or BGRA."""
    return cv2.cvtColor(pixels, _TO_RGB[pixels.shape[2] if pixels.ndim == 3 else 1])


def depth_in_metres(raw: Array, scale_m: float | None, where: str) -> Array:
    """As `to_metres`, but several times faster for a sensor's 16 bits, in which only 0 and 65535 are unknown."""
    unit_m = np.float32(scale_m or 0.001)
    if raw.dtype != np.uint16 or raw.ndim != 2 or unit_m * 2**16 > FARTHEST_M:
        return to_metres(raw, scale_m, where)
    depth_m = np.multiply(raw, unit_m, dtype=np.float32)
    np.copyto(depth_m, np.nan, where=raw + np.uint16(1) < 2)
    return depth_m


def sized_frame(rgb: Array, request: FrameRequest, depth_m: Array | None = None) -> Frame:
    """A frame at the two sizes that are asked for. `depth_m` is at the label size already."""
    own = rgb.shape[1::-1]
    sized = {size: rgb if size == own else resize_image(rgb, size) for size in {request.size, request.label_size}}
    return Frame(sized[request.size], sized[request.label_size], depth_m=depth_m)
