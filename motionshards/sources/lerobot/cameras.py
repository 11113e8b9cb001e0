"""An episode's frames and depth: a stretch of a video, or pictures among its rows."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.media.images import ImageSequence, decode_values, image_bytes
from motionshards.media.video import Video
from motionshards.schema.arrays import Array
from motionshards.schema.episode import Camera
from motionshards.sources.cameras import camera_of, renumbered, with_warnings
from motionshards.sources.depth import Depth, NoDepth, RawImages
from motionshards.sources.lerobot.catalogue import Listing
from motionshards.sources.lerobot.features import TOP_CODE, Feature, Quantiser
from motionshards.sources.lerobot.parquet import cell_array
from motionshards.sources.lerobot.rows import Rows, picture_cell
from motionshards.sources.lerobot.segments import doubts_about, frames_of_rows, rates_differ
from motionshards.storage import Entry, uris
from motionshards.storage.local_copies import local_path


@functools.lru_cache(maxsize=16)
def _indexed(file: Entry, path: str, depth: bool) -> Video:
    """Opening reads the whole file, which hundreds of episodes may share. `path` is its local copy."""
    return Video(file.uri, depth=depth)


def _video(name: str, listing: Listing, timestamp_s: Array, *, depth: bool = False) -> tuple[Video, Array]:
    segment = listing.videos[name]
    video = _indexed(segment.file, local_path(segment.file.uri), depth)
    return video, frames_of_rows(video, segment, timestamp_s, listing.fps)


def _encoded(listing: Listing, name: str, row: int) -> tuple[bytes, str]:
    cell, where = picture_cell(listing, name, row)
    image = cell.as_py()
    data, path = (image.get("bytes"), image.get("path")) if isinstance(image, dict) else (image, image)
    if isinstance(data, bytes):
        return data, where
    if isinstance(path, str) and uris.stays_inside(path):
        return image_bytes(uris.join(listing.root, path)), where
    raise EpisodeError(f"{where} holds neither an image's bytes nor a path within the dataset")


def open_camera(name: str, listing: Listing, rows: Rows) -> tuple[Camera, bool]:
    """The camera without its depth, and whether its pictures are grey ones of over 8 bits."""
    recording: Video | ImageSequence
    timestamp_s, doubts, is_timed = rows.timestamp_s, [], rows.is_timed
    if name in listing.videos:
        recording, frames = _video(name, listing, timestamp_s)
        doubts = doubts_about(recording, listing.videos[name], timestamp_s, frames, listing.fps)
        is_timed &= not rates_differ(recording.time_s[frames], timestamp_s)
        is_deep_grey = recording.pixel_format.startswith(("gray1", "grayf"))
    else:
        recording = ImageSequence(len(timestamp_s), functools.partial(_encoded, listing, name))
        frames, first = np.arange(len(timestamp_s)), decode_values(*_encoded(listing, name, 0))[0]
        is_deep_grey = first.ndim == 2 and first.itemsize > 1

    has_depth = len(listing.features.pictures) > len(listing.features.cameras)
    camera = dataclasses.replace(
        camera_of(name, recording, timestamp_s - (timestamp_s[0] if is_timed else np.nan)),
        read=renumbered(recording.read, frames),
        why_no_depth="no depth feature is named after the camera" if has_depth else "the dataset has no depth",
        why_no_intrinsics="LeRobot has no standard for intrinsics; give them with --calibration",
    )
    return with_warnings(camera, *doubts), is_deep_grey


def _video_images(feature: Feature, video: Video) -> Callable[[Array], RawImages]:
    """A quantised video gives the numbers that its recorder was given, in the feature's unit."""
    is_raw = video.pixel_format.startswith(("gray16", "grayf"))
    if is_raw and feature.quantiser is None:
        return lambda frames: ((each, video.uri) for each in video.planes(frames))
    if not (is_raw or video.pixel_format[-4:] in ("12le", "12be")):
        raise NoDepth(f"is a {video.pixel_format} video, whose values cannot be turned back into metres")
    if not (feature.quantiser or feature.is_flagged_depth):
        raise NoDepth("is a 12-bit video without is_depth_map or video.depth_min, so its range is unknown")
    metres = (feature.quantiser or Quantiser()).metres_of_codes(f"{video.uri}: {feature.name} in info.json")
    values = metres / np.float32(feature.unit_m or 0.001)
    return lambda frames: ((values[np.minimum(each, TOP_CODE)], video.uri) for each in video.planes(frames))


def _cell_images(feature: Feature, listing: Listing, rows: Array) -> RawImages:
    for row in rows.tolist():
        if feature.kind == "image":
            data, where = _encoded(listing, feature.name, row)
            yield decode_values(data, where)[0], where
        else:
            cell, where = picture_cell(listing, feature.name, row)
            if (values := np.squeeze(cell_array(cell, where))).ndim < 2:
                raise EpisodeError(f"{where} is not an image")
            yield values, where


def open_depth(feature: Feature, listing: Listing, timestamp_s: Array) -> Depth:
    """Raises NoDepth for a feature whose metres cannot be known."""
    images: Callable[[Array], RawImages] = functools.partial(_cell_images, feature, listing)
    frames, seekable, float_unit_m = np.arange(len(timestamp_s)), True, None
    if feature.kind == "video":
        video, frames = _video(feature.name, listing, timestamp_s, depth=True)
        images, seekable = _video_images(feature, video), video.seekable
    # The recorder calls whatever whole numbers a sensor gives millimetres, and it never aligns them to the colour.
    if feature.unit_m == 1 or (feature.unit_m is None and feature.kind != "video"):
        float_unit_m = 1.0
    return Depth(
        feature.name,
        f"{listing.root}: {feature.name}",
        frames,
        images,
        '"depth_scale_m" in a --calibration file',
        float_unit_m=float_unit_m,
        is_registered=False,
        seekable=seekable,
    )
