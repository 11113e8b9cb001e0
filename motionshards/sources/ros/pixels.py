"""The pixels of Image and CompressedImage messages."""

import re
import struct
import zlib
from types import SimpleNamespace
from typing import Any

import av
import cv2
import numpy as np
import zstandard

from motionshards.errors import EpisodeError
from motionshards.media.encoded import JPEG, PNG, decode_pixels
from motionshards.media.frame_size import check_frame_size
from motionshards.media.video_pictures import rgb_of
from motionshards.schema import limits
from motionshards.schema.arrays import Array

_BAYER = {
    "rggb": cv2.COLOR_BayerRGGB2RGB,
    "bggr": cv2.COLOR_BayerBGGR2RGB,
    "gbrg": cv2.COLOR_BayerGBRG2RGB,
    "grbg": cv2.COLOR_BayerGRBG2RGB,
}
_FAMILIES: dict[str, tuple[int, int | None]] = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, None),
    **{f"bayer_{pattern}": (1, code) for pattern, code in _BAYER.items()},
}
_ENCODINGS: dict[str, tuple[str, int, int | None]] = {
    **{f"{name}{bits}": (f"u{bits // 8}", *rest) for name, rest in _FAMILIES.items() for bits in (8, 16)},
    "8uc1": ("u1", *_FAMILIES["mono"]),
    "8uc3": ("u1", *_FAMILIES["bgr"]),
    "8uc4": ("u1", *_FAMILIES["bgra"]),
    "16uc1": ("u2", *_FAMILIES["mono"]),
    **dict.fromkeys(("yuv422", "uyvy"), ("u1", 2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), ("u1", 2, cv2.COLOR_YUV2RGB_YUY2)),
    "nv12": ("u1", 1, cv2.COLOR_YUV2RGB_NV12),
    "nv21": ("u1", 1, cv2.COLOR_YUV2RGB_NV21),
    "32fc1": ("f4", 1, None),
    "64fc1": ("f8", 1, None),
}
"""Each encoding's type of number, its channels, and OpenCV's code for making it RGB."""
_STILL_FORMATS = re.compile(r"jpe?g|png|tiff?|bmp|webp|compresseddepth|^zstd$")
_ZSTD_HEADER = struct.Struct("<IIBII")
"""What the `zstd` transport puts first: height, width, is_bigendian, step, and the length of the encoding's name."""
_DEPTH_HEADER = struct.Struct("<iff")
"""What `compressedDepth` puts before the image: a format, and the two numbers that undo its coding of floats."""


def encoding_of(message: Any) -> str:
    return message.encoding if hasattr(message, "encoding") else message.format


def is_readable(message: Any) -> bool:
    if hasattr(message, "encoding"):
        return message.encoding.lower() in _ENCODINGS
    return bool(_STILL_FORMATS.search(message.format.lower())) or bytes(message.data[:8]).startswith((JPEG, PNG))


def _raw(message: Any, where: str) -> Array:
    encoding, width, height, step = message.encoding.lower(), message.width, message.height, message.step
    check_frame_size(where, (width, height))
    number, channels, to_rgb = _ENCODINGS[encoding]
    dtype = np.dtype((">" if message.is_bigendian else "<") + number)
    rows, row_bytes = height * 3 // 2 if encoding.startswith("nv") else height, width * channels * dtype.itemsize
    if len(message.data) == rows * row_bytes:  # Scripts often leave the step at 0, or give it in pixels.
        step = row_bytes
    if step < row_bytes or len(message.data) != rows * step:
        raise EpisodeError(
            f"{where} has {len(message.data)} bytes, which is not {width}x{height} {message.encoding} "
            f"with a step of {message.step}"
        )
    pixels = message.data.reshape(rows, step)[:, :row_bytes].view(dtype)
    pixels = np.require(pixels, number, ["C", "A"]).reshape((rows, width, channels) if channels > 1 else (rows, width))
    return pixels if to_rgb is None else cv2.cvtColor(pixels, to_rgb)


def _compressed_depth(data: memoryview, stated: str, where: str) -> Array:
    if len(data) <= _DEPTH_HEADER.size:
        raise EpisodeError(f"{where} is cut short")
    if "rvl" in stated:
        from motionshards.sources.ros.rvl import decode_rvl  # It loads numba.

        pixels = decode_rvl(data[_DEPTH_HEADER.size :], where)
    else:
        pixels = decode_pixels(data[_DEPTH_HEADER.size :], where)
    if not stated.startswith("32f"):
        return pixels
    _, scale, offset = _DEPTH_HEADER.unpack_from(data)
    with np.errstate(all="ignore"):
        return np.where(pixels > 0, np.float32(scale) / (pixels.astype(np.float32) - np.float32(offset)), np.nan)


def _unpacked(data: memoryview, where: str) -> Any:
    """The Image in a message of the `zstd` transport, which despite its name has been written with gzip."""
    try:
        height, width, is_bigendian, step, length = _ZSTD_HEADER.unpack_from(data)
        check_frame_size(where, (width, height))
        rest, most = data[_ZSTD_HEADER.size :], min(2 * height * step, limits.MAX_TABLE_BYTES) + 1
        encoding, packed = bytes(rest[:length]).decode(), rest[length:]
        if packed[:4] == zstandard.FRAME_HEADER:
            raw = zstandard.ZstdDecompressor().stream_reader(packed).read(most)
        else:
            raw = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(packed, most)
    except (struct.error, zlib.error, zstandard.ZstdError, UnicodeDecodeError) as error:
        raise EpisodeError(f"{where} is cut short or damaged: {error}") from error
    pixels = np.frombuffer(raw, np.uint8)
    return SimpleNamespace(
        height=height, width=width, is_bigendian=is_bigendian, step=step, encoding=encoding, data=pixels
    )


def _compressed(message: Any, where: str) -> Array:
    """The format reads like `rgb8; jpeg compressed bgr8`: the camera's encoding, the codec, and what it was given."""
    data, stated = memoryview(message.data), message.format.lower()
    if stated == "zstd":
        return decode(_unpacked(data, where), where)
    if "compresseddepth" in stated and data[: len(PNG)] != PNG:
        return _compressed_depth(data, stated, where)
    pixels = decode_pixels(data, where)
    if pixels.ndim == 2:
        return cv2.cvtColor(pixels, _BAYER[stated[6:10]]) if stated[6:10] in _BAYER else pixels
    # A codec takes what it is given for BGR. The TIFF codec is given the camera's own order, and names no other.
    was_given_rgb = "compressed rgb" in stated or re.fullmatch(r"rgba?\d+; tiff compressed\s*", stated)
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if was_given_rgb else pixels


def decode(message: Any, where: str) -> Array:
    """RGB or RGBA, or (H,W) for one channel, in the type of number that the message holds."""
    if isinstance(message, av.VideoFrame):
        return rgb_of(message)
    if not is_readable(message):
        raise EpisodeError(f"{where} has the encoding {encoding_of(message)!r}, which cannot be read")
    try:
        return _raw(message, where) if hasattr(message, "encoding") else _compressed(message, where)
    except cv2.error as error:
        raise EpisodeError(f"{where} does not have the size or type that {encoding_of(message)} needs") from error
