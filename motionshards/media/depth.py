"""Depth images in the containers and units that recorders use, as metres with NaN where nothing was measured."""

import io
from collections.abc import Sequence

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.media.arrays import ArrayFile, open_npy, open_npz
from motionshards.media.frame_size import check_not_too_large
from motionshards.media.images import IMAGE_SUFFIXES, decode_values, image_bytes
from motionshards.media.orientation import Orientation
from motionshards.schema.arrays import Array
from motionshards.storage import uris

ARRAY_SUFFIXES = (".npy", ".npz")
DEPTH_SUFFIXES = (*IMAGE_SUFFIXES, *ARRAY_SUFFIXES, ".exr", ".pfm")
FARTHEST_M = 10_000
"""Renderers mark the sky with a huge number, such as 65504 or 1e10."""


def to_metres(raw: Array, scale_m: float, where: str, unknown: Sequence[float] = ()) -> Array:
    """(H,W) float32. `unknown` lists more values that mark a hole."""
    if raw.dtype == np.uint16 and raw.ndim == 2 and not unknown and scale_m * 2**16 <= FARTHEST_M:
        depth_m = np.multiply(raw, np.float32(scale_m), dtype=np.float32)  # A sensor's usual form, quickly.
        np.copyto(depth_m, np.nan, where=raw + np.uint16(1) < 2)
        return depth_m
    if raw.ndim == 3 and raw.dtype.itemsize > 1 and raw.shape[2] in (1, 3, 4):
        is_grey = all(np.array_equal(raw[..., 0], plane, equal_nan=True) for plane in np.moveaxis(raw, 2, 0)[1:3])
        raw = raw[..., 0] if is_grey else raw
    if raw.ndim != 2:
        raise EpisodeError(f"{where} is {raw.dtype} of shape {raw.shape}; depth needs one channel of 16 bits or more")
    is_float = raw.dtype.kind == "f"
    with np.errstate(over="ignore", invalid="ignore"):
        values = raw.astype(np.float32)
        depth_m = values * np.float32(scale_m)
    # The largest 16-bit value keeps its meaning when it is converted to a wider type, or to metres.
    marks = [65535, *unknown, *((np.finfo(raw.dtype).max, 65.535) if is_float else (np.iinfo(raw.dtype).max,))]
    known = (depth_m > 0) & (depth_m < FARTHEST_M)
    for mark in map(float, marks):
        if mark < 1e38:
            known &= np.abs(values - np.float32(mark)) > abs(mark) * 2e-7
    depth_m[~known] = np.nan
    return depth_m


def open_depth_array(uri: str) -> ArrayFile:
    """One depth image or a stack of them, if each is within the limit on a frame's size."""
    file = open_npz(uri, ("depth", "depths")) if uris.suffix(uri) == ".npz" else open_npy(uri)
    sides = image_sides(file)
    if len(sides) not in (2, 3):
        raise EpisodeError(f"{uri} has shape {file.shape}; depth is (H,W), or (T,H,W) for a whole episode")
    check_not_too_large(uri, (sides[-1], sides[-2]))
    return file


def image_sides(file: ArrayFile) -> list[int]:
    """(H,W) or (T,H,W): the shape without its channels and without axes of length 1."""
    sides = [side for side in file.shape if side != 1]
    return sides[:-1] if len(sides) > 2 and sides[-1] <= 4 else sides


def _exr(uri: str) -> Array:
    import OpenEXR

    data = image_bytes(uri)
    try:
        header = OpenEXR.File(io.BytesIO(data), header_only=True).header()
        low, high = (corner.astype(int) for corner in header["dataWindow"])
        check_not_too_large(uri, tuple(high - low + 1))
        if not np.array_equal(header["dataWindow"], header["displayWindow"]):
            raise EpisodeError(f"{uri} holds only a part of its picture: its data and display windows differ")
        channels = OpenEXR.File(io.BytesIO(data), separate_channels=True).channels()
    except (RuntimeError, ValueError) as error:
        raise EpisodeError(f"{uri} cannot be read as OpenEXR; it is cut short, damaged or something else") from error
    named = [name for name in channels if "depth" in name.lower()] or [name for name in channels if name == "Z"]
    # A depth image saved as colour has it in each of R, G and B, or in one of them with the others empty.
    planes = [channels[name].pixels for name in named or channels if name.rpartition(".")[2] != "A"]
    planes = [plane for plane in planes if plane.any()] or planes
    if not planes or not all(np.array_equal(planes[0], plane, equal_nan=True) for plane in planes[1:]):
        raise EpisodeError(f"{uri} has the channels {', '.join(channels):.200}; it is unclear which one is the depth")
    return planes[0]


def load_raw_depth(uri: str) -> tuple[Array, Orientation]:
    """One file's own numbers, and how its orientation tag turned them."""
    if uris.suffix(uri) in ARRAY_SUFFIXES:
        file = open_depth_array(uri)
        if len(image_sides(file)) != 2:
            raise EpisodeError(f"{uri} has shape {file.shape}, but each of several depth files must hold one image")
        return np.squeeze(file.whole()), Orientation()
    return (_exr(uri), Orientation()) if uris.suffix(uri) == ".exr" else decode_values(image_bytes(uri), uri)
