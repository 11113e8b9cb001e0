"""A video file: every frame once, at its true time, upright, or an error that says what is wrong."""

import bisect
import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import av
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from motionshards import storage
from motionshards.media.frame_size import check_frame_size
from motionshards.media.orientation import Orientation
from motionshards.schema import limits
from motionshards.schema.arrays import Array, Size
from motionshards.schema.episode import Frame, FrameRequest
from motionshards.schema.errors import EpisodeError
from motionshards.storage.local_copies import local_path

VIDEO_SUFFIXES = (
    ".mp4",
    ".mov",
    ".m4v",
    ".mkv",
    ".webm",
    ".avi",
    ".mpg",
    ".mpeg",
    ".mts",
    ".m2ts",
    ".wmv",
    ".flv",
)
# FFmpeg goes by content, and a playlist named like a video could make it open other files and hosts.
_CONTAINERS = {
    "format_whitelist": "mov,matroska,avi,mpeg,mpegts,mpegvideo,asf,flv",
    "protocol_whitelist": "file",
}
# Without the last two, swscale's colours are about 1.5 levels too dark.
_SCALING = Interpolation.AREA | Interpolation.FULL_CHR_H_INT | Interpolation.ACCURATE_RND


def _orientation(frame: av.VideoFrame) -> Orientation:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return Orientation()
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    return Orientation(True, c < 0, b < 0) if abs(b) > abs(a) else Orientation(False, a < 0, d < 0)


def _missing_frames(kind: str, container: Any, stream: Any, packets: int, end_s: float, time_s: Array) -> int:
    """How many frames the header promises beyond the `packets` found, which end at `end_s`."""
    rate = float(stream.guessed_rate or stream.average_rate or 30)
    if kind == "mov":
        return len(stream.index_entries) - packets
    if kind == "avi":
        return round((float(stream.frames * stream.time_base) - end_s) * rate)
    if kind == "matroska" and container.duration:
        # It states only a duration, which takes in the last frame's length and the sound's padding.
        slack_s = 1.5 * np.diff(time_s).max(initial=1 / rate) + 0.25 * (len(container.streams) > 1)
        short_s = container.duration / av.time_base - end_s
        return round(short_s * rate) if short_s > slack_s else 0
    return 0


