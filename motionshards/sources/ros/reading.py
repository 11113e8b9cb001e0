"""Reads a camera's frames, with the depth or the right eye that goes with each."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from motionshards.errors import EpisodeError
from motionshards.media.images import as_rgb, resize_image, sized_frame
from motionshards.schema.arrays import Array
from motionshards.schema.episode import Frame, FrameRequest
from motionshards.sources.ros.bag import PICTURES, Bag
from motionshards.sources.ros.pairing import Partner
from motionshards.sources.ros.pixels import decode
from motionshards.sources.ros.settings import RosSettings
from motionshards.sources.ros.streams import Stream, stamp_ns
from motionshards.sources.ros.video import Decoder

Key = tuple[str, int]
"""A topic and a stamp."""
_WATCHED_FRAMES = 12
_LONGEST_LAG_S = 2.0
"""Partners that were recorded further apart get a pass over the bag each, so that few messages wait in memory."""


def _pictures(bag: Bag, streams: Collection[Stream], from_ns: int, settings: RosSettings) -> Iterator[tuple[Key, Any]]:
    """The streams' messages, or the frames of those that are videos."""
    topics = {stream.topic for stream in streams}
    decoders = {stream.topic: Decoder(stream.codec) for stream in streams if stream.codec}
    messages = bag.messages(lambda each: each.topic in topics and each.type in PICTURES, 0 if decoders else from_ns)
    for channel, recorded_ns, data in messages:
        message = bag.parse(channel, data)
        if not len(message.data):
            continue
        stamp = stamp_ns(message.header, recorded_ns, settings)
        if decoder := decoders.get(channel.topic):
            yield from (((channel.topic, frame.pts or 0), frame) for frame in decoder.push(stamp, message.data))
        else:
            yield (channel.topic, stamp), message
    for topic, decoder in decoders.items():
        yield from (((topic, frame.pts or 0), frame) for frame in decoder.flush())


def _pick(bag: Bag, wanted: Mapping[Stream, Array], settings: RosSettings) -> Iterator[dict[Stream, Any]]:
    """In one pass, for each row, a message of each stream: the frame of that index, or None for -1."""
    rows = [
        [(stream.topic, int(stream.stamps_ns[at])) if at >= 0 else None for at in ats] for stream, ats in wanted.items()
    ]
    missing = {key for keys in rows for key in keys}
    from_ns = min(int(stream.recorded_ns[ats[ats >= 0]].min(initial=2**62)) for stream, ats in wanted.items())
    held: dict[Key | None, Any] = {}
    pictures = _pictures(bag, wanted, from_ns, settings)
    for keys in zip(*rows, strict=True):
        while not all(key is None or key in held for key in keys):
            key, picture = next(pictures, (None, None))
            if key is None:
                raise EpisodeError(f"{bag.where} changed while it was being read")
            if key in missing:
                missing.remove(key)
                held[key] = picture
        yield {stream: held.pop(key, None) for stream, key in zip(wanted, keys, strict=True)}


def _check_one_camera(thumbnails: Sequence[Array], where: str) -> None:
    """Two cameras on one topic take turns: a frame is unlike the next, but like the one after."""
    with np.errstate(all="ignore"):
        likeness = np.corrcoef(np.reshape(thumbnails, (len(thumbnails), -1)))
    turns = (np.diagonal(likeness, 1)[:-1] < 0.5) & (np.diagonal(likeness, 2) > 0.9)
    if turns.mean() > 0.25:
        raise EpisodeError(
            f"{where} takes turns between two views, so two nodes publish it; leave it out with --cameras"
        )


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
        thumbnails: list[Array] = []
        rows = self._messages(request.indices, [partner for partner in (depth, right) if partner])
        for index, messages in zip(request.indices.tolist(), rows, strict=True):
            frame = sized_frame(_rgb(colour, messages[colour], index), request, colour.size, colour.where)
            if len(thumbnails) < _WATCHED_FRAMES:
                thumbnails.append(cv2.resize(frame.rgb, (32, 24), interpolation=cv2.INTER_NEAREST))
                if len(thumbnails) == _WATCHED_FRAMES:
                    _check_one_camera(thumbnails, colour.where)
            if depth and messages[depth.stream] is not None:
                raw = _pixels(depth.stream, messages[depth.stream], depth.frames[index])
                frame = dataclasses.replace(frame, raw_depth=raw)
            if right and messages[right.stream] is None:  # The depth step gives NaN where the right eye is black.
                frame = dataclasses.replace(frame, right=np.zeros_like(frame.label_rgb))
            elif right:
                eye = _rgb(right.stream, messages[right.stream], right.frames[index])
                frame = dataclasses.replace(frame, right=resize_image(eye, request.label_size))
            yield frame
