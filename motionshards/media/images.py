"""Image files: colour frames and depth maps."""

import contextlib
import io
import warnings
from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np
from PIL import ExifTags, Image

from motionshards.media.frame_size import check_frame_size
from motionshards.media.orientation import EXIF_ORIENTATIONS, Orientation
from motionshards.schema import limits
from motionshards.schema.arrays import Array, Size
from motionshards.schema.errors import EpisodeError
from motionshards.storage import uris
from motionshards.storage.text import read_limited

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "PPM")


@contextlib.contextmanager
def _opened(uri: str) -> Iterator[Image.Image]:
    data = read_limited(uri, limits.MAX_TABLE_BYTES)
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(io.BytesIO(data), formats=_FORMATS) as image,
        ):
            check_frame_size(uri, image.size)
            yield image
    except Image.DecompressionBombError as error:
        raise EpisodeError(f"{uri} is past the limit of {limits.MAX_FRAME_PIXELS:,} pixels a frame") from error
    except Image.UnidentifiedImageError as error:
        raise EpisodeError(f"{uri} is {'not an image' if data else 'empty'}") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise EpisodeError(f"{uri} is cut short or damaged: {error}") from error


def _upright(image: Image.Image, pixels: Callable[[Image.Image], Array]) -> tuple[Array, Orientation]:
    """Pillow itself turns a TIFF as it loads, and then deletes the tag."""
    orientation = EXIF_ORIENTATIONS.get(image.getexif().get(ExifTags.Base.Orientation, 1), Orientation())
    loaded = pixels(image)
    return loaded if image.format == "TIFF" else orientation.image(loaded), orientation


def _rgb(image: Image.Image) -> Array:
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it.
        return cv2.cvtColor((np.asarray(image) >> 8).astype(np.uint8), cv2.COLOR_GRAY2RGB)
    return np.asarray(image.convert("RGB"))


def load_image(uri: str) -> tuple[Array, Orientation]:
    """Upright RGB at its own size, and how it was turned."""
    with _opened(uri) as image:
        return _upright(image, _rgb)


def resize_image(rgb: Array, size: Size) -> Array:
    shrinks = size[0] <= rgb.shape[1] and size[1] <= rgb.shape[0]
    return cv2.resize(rgb, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def read_image(uri: str, sizes: Sequence[Size], expected: Size | None = None) -> list[Array]:
    """Upright RGB at each of `sizes`. The file must be of the `expected` upright size, if one is given."""
    rgb = load_image(uri)[0]
    if expected and rgb.shape[1::-1] != expected:
        raise EpisodeError(f"{uri} is {rgb.shape[1]}x{rgb.shape[0]}, expected {expected[0]}x{expected[1]}")
    resized = {size: resize_image(rgb, size) for size in set(sizes)}
    return [resized[size] for size in sizes]


def load_array(uri: str) -> Array:
    """A numeric `.npy` file."""
    data = read_limited(uri, limits.MAX_TABLE_BYTES)
    try:
        array = np.lib.format.read_array(io.BytesIO(data))
    except (ValueError, MemoryError) as error:
        raise EpisodeError(f"{uri} cannot be read as a numeric .npy file: {error}") from error
    if array.dtype.kind not in "iuf":
        raise EpisodeError(f"{uri} holds {array.dtype}, not numbers")
    return array


def load_depth(uri: str, scale_m: float | None) -> tuple[Array, Orientation]:
    """(H,W) float32 metres, NaN where unknown, and how the file's own orientation tag turned them.

    Without a scale, whole numbers are millimetres and floats are metres.
    """
    if uris.suffix(uri) == ".npy":
        raw, orientation = np.squeeze(load_array(uri)), Orientation()
    else:
        with _opened(uri) as image:
            raw, orientation = _upright(image, np.asarray)
    if raw.ndim != 2 or (raw.dtype.itemsize == 1 and scale_m is None):
        raise EpisodeError(f"{uri} is {raw.dtype} of shape {raw.shape}; depth needs one channel of 16 bits or more")
    is_float = raw.dtype.kind == "f"
    known = (raw > 0) & (np.isfinite(raw) if is_float else raw != 2 ** min(16, 8 * raw.dtype.itemsize) - 1)
    depth_m = raw.astype(np.float32) * np.float32(scale_m or (1 if is_float else 0.001))
    return np.where(known, depth_m, np.float32("nan")), orientation


class ImageSequence:
    """Image files as a video's frames."""

    def __init__(self, files: Sequence[str]) -> None:
        self._files = files
        first, self.orientation = load_image(files[0])
        self.size: Size = first.shape[1], first.shape[0]

    def __len__(self) -> int:
        return len(self._files)

    def images(self, indices: Array, sizes: Sequence[Size]) -> Iterator[list[Array]]:
        for index in indices.tolist():
            try:
                images = read_image(self._files[index], sizes, self.size)
            except EpisodeError as error:
                raise EpisodeError(f"{error}; found {index} good frames, expected {len(self)}") from error
            yield images
