"""Reads a camera's frames, with the depth or the right eye that goes with each."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.camera import resize_intrinsics
from motionshards.geometry.depth import resize_depth
from motionshards.geometry.lens import Undistortion
from motionshards.media.depth import check_unit
from motionshards.media.encoded import depth_in_metres, sized_frame, three_channels
from motionshards.media.images import resize_image
from motionshards.media.levels import to_rgb8
from motionshards.schema.arrays import Array, Size
from motionshards.schema.episode import Frame, FrameRequest
from motionshards.settings import Settings
from motionshards.sources.lenses import moved_depth, moved_image
from motionshards.sources.ros.bag import COMPRESSED_IMAGE, IMAGE, Bag
from motionshards.sources.ros.pairing import Partner
from motionshards.sources.ros.pixels import decode
from motionshards.sources.ros.survey import Stream, stamp_ns

_Maps = Mapping[Size, tuple[Array, Array]]
_LONGEST_LAG_S = 2.0
"""Partners that were recorded further apart get a pass over the bag each, so that few messages wait in memory."""


def _pick(bag: Bag, wanted: Mapping[Stream, Array], settings: Settings) -> Iterator[dict[Stream, Any]]:
    """In one pass, for each row, a message of each stream: the frame of that index, or None for -1."""
    rows = [
        [(stream.topic, int(stream.stamps_ns[at])) if at >= 0 else None for at in ats] for stream, ats in wanted.items()
    ]
    topics, missing = {stream.topic for stream in wanted}, {key for keys in rows for key in keys}
    held: dict[tuple[str, int] | None, Any] = {}
    messages: Any = bag.messages(lambda channel: channel.topic in topics and channel.type in (IMAGE, COMPRESSED_IMAGE))
    with contextlib.closing(messages):
        for keys in zip(*rows, strict=True):
            while not all(key is None or key in held for key in keys):
                if (found := next(messages, None)) is None:
                    raise EpisodeError(f"{bag.where} changed while it was being read")
                channel, recorded_ns, data = found
                message = bag.parse(channel, data)
                if (key := (channel.topic, stamp_ns(message.header, recorded_ns, settings))) in missing and len(
                    message.data
                ):
                    missing.remove(key)
                    held[key] = message
            yield {stream: held.pop(key, None) for stream, key in zip(wanted, keys, strict=True)}


def _pixels(stream: Stream, message: Any, index: int) -> Array:
    where = f"{stream.where}: image {index}"
    pixels = decode(message, where)
    if pixels.shape[1::-1] != stream.size or (pixels.itemsize > 1) != stream.is_wide:
        raise EpisodeError(
            "{} is {}x{} {}, but the first is {}x{} {}".format(
                where, *pixels.shape[1::-1], pixels.dtype, *stream.size, stream.encoding
            )
        )
    return pixels


def _rgb(stream: Stream, message: Any, index: int) -> Array:
    pixels = _pixels(stream, message, index)
    return to_rgb8(pixels, stream.bits, stream.where) if stream.is_wide else three_channels(pixels)


@dataclasses.dataclass(frozen=True)
class Reader:
    bag: Bag
    settings: Settings
    colour: Stream
    intrinsics: Array | None
    """Of the pinhole picture."""
    undistortion: Undistortion | None
    depth: Partner | None
    depth_scale_m: float | None
    right: Partner | None

    def _messages(self, indices: Array, partners: Sequence[Partner]) -> Iterator[dict[Stream, Any]]:
        """For each frame, its own message and its partners', by stream."""
        passes = [{self.colour: indices}]
        for partner in partners:
            lag_ns = (partner.stream.recorded_ns[partner.frames] - self.colour.recorded_ns)[partner.frames >= 0]
            if np.abs(lag_ns).max() > _LONGEST_LAG_S * 1e9:
                passes.append({partner.stream: partner.frames[indices]})
            else:
                passes[0][partner.stream] = partner.frames[indices]
        for parts in zip(*(_pick(self.bag, wanted, self.settings) for wanted in passes), strict=True):
            yield {stream: message for part in parts for stream, message in part.items()}

    def _depth_reader(self, depth: Partner, size: Size, maps: _Maps) -> Callable[[Any, int], Array]:
        """A function from a frame's depth message and index to metres in the pinhole picture of `size`."""
        stream, rays = depth.stream, depth.view.rays() if depth.view else None
        if self.depth_scale_m is None and stream.samples:
            some_m = (depth_in_metres(raw, None, stream.where) for raw in stream.samples)
            check_unit(some_m, stream.where, "give the metres in a unit with --ros-depth-scale")

        def read(message: Any, index: int) -> Array:
            if message is None:
                return np.full(size[::-1], np.nan, np.float32)
            depth_m = depth_in_metres(_pixels(stream, message, depth.frames[index]), self.depth_scale_m, stream.where)
            if rays is None or depth.to_camera is None or self.intrinsics is None:
                return moved_depth(resize_depth(depth_m, size), maps[size]) if maps else resize_depth(depth_m, size)
            from motionshards.geometry.registration import register_depth  # It loads numba.

            intrinsics = resize_intrinsics(self.intrinsics, self.colour.size, size)
            return register_depth(depth_m, rays, depth.to_camera[index], intrinsics, size)

        return read

    def read(self, request: FrameRequest) -> Iterator[Frame]:
        depth, right = self.depth if request.depth else None, self.right if request.right else None
        size, sizes = request.label_size, {request.size, request.label_size}
        maps = {each: self.undistortion.maps(each) for each in sizes} if self.undistortion else {}
        read_depth = self._depth_reader(depth, size, maps) if depth else None
        rows = self._messages(request.indices, [partner for partner in (depth, right) if partner])
        for index, messages in zip(request.indices.tolist(), rows, strict=True):
            depth_m = read_depth(messages[depth.stream], index) if depth and read_depth else None
            frame = sized_frame(_rgb(self.colour, messages[self.colour], index), request, depth_m)
            if maps:
                rgb = moved_image(frame.rgb, maps[request.size])
                label_rgb = rgb if size == request.size else moved_image(frame.label_rgb, maps[size])
                frame = dataclasses.replace(frame, rgb=rgb, label_rgb=label_rgb)
            if right and messages[right.stream] is None:  # The depth step gives NaN where the right eye is black.
                frame = dataclasses.replace(frame, right=np.zeros_like(frame.label_rgb))
            elif right:
                eye = _rgb(right.stream, messages[right.stream], right.frames[index])
                frame = dataclasses.replace(frame, right=resize_image(eye, size))
            yield frame
