"""An episode's frames: a stretch of a video, or images among its rows."""

import dataclasses
import functools
import tempfile
from collections.abc import Iterator
from typing import Any

import av
import numpy as np

from motionshards.media.images import load_image, resize_image
from motionshards.media.video import Video
from motionshards.schema.arrays import Array
from motionshards.schema.episode import Camera, Frame, FrameRequest
from motionshards.schema.errors import EpisodeError
from motionshards.sources.lerobot.catalogue import Listing
from motionshards.sources.lerobot.parquet import read_rows
from motionshards.storage import Entry
from motionshards.storage.local_copies import local_path

TOLERANCE_FRAMES = 0.25
_WHY_NOT: dict[str, Any] = {
    "why_no_depth": "LeRobot has no standard for depth",
    "why_no_intrinsics": "LeRobot has no standard for intrinsics",
}


@functools.lru_cache(maxsize=16)
def _indexed(file: Entry, path: str) -> Video:
    """Opening reads the whole file, which hundreds of episodes may share. `path` is its local copy."""
    return Video(file.uri)


def _start_s(uri: str) -> float:
    with av.open(local_path(uri), metadata_errors="replace") as container:
        return (container.start_time or 0) / av.time_base


def video_camera(name: str, listing: Listing, timestamp_s: Array) -> Camera:
    segment, tolerance_s = listing.videos[name], TOLERANCE_FRAMES / listing.fps
    video = _indexed(segment.file, local_path(segment.file.uri))
    # Times count from the first frame, so losing that one would shift every episode in the file.
    is_short = video.time_s[-1] < segment.file_end_s - 1.5 / listing.fps
    if is_short and (start_s := _start_s(video.uri)) > tolerance_s:
        raise EpisodeError(f"{video.uri} lacks its first frames: it is too short, and starts at {start_s:.3f} s")
    wanted_s = segment.from_s + timestamp_s
    frames = np.searchsorted((video.time_s[1:] + video.time_s[:-1]) / 2, wanted_s)
    found = np.abs(video.time_s[frames] - wanted_s) < tolerance_s
    found[1:] &= (np.diff(frames) > 0) | ~found[:-1]
    found &= wanted_s < segment.to_s - tolerance_s
    if not found.all():
        raise EpisodeError(
            f"{video.uri} lacks frames of episode {listing.index}: found {found.sum()} frames, expected "
            f"{len(found)}; the first that is missing is at {wanted_s[~found][0]:.3f} s"
        )

    def read(request: FrameRequest) -> Iterator[Frame]:
        return video.read(dataclasses.replace(request, indices=frames[request.indices]))

    return Camera(name, video.size, timestamp_s - timestamp_s[0], read, **_WHY_NOT)


def image_camera(name: str, listing: Listing, timestamp_s: Array) -> Camera:
    def images(indices: list[int]) -> Iterator[tuple[str, Array]]:
        cells = read_rows(listing.rows.uri, listing.index, name.__eq__, [name])[name]
        for index in indices:
            where = f"{listing.rows.uri}: frame {index} of {name}"
            yield where, _decoded(cells[index].as_py(), where)

    height, width = next(images([0]))[1].shape[:2]

    def read(request: FrameRequest) -> Iterator[Frame]:
        for where, rgb in images(request.indices.tolist()):
            if rgb.shape[:2] != (height, width):
                raise EpisodeError(f"{where} is {rgb.shape[1]}x{rgb.shape[0]}, expected {width}x{height}")
            yield Frame(resize_image(rgb, request.size), resize_image(rgb, request.label_size))

    return Camera(name, (width, height), timestamp_s - timestamp_s[0], read, **_WHY_NOT)


def _decoded(cell: Any, where: str) -> Array:
    if not (isinstance(cell, dict) and isinstance(cell.get("bytes"), bytes)):
        raise EpisodeError(f"{where} holds no image's bytes")
    with tempfile.NamedTemporaryFile() as file:
        file.write(cell["bytes"])
        file.flush()
        try:
            return load_image(file.name)[0]
        except EpisodeError as error:
            raise EpisodeError(str(error).replace(file.name, where)) from error
