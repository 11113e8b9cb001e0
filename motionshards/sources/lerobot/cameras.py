"""An episode's frames and depth: a stretch of a video, or pictures among its rows."""

import dataclasses
import functools
from collections.abc import Callable, Iterator

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.depth import resize_depth
from motionshards.media.depth import check_unit, frames_for_unit, to_metres
from motionshards.media.images import ImageSequence, decode_values, image_bytes
from motionshards.media.video import Video
from motionshards.schema.arrays import Array
from motionshards.schema.episode import Camera, Frame, FrameRequest
from motionshards.sources.frames.calibration import stored_as
from motionshards.sources.lerobot.catalogue import Listing
from motionshards.sources.lerobot.features import TOP_CODE, Feature, Quantiser
from motionshards.sources.lerobot.parquet import cell_array
from motionshards.sources.lerobot.rows import picture_cell
from motionshards.sources.lerobot.segments import frames_of_rows, spare_frames
from motionshards.storage import Entry, uris
from motionshards.storage.local_copies import local_path

DepthReader = Callable[[Array], Iterator[Array]]
"""From some rows' numbers to their depth in metres."""


class _Unusable(Exception):
    """A depth feature whose metres cannot be known. The episode is built without it."""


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


def open_camera(name: str, listing: Listing, timestamp_s: Array) -> tuple[Camera, bool]:
    """The camera without its depth, and whether its pictures are grey ones of over 8 bits."""
    recording: Video | ImageSequence
    doubts = []
    if name in listing.videos:
        recording, frames = _video(name, listing, timestamp_s)
        doubts = spare_frames(recording, listing.videos[name], timestamp_s, listing.fps)
        is_deep_grey = recording.pixel_format.startswith(("gray1", "grayf"))
    else:
        recording = ImageSequence(len(timestamp_s), functools.partial(_encoded, listing, name))
        frames, first = np.arange(len(timestamp_s)), decode_values(*_encoded(listing, name, 0))[0]
        is_deep_grey = first.ndim == 2 and first.itemsize > 1

    def read(request: FrameRequest) -> Iterator[Frame]:
        for rgb, label_rgb in recording.images(frames[request.indices], (request.size, request.label_size)):
            yield Frame(rgb, label_rgb)

    has_depth = len(listing.features.pictures) > len(listing.features.cameras)
    return Camera(
        name,
        recording.square_size,
        timestamp_s - timestamp_s[0],
        read,
        why_no_depth="no depth feature is named after the camera" if has_depth else "the dataset has no depth",
        why_no_intrinsics="LeRobot has no standard for intrinsics; give them with --calibration",
        seekable=recording.seekable,
        meta={**recording.meta, **stored_as(recording.orientation, recording.size, recording.square_size)}
        | ({"warnings": doubts} if doubts else {}),
    ), is_deep_grey


def _video_depth(feature: Feature, video: Video, frames: Array, scale_m: float | None) -> tuple[DepthReader, bool]:
    """The reader, and whether the unit rests on `scale_m`."""
    is_raw = video.pixel_format.startswith(("gray16", "grayf"))
    if is_raw and feature.quantiser is None:
        return lambda rows: (to_metres(each, scale_m, video.uri) for each in video.planes(frames[rows])), True
    if not (is_raw or video.pixel_format[-4:] in ("12le", "12be")):
        raise _Unusable(f"is a {video.pixel_format} video, whose values cannot be turned back into metres")
    if not (feature.quantiser or feature.is_flagged_depth):
        raise _Unusable("is a 12-bit video without is_depth_map or video.depth_min, so its range is unknown")
    metres = (feature.quantiser or Quantiser()).metres_of_codes(f"{video.uri}: {feature.name} in info.json")
    return lambda rows: (metres[np.minimum(each, TOP_CODE)] for each in video.planes(frames[rows])), False


def _cell_depth(feature: Feature, listing: Listing, scale_m: float | None) -> DepthReader:
    def raw(row: int) -> tuple[Array, str]:
        if feature.kind == "image":
            data, where = _encoded(listing, feature.name, row)
            return decode_values(data, where)[0], where
        cell, where = picture_cell(listing, feature.name, row)
        return np.squeeze(cell_array(cell, where)), where

    if (first := raw(0)[0]).itemsize == 1 and (first.ndim != 2 or scale_m is None):
        raise _Unusable("holds 8-bit pictures, whose values cannot be turned back into metres")
    return lambda rows: (to_metres(values, scale_m, where) for values, where in map(raw, rows.tolist()))


def with_depth(camera: Camera, listing: Listing, timestamp_s: Array, stated_scale_m: float | None) -> Camera:
    """The camera with its depth feature, or with the reason why that cannot be used."""
    feature = listing.features.pictures[listing.features.depth_of[camera.name]]
    scale_m, is_scaled = stated_scale_m or feature.unit_m, True
    try:
        if feature.kind == "video":
            video, frames = _video(feature.name, listing, timestamp_s, depth=True)
            depths, is_scaled = _video_depth(feature, video, frames, scale_m)
            camera = dataclasses.replace(camera, seekable=camera.seekable and video.seekable)
        else:
            depths = _cell_depth(feature, listing, scale_m)
        height, width = next(depths(np.arange(1))).shape
        if abs(width * camera.size[1] / (height * camera.size[0]) - 1) > 0.01:
            raise _Unusable("has another shape than its camera's frames, so it is not registered to them")
    except _Unusable as reason:
        return dataclasses.replace(camera, why_no_depth=f"{feature.name} {reason}")
    if is_scaled:
        advice = 'state depth_unit in info.json, or "depth_scale_m" in a --calibration file'
        sampled = depths(frames_for_unit(len(timestamp_s)))
        check_unit(sampled, f"{listing.root}: {feature.name}", advice, may_be_far=scale_m is not None)

    def read(request: FrameRequest) -> Iterator[Frame]:
        depths_m = depths(request.indices) if request.depth else None
        for frame in camera.read(request):
            depth_m = resize_depth(next(depths_m), request.label_size) if depths_m else None
            yield dataclasses.replace(frame, depth_m=depth_m)

    meta = {**camera.meta, "depth_feature": feature.name} | (
        {"depth_scale_m": scale_m} if is_scaled and scale_m else {}
    )
    return dataclasses.replace(camera, read=read, own_depth="sensor", meta=meta)