class Video:
    """Opening reads the packets' headers and decodes one frame."""

    size: Size
    """Upright."""
    time_s: Array
    """(T,) seconds since the first frame."""
    orientation: Orientation

    def __init__(self, uri: str) -> None:
        self.uri = uri
        self._path = local_path(uri)
        if storage.info(self._path).size == 0:
            raise EpisodeError(f"{uri} is empty")
        with self._open() as (container, stream):
            if stream.width:
                check_frame_size(uri, (stream.width, stream.height))
            self._index(container, stream)
        with self._open() as (container, stream):
            first = next(container.decode(stream), None)
            if first is None:
                raise EpisodeError(f"{uri} has no frame that can be decoded")
            self.orientation = _orientation(first)
            self._stored_size = (first.width, first.height)
            self.size = self.orientation.size(self._stored_size)
            check_frame_size(uri, self.size)

    def __len__(self) -> int:
        return len(self.time_s)

    @contextlib.contextmanager
    def _open(self) -> Iterator[tuple[Any, Any]]:
        options = _CONTAINERS | {"max_pixels": str(limits.MAX_FRAME_PIXELS)}
        try:
            with av.open(self._path, options=options, metadata_errors="replace") as container:
                stream = container.streams.best("video")
                if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
                    raise EpisodeError(f"{self.uri} has no video track that can be decoded")
                stream.codec_context.thread_count = 1
                stream.codec_context.options["err_detect"] = "explode"
                yield container, stream
        except av.FFmpegError as error:
            raise EpisodeError(
                f"{self.uri} cannot be read as a video; it is cut short, damaged or something else: {error.strerror}"
            ) from error

    def _index(self, container: Any, stream: Any) -> None:
        """Finds each frame's time, and holds what is there against what the header promised."""
        kind = container.format.name.split(",")[0]
        stamps, keyframes, packets, end_s, damaged = [], [], 0, 0.0, False
        for packet in filter(lambda packet: packet.size, container.demux()):
            ours = packet.stream_index == stream.index
            stamp = packet.dts if kind == "avi" or packet.pts is None else packet.pts
            if packet.is_corrupt:
                damaged |= ours
                continue
            if stamp is not None and (ours or kind == "matroska"):
                end_s = max(end_s, float((stamp + (packet.duration or 0)) * packet.time_base))
            packets += ours
            if ours and not packet.is_discard:
                stamps.append(stamp)
                keyframes += [stamp] * packet.is_keyframe
            if packets > limits.MAX_EPISODE_FRAMES:
                raise EpisodeError(f"{self.uri} is past the limit of {limits.MAX_EPISODE_FRAMES:,} frames")
        if None in stamps or len(set(stamps)) < len(stamps):
            raise EpisodeError(f"{self.uri} has frames with missing or repeated timestamps; remux it with FFmpeg")
        ordered = np.sort(stamps)
        self.time_s = (ordered - ordered[:1]) * stream.time_base.numerator / stream.time_base.denominator
        if missing := max(damaged, _missing_frames(kind, container, stream, packets, end_s, self.time_s)):
            raise EpisodeError(f"{self.uri} is cut short: found {packets} frames, expected {packets + missing}")
        if not stamps:
            raise EpisodeError(f"{self.uri} has no frames")
        # Only these containers stamp decoded frames reliably, which is what makes seeking exact.
        self._stamps = ordered if kind in ("mov", "matroska") else None
        self._keyframes = sorted(keyframes)

    def _packets(self, container: Any, stream: Any, first: int) -> Iterator[Any]:
        """What must be decoded for frame `first` and all after it."""
        before = 0 if self._stamps is None else bisect.bisect_right(self._keyframes, self._stamps[first])
        if before < 2:
            return container.demux(stream)
        # Seeking goes by decoding order, and may land one keyframe late; so aim one early and skip forward.
        start = self._keyframes[before - 1]
        container.seek(self._keyframes[before - 2], stream=stream)
        packets = itertools.dropwhile(lambda packet: packet.pts != start, container.demux(stream))
        return (packet for packet in packets if packet.pts is None or packet.pts >= start)

    def _decoded(self, first: int) -> Iterator[tuple[int, av.VideoFrame]]:
        """Numbered frames, from the keyframe at or before frame `first`."""
        with self._open() as (container, stream):
            if first:  # An open group of pictures refers to frames before it, which is no fault.
                stream.codec_context.options.clear()
            frames = (frame for packet in self._packets(container, stream, first) for frame in packet.decode())
            for count, frame in enumerate(frames):
                yield (count if self._stamps is None else int(np.searchsorted(self._stamps, frame.pts))), frame

    def images(self, indices: Array, sizes: Sequence[Size]) -> Iterator[list[Array]]:
        """For each of the increasing `indices`, that frame as upright RGB at each of `sizes`."""
        scalers = {size: VideoReformatter() for size in sizes}
        decoded = self._decoded(int(indices[0]))
        for wanted in indices.tolist():
            frame = self._advance(decoded, wanted)
            scaled = {
                size: scaler.reformat(frame, *self.orientation.size(size), "rgb24", interpolation=_SCALING, threads=1)
                for size, scaler in scalers.items()
            }
            upright = {size: self.orientation.image(image.to_ndarray()) for size, image in scaled.items()}
            yield [upright[size] for size in sizes]

    def _advance(self, decoded: Iterator[tuple[int, av.VideoFrame]], wanted: int) -> av.VideoFrame:
        problem = "is cut short"
        try:
            for index, frame in decoded:
                if (frame.width, frame.height) != self._stored_size:
                    problem = "changes size from {}x{} to {}x{}".format(*self._stored_size, frame.width, frame.height)
                    break
                if frame.is_corrupt or index > wanted:
                    problem = "is damaged"
                    break
                if index == wanted:
                    return frame
        except EpisodeError:
            problem = "is damaged"
        raise EpisodeError(f"{self.uri} {problem}: found {wanted} good frames, expected {len(self)}")

    def read(self, request: FrameRequest) -> Iterator[Frame]:
        """A `Camera.read` for a plain colour video."""
        for rgb, label_rgb in self.images(request.indices, (request.size, request.label_size)):
            yield Frame(rgb, label_rgb)
