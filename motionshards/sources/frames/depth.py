"""A rig camera's depth: a file for each frame, one stack of arrays, or a 16-bit video."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.depth import resize_depth
from motionshards.media.depth import (
    ARRAY_SUFFIXES,
    DEPTH_SUFFIXES,
    check_unit,
    frames_for_unit,
    image_sides,
    load_raw_depth,
    open_depth_array,
    to_metres,
)
from motionshards.media.orientation import Orientation
from motionshards.media.video import VIDEO_SUFFIXES, Video
from motionshards.schema.arrays import Array, Size
from motionshards.sources.frames.description import CameraDescription
from motionshards.sources.frames.pairing import pair
from motionshards.sources.frames.timing import Stream, Timing
from motionshards.storage import uris

RawDepth = Iterator[tuple[str, Array, Orientation]]
"""For each item: its file, its own numbers, and how the file's orientation tag has turned them."""


@dataclasses.dataclass(frozen=True)
class _Images:
    timing: Timing
    read: Callable[[Array], RawDepth]
    is_seekable: Callable[[], bool] = lambda: True


def _video(uri: str) -> _Images:
    video = Video(uri, depth=True)
    if not video.pixel_format.startswith("gray"):
        raise EpisodeError(f"{uri} holds {video.pixel_format} pictures; a depth video needs one channel of 16 bits")

    def read(indices: Array) -> RawDepth:
        return ((uri, video.orientation.image(plane), video.orientation) for plane in video.planes(indices))

    return _Images(Timing.of_video(video), read, lambda: video.seekable)


def _images(files: Sequence[str], camera: CameraDescription) -> _Images:
    if any(uris.suffix(uri) in VIDEO_SUFFIXES for uri in files):
        if len(files) > 1:
            raise EpisodeError(
                f'{camera.where}: "depth" must name one video or no video, but matches {len(files)} files'
            )
        return _video(files[0])
    if len(files) == 1 and uris.suffix(files[0]) in ARRAY_SUFFIXES:
        stack = open_depth_array(files[0])
        if len(image_sides(stack)) == 3:
            return _Images(
                Timing(stack.shape[0]),
                lambda indices: ((stack.uri, np.squeeze(stack.row(each)), Orientation()) for each in indices.tolist()),
            )
    return _Images(
        Timing.of_files(files), lambda indices: ((files[each], *load_raw_depth(files[each])) for each in indices)
    )


class RigDepth:
    """`turn` is for depth without an orientation tag of its own. Depth must have one of the `shapes`."""

    def __init__(self, camera: CameraDescription, frames: Timing, turn: Orientation, shapes: tuple[Size, ...]) -> None:
        stream = Stream.of(camera, "depth", "depth_timestamps", DEPTH_SUFFIXES + VIDEO_SUFFIXES)
        self._camera, self._turn, self._shapes, self._images = camera, turn, shapes, _images(stream.files, camera)
        self._paired = pair(frames, stream.timing(self._images.timing), camera, "depth")

    @property
    def seekable(self) -> bool:
        return self._images.is_seekable()

    @property
    def missing(self) -> int:
        """How many frames have no depth image."""
        return int((self._paired < 0).sum())

    def _in_metres(self, indices: Array) -> Iterator[Array]:
        unknown = np.ravel(self._camera.depth_unknown or ()).tolist()
        for uri, raw, own_turn in self._images.read(indices):
            depth_m = to_metres(raw, self._camera.depth_scale_m, uri, unknown)
            depth_m = self._turn.image(depth_m) if own_turn == Orientation() else depth_m
            height, width = depth_m.shape
            if all(abs(width * size[1] / (height * size[0]) - 1) > 0.01 for size in self._shapes):
                raise EpisodeError(
                    "{} is {}x{}, another shape than the colour frames' {}x{}".format(
                        uri, width, height, *self._shapes[0]
                    )
                )
            yield depth_m

    def check_unit(self) -> None:
        sampled, camera = frames_for_unit(self._images.timing.count), self._camera
        advice = 'state "depth_scale_m", which is 0.001 for millimetres and 1 for metres'
        where = f'{camera.where}: "depth" ({camera.depth})'
        check_unit(self._in_metres(sampled), where, advice, may_be_far=camera.depth_scale_m is not None)

    def read(self, indices: Array, size: Size) -> Iterator[Array]:
        """The depth of each of these frames. A frame without a depth image gets NaN, never its neighbour's."""
        paired = self._paired[indices]
        found = self._in_metres(paired[paired >= 0])
        for index in paired:
            yield resize_depth(next(found), size) if index >= 0 else np.full(size[::-1], np.nan, np.float32)
