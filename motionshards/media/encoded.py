"""Images that arrive as bytes inside another file, such as a record or a message."""

import io
import struct

import cv2
import numpy as np
from PIL import Image

from motionshards.errors import EpisodeError
from motionshards.media.frame_size import check_frame_size
from motionshards.schema.arrays import Array, Size

JPEG, PNG = b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n"
_FRAME_HEADERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


def _header(data: bytes | memoryview) -> tuple[Size, bool]:
    """The stated size, and whether it is a colour JPEG.

    Pillow knows every format's header, but takes a quarter as long to read one as a small JPEG takes to decode.
    """
    if data[:8] == PNG:
        return struct.unpack_from(">II", data, 16), False
    at = 2
    while data[:3] == JPEG and data[at] == 0xFF and data[at + 1] != 0xFF:
        if data[at + 1] in _FRAME_HEADERS:
            height, width, channels = struct.unpack_from(">HHB", data, at + 5)
            return (width, height), channels == 3
        at += 2 + struct.unpack_from(">H", data, at + 2)[0]
    with Image.open(io.BytesIO(data), formats=("JPEG", "TIFF", "BMP", "WEBP")) as image:
        return image.size, False


def decode_pixels(data: bytes | memoryview, where: str) -> Array:
    """The pixels in their stored type and orientation: (H,W), or (H,W,C) as RGB or RGBA."""
    try:
        size, is_colour_jpeg = _header(data)
        check_frame_size(where, size)
        flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION if is_colour_jpeg else cv2.IMREAD_UNCHANGED
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except (IndexError, OSError, ValueError, struct.error, cv2.error, Image.DecompressionBombError):
        pixels = None
    if pixels is None:
        raise EpisodeError(f"{where} is not an image, or is cut short or damaged")
    if pixels.ndim == 2 or is_colour_jpeg:
        return pixels
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB if pixels.shape[2] == 3 else cv2.COLOR_BGRA2RGBA)
