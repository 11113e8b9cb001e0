"""Image files as colour frames."""

import contextlib
import io
import struct
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cv2
import numpy as np
from PIL import ExifTags, Image, TiffImagePlugin

from motionshards.errors import EpisodeError
from motionshards.media.frame_size import check_frame_size
from motionshards.media.levels import bits_in_use, to_8_bits
from motionshards.media.orientation import EXIF_ORIENTATIONS, Orientation
from motionshards.schema import limits
from motionshards.schema.arrays import Array, Size
from motionshards.schema.episode import Frame, FrameRequest
from motionshards.storage.text import read_limited

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".pnm")
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "PPM")
_SAMPLED_FRAMES = 8


def image_bytes(uri: str) -> bytes:
    return read_limited(uri, limits.MAX_TABLE_BYTES)


@contextlib.contextmanager
def opened_image(uri: str, data: bytes | None = None) -> Iterator[Image.Image]:
    """The file at `uri`, or the `data` that `uri` names in errors, with its size checked."""
    data = image_bytes(uri) if data is None else data
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(io.BytesIO(data), formats=_FORMATS) as image,
        ):
            check_frame_size(uri, image.size)
            if image.format == "PNG":  # Decoding does not check the checksums, and checking spoils the image for it.
                Image.open(io.BytesIO(data), formats=("PNG",)).verify()
            yield image
    except Image.DecompressionBombError as error:
        raise EpisodeError(f"{uri} is past the limit of {limits.MAX_FRAME_PIXELS:,} pixels a frame") from error
    except Image.UnidentifiedImageError as error:
        raise EpisodeError(f"{uri} is {'not an image' if data else 'empty'}") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise EpisodeError(f"{uri} is cut short or damaged: {error}") from error


def upright(image: Image.Image, pixels: Callable[[Image.Image], Array]) -> tuple[Array, Orientation]:
    """Pillow and OpenCV turn a TIFF as they load it, and Pillow then deletes the tag."""
    orientation = EXIF_ORIENTATIONS.get(image.getexif().get(ExifTags.Base.Orientation, 1), Orientation())
    loaded = pixels(image)
    return loaded if image.format == "TIFF" else orientation.image(loaded), orientation


def _pillow_would_rescale(image: Image.Image, data: bytes) -> bool:
    """Pillow cuts 16-bit colour to its high byte, and stretches a PGM's values to fill 16 bits."""
    if image.format == "PNG":
        return data[24] == 16 and not image.mode.startswith("I")
    return image.format == "PPM" and image.mode != "F"


def _exact_values(data: bytes, where: str) -> Array:
    exact = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if exact is None:
        raise EpisodeError(f"{where} is cut short or damaged, or its pixels are of a type that cannot be decoded")
    return exact if exact.ndim == 2 else np.ascontiguousarray(exact[..., 2::-1])


def _tiff_tags(data: bytes) -> dict[int, Any]:
    """Nothing for another kind of file, or for a damaged one, which opening it as an image then reports."""
    with contextlib.suppress(OSError, SyntaxError, ValueError, struct.error), warnings.catch_warnings(action="ignore"):
        is_big_tiff = data[2:3] == b"+"
        tags, file = TiffImagePlugin.ImageFileDirectory_v2(data[: 16 if is_big_tiff else 8]), io.BytesIO(data)
        file.seek(min(tags.next, len(data)))
        tags.load(file)
        if all(isinstance(tags.get(side), int) for side in (ExifTags.Base.ImageWidth, ExifTags.Base.ImageLength)):
            return dict(tags)
    return {}


def decode_values(data: bytes, where: str) -> tuple[Array, Orientation]:
    """The file's own numbers, upright, as (H,W) or as (H,W,3) RGB, and how they were turned."""

    def values(image: Image.Image) -> Array:
        if not _pillow_would_rescale(image, data):
            is_plain = image.mode.startswith("I") or image.mode in ("F", "L", "RGB")
            return np.asarray(image if is_plain else image.convert("RGB"))
        image.load()  # Pillow says more plainly than OpenCV what is wrong with a damaged file.
        return _exact_values(data, where)

    tags = _tiff_tags(data)
    if np.isin(tags.get(ExifTags.Base.BitsPerSample, 8), (16, 32, 64)).any():  # Pillow lacks or garbles some of these.
        check_frame_size(where, (tags[ExifTags.Base.ImageWidth], tags[ExifTags.Base.ImageLength]))
        return _exact_values(data, where), EXIF_ORIENTATIONS.get(tags.get(ExifTags.Base.Orientation, 1), Orientation())
    with opened_image(where, data) as image:
        return upright(image, values)


def as_rgb(values: Array, where: str, bits: int | None = None, *, assumed: bool = False) -> Array:
    """(H,W,3) uint8 from grey, RGB or RGBA. Without `bits`, wide numbers fill 16 bits, and floats run from 0 to 1."""
    if values.shape[2:] == (4,):
        values = cv2.cvtColor(values, cv2.COLOR_RGBA2RGB)
    if values.dtype != np.uint8:
        values = to_8_bits(values, bits or (1 if values.dtype.kind == "f" else 16), where, assumed=assumed)
    return values if values.shape[2:] == (3,) else cv2.cvtColor(values, cv2.COLOR_GRAY2RGB)


def resize_image(rgb: Array, size: Size) -> Array:
    if rgb.shape[1::-1] == size:
        return rgb
    shrinks = size[0] <= rgb.shape[1] and size[1] <= rgb.shape[0]
    return cv2.resize(rgb, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def sized_frame(rgb: Array, request: FrameRequest, expected: Size, where: str) -> Frame:
    """A picture, which must be of the `expected` size, at the two sizes that are asked for."""
    if rgb.shape[1::-1] != expected:
        raise EpisodeError(f"{where} is {rgb.shape[1]}x{rgb.shape[0]}, expected {expected[0]}x{expected[1]}")
    sized = {size: resize_image(rgb, size) for size in {request.size, request.label_size}}
    return Frame(sized[request.size], sized[request.label_size])


class ImageSequence:
    """Encoded images as a video's frames. `fetch` gives a frame's bytes, and what to call it in errors."""

    seekable = True

    def __init__(self, count: int, fetch: Callable[[int], tuple[bytes, str]], bits: int | None = None) -> None:
        self._count, self._fetch, self._bits = count, fetch, bits
        first, self.orientation = decode_values(*fetch(0))
        self.size: Size = first.shape[1], first.shape[0]
        self.square_size = self.size
        self.meta: dict[str, int] = {}
        if bits is None and first.dtype != np.uint8:
            sampled = np.unique(np.linspace(0, count - 1, _SAMPLED_FRAMES).astype(int)).tolist()
            self._bits = self.meta["bits_assumed"] = bits_in_use(decode_values(*fetch(each))[0] for each in sampled)

    @classmethod
    def of_files(cls, files: Sequence[str], bits: int | None = None) -> "ImageSequence":
        return cls(len(files), lambda index: (image_bytes(files[index]), files[index]), bits)

    def __len__(self) -> int:
        return self._count

    def read(self, request: FrameRequest) -> Iterator[Frame]:
        for index in request.indices.tolist():
            try:
                data, where = self._fetch(index)
                rgb = as_rgb(decode_values(data, where)[0], where, self._bits, assumed=bool(self.meta))
                frame = sized_frame(rgb, request, self.size, where)
            except EpisodeError as error:
                raise EpisodeError(f"{error}; found {index} good frames, expected {len(self)}") from error
            yield frame
