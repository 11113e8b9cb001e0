"""Reads a camera's frames, with the depth or the right eye that goes with each."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.media.images import as_rgb, resize_image, sized_frame
from motionshards.schema.arrays import Array
from motionshards.schema.episode import Frame, FrameRequest
from motionshards.sources.ros.bag import COMPRESSED_IMAGE, IMAGE, Bag
from motionshards.sources.ros.pairing import Partner
from motionshards.sources.ros.pixels import decode
from motionshards.sources.ros.settings import RosSettings
from motionshards.sources.ros.survey import Stream, stamp_ns

_LONGEST_LAG_S = 2.0
"""Partners that were recorded further apart get a pass over the bag each, so that few messages wait in memory."""


def _pick(bag: Bag, wanted: Mapping[Stream, Array], settings: RosSettings) -> Iterator[dict[Stream, Any]]:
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
        found, first = f"{pixels.shape[1]}x{pixels.shape[0]} {pixels.dtype}", f"{stream.size[0]}x{stream.size[1]}"
        raise EpisodeError(f"{where} is {found}, but the first is {first} {stream.encoding}")
    return pixels


def _rgb(stream: Stream, message: Any, index: int) -> Array:
    return as_rgb(_pixels(stream, message, index), stream.where, stream.bits)


@dataclasses.dataclass(frozen=True)
class Reader:
    bag: Bag
    settings: RosSettings
    colour: Stream
    depth: Partner | None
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

    def read(self, request: FrameRequest) -> Iterator[Frame]:
        depth, right = self.depth if request.depth else None, self.right if request.right else None
        colour = self.colour
        rows = self._messages(request.indices, [partner for partner in (depth, right) if partner])
        for index, messages in zip(request.indices.tolist(), rows, strict=True):
            frame = sized_frame(_rgb(colour, messages[colour], index), request, colour.size, colour.where)
            if depth and messages[depth.stream] is not None:
                raw = _pixels(depth.stream, messages[depth.stream], depth.frames[index])
                frame = dataclasses.replace(frame, raw_depth=raw)
            if right and messages[right.stream] is None:  # The depth step gives NaN where the right eye is black.
                frame = dataclasses.replace(frame, right=np.zeros_like(frame.label_rgb))
            elif right:
                eye = _rgb(right.stream, messages[right.stream], right.frames[index])
                frame = dataclasses.replace(frame, right=resize_image(eye, request.label_size))
            yield frame
