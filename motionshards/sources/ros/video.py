"""Topics whose messages are the packets of a video."""

from typing import Any

import av
import numpy as np

from motionshards.media.video_pictures import is_whole_picture
from motionshards.schema import limits
from motionshards.schema.arrays import Array
from motionshards.sources.timeline import usual_step

_CODECS = {"h264": "h264", "h265": "hevc", "hevc": "hevc", "vp8": "vp8", "vp9": "vp9", "av1": "libdav1d"}
_LOST_PACKET_STEPS = 1.75


def codec_of(message: Any) -> str | None:
    """FFmpeg's decoder for a message, or None if it is not a video packet."""
    return _CODECS.get(getattr(message, "format", "").strip().lower().replace(".", ""))


class Decoder:
    def __init__(self, codec: str) -> None:
        self._context: Any = av.CodecContext.create(codec, "r")
        self._context.thread_count = 1
        self._context.options = {"max_pixels": str(limits.MAX_FRAME_PIXELS)}
        self._has_references = False

    def push(self, stamp_ns: int, data: Array) -> list[av.VideoFrame]:
        """The frames that are ready. Each has its packet's stamp as `pts`."""
        packet = av.Packet(data.tobytes())
        packet.pts = stamp_ns
        return self._decoded(packet)

    def flush(self) -> list[av.VideoFrame]:
        return self._decoded(None)

    def _decoded(self, packet: Any) -> list[av.VideoFrame]:
        """A recording starts between keyframes, and frames are left out until the next one. So too after damage."""
        try:
            frames = self._context.decode(packet)
        except av.FFmpegError:
            self._has_references = False
            return []
        whole = []
        for frame in frames:
            self._has_references = is_whole_picture(frame) or (self._has_references and not frame.is_corrupt)
            if self._has_references:
                whole.append(frame)
        return whole


def unbroken(stamps_ns: Array, is_key: Array) -> Array:
    """(T,) bool. A recorder that drops a packet spoils the frames up to the next keyframe, and decoders hide that."""
    frames = np.arange(len(stamps_ns))
    follows_gap = np.diff(stamps_ns, prepend=stamps_ns[0]) > _LOST_PACKET_STEPS * usual_step(stamps_ns)
    return np.maximum.accumulate(frames * is_key) >= np.maximum.accumulate(frames * follows_gap)
