"""Notes the frames of each image topic. A fault in one topic is kept aside, since nobody may ask for that topic."""

import array
from typing import Any

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.media.levels import bits_in_use
from motionshards.media.video_pictures import is_whole_picture
from motionshards.schema import limits
from motionshards.sources.ros import realsense
from motionshards.sources.ros.pixels import decode, encoding_of, is_readable
from motionshards.sources.ros.settings import RosSettings, topic_name
from motionshards.sources.ros.streams import Stream, kind_of, stamp_ns, without_transport
from motionshards.sources.ros.transforms import frame_name
from motionshards.sources.ros.video import Decoder, codec_of, unbroken

_DEPTH_EVERY = 30
_BITS_EVERY = 16
"""One in this many 16-bit pictures is decoded, to learn how many of the bits the sensor uses."""


class _Video:
    """A topic of packets. Only decoding it tells which of them give frames."""

    def __init__(self, first: Any, codec: str) -> None:
        self.first, self.codec, self.decoder = first, codec, Decoder(codec)
        self.recorded_ns: dict[int, int] = {}
        self.is_key: list[bool] = []


class ImageSurvey:
    def __init__(self, where: str, settings: RosSettings, cameras: tuple[str, ...] | None) -> None:
        self._where, self._settings = where, settings
        self._asked = {without_transport(topic_name(name)) for name in cameras or ()}
        self._videos: dict[str, _Video] = {}
        self._last_frames: dict[str, str] = {}
        self.streams: dict[str, Stream] = {}
        self.unreadable: dict[str, str] = {}
        """The encoding of each topic that cannot be decoded."""
        self.faults: dict[str, EpisodeError] = {}
        self.broken: set[str] = set()
        """The videos of which some frames were left out."""

    def add(self, topic: str, message: Any, recorded_ns: int) -> None:
        # image_transport publishes empty messages where its codec does not suit the topic.
        if not len(message.data) or topic in self.faults:
            return
        stamp = stamp_ns(message.header, recorded_ns, self._settings)
        try:
            self._check_frame(topic, message)
            if codec := codec_of(message):
                self._packet(topic, message, codec, stamp, recorded_ns)
            elif topic in self.streams or self._is_readable(topic, message):
                self._picture(topic, message, message, stamp, recorded_ns)
        except EpisodeError as error:
            self.faults[topic] = error
            self.streams.pop(topic, None)

    def _is_readable(self, topic: str, message: Any) -> bool:
        if hasattr(message, "width") and min(message.width, message.height) < limits.MIN_SIDE:
            self.unreadable[topic] = f"{message.width}x{message.height} {encoding_of(message)}"
        elif not is_readable(message):
            self.unreadable[topic] = encoding_of(message)
        else:
            return True
        return False

    def _check_frame(self, topic: str, message: Any) -> None:
        """Some scripts put a counter in `frame_id`, so only a return to the first frame is a sign."""
        frame, before = message.header.frame_id, self._last_frames.get(topic)
        self._last_frames[topic] = frame
        if before not in (None, frame) and topic in self.streams and frame_name(frame) == self.streams[topic].frame:
            raise EpisodeError(
                f"{self._where}: two cameras publish {topic}, in the frames {frame!r} and {before!r}; leave the topic "
                "out with --cameras"
            )

    def _picture(self, topic: str, message: Any, picture: Any, stamp: int, recorded_ns: int) -> None:
        if topic not in self.streams:
            encoding, where = encoding_of(message), f"{self._where}: {topic}"
            pixels = decode(picture, f"{where}: its first image")
            size, kind = (pixels.shape[1], pixels.shape[0]), kind_of(topic, encoding, pixels)
            frame = frame_name(realsense.stream_of(topic) or message.header.frame_id)
            self.streams[topic] = Stream(topic, where, frame, size, encoding, kind, pixels.itemsize > 1, [pixels])
        stream, count = self.streams[topic], len(self.streams[topic].stamped)
        if stream.is_wide and stream.kind != "depth" and count % _BITS_EVERY == 0:
            stream.bits = max(stream.bits, bits_in_use([decode(picture, stream.where)]))
        if stream.is_wide and len(stream.samples) < 3 and (count + 1) % _DEPTH_EVERY == 0:
            pixels = decode(picture, stream.where)
            if (pixels > 0).any():  # A sensor gives no depth while it warms up.
                stream.samples.append(pixels)
        if count == limits.MAX_EPISODE_FRAMES:
            raise EpisodeError(f"{stream.where} is past the limit of {limits.MAX_EPISODE_FRAMES:,} frames")
        stream.stamped.append(stamp)
        stream.recorded.append(recorded_ns)

    def _packet(self, topic: str, message: Any, codec: str, stamp: int, recorded_ns: int) -> None:
        if self._asked and without_transport(topic) not in self._asked:
            return
        if topic not in self._videos:
            self._videos[topic] = _Video(message, codec)
        video = self._videos[topic]
        video.recorded_ns.setdefault(stamp, recorded_ns)
        self._decoded(topic, video.decoder.push(stamp, message.data))

    def _decoded(self, topic: str, frames: list[Any]) -> None:
        video = self._videos[topic]
        for frame in frames:
            self._picture(topic, video.first, frame, frame.pts, video.recorded_ns[frame.pts])
            video.is_key.append(is_whole_picture(frame))

    def finish(self) -> None:
        """Call it after the last message."""
        for topic, video in self._videos.items():
            if topic in self.faults:
                continue
            self._decoded(topic, video.decoder.flush())
            if topic not in self.streams:
                self.unreadable[topic] = f"{video.first.format} without a keyframe"
                continue
            stream = self.streams[topic]
            stamps_ns = np.array(stream.stamped)
            if (np.diff(stamps_ns) < 0).any():
                self.faults[topic] = EpisodeError(f"{stream.where} is not stamped in the order of its video's frames")
                del self.streams[topic]
                continue
            kept = unbroken(stamps_ns, np.array(video.is_key))
            stream.stamped = array.array("q", stamps_ns[kept])
            stream.recorded = array.array("q", np.array(stream.recorded)[kept])
            stream.codec = video.codec
            if kept.sum() < len(video.recorded_ns):
                self.broken.add(topic)
