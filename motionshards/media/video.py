"""A video file: every frame once, at its true time, upright, or an error that says what is wrong."""

import contextlib
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import av
import numpy as np
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from motionshards import storage
from motionshards.errors import EpisodeError
from motionshards.media.frame_size import check_frame_size
from motionshards.media.frame_times import increasing_times
from motionshards.media.images import as_rgb, resize_image
from motionshards.media.levels import bits_in_use
from motionshards.media.orientation import Orientation
from motionshards.media.video_packets import INDEXED_CONTAINERS, container_kind, nominal_rate, read_packets, stamp_of
from motionshards.media.video_pictures import (
    SCALING,
    deinterlaced,
    first_field,
    first_plane,
    is_whole_picture,
    orientation_of,
    square_size,
)
from motionshards.media.video_tracks import choose_track, describe_track, grey_bits, video_tracks
from motionshards.processes.isolation import still_working
from motionshards.schema import limits
from motionshards.schema.arrays import Array, Size
from motionshards.schema.episode import Frame, FrameRequest
from motionshards.storage.local_copies import local_path

VIDEO_SUFFIXES = (
    *(".mp4", ".mov", ".m4v", ".3gp", ".3g2", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv"),
    *(".mpg", ".mpeg", ".m2v", ".vob", ".mod", ".tod", ".mts", ".m2ts", ".m2t", ".ts", ".mxf", ".dv"),
)
# FFmpeg goes by content, and a playlist named like a video could make it open other files and hosts.
_OPTIONS = {
    "format_whitelist": "mov,matroska,avi,mpeg,mpegts,mpegvideo,asf,flv,mxf,dv",
    "protocol_whitelist": "file",
    "max_pixels": str(limits.MAX_FRAME_PIXELS),
}
_FRAMES_FOR_BITS = 30
_MOST_HELD_FRAMES = 5

Numbered = Iterator[tuple[int, av.VideoFrame]]


class _Damaged(EpisodeError):
    """The frames stop being the ones that the packets promised."""


class Video:
    """One track of a file: its main picture, or with `depth` its depth.

    Opening reads the packets' headers and decodes one frame. Where the packets may not be the frames, one for one,
    it decodes the whole track to count them.
    """

    size: Size
    """Upright, in the file's own pixels."""
    square_size: Size
    """Upright, as a player shows it. It differs from `size` where the pixels are not square."""
    time_s: Array
    """(T,) seconds since the first frame."""
    start_s: float
    """The first frame's time on the file's clock."""
    orientation: Orientation
    pixel_format: str
    meta: dict[str, Any]
    """What was assumed, mended or left out, for the samples' meta."""

    def __init__(self, uri: str, *, depth: bool = False, bits: int | None = None) -> None:
        self.uri, self.meta, self._path = uri, {}, local_path(uri)
        if storage.info(self._path).size == 0:
            raise EpisodeError(f"{uri} is empty")
        self._read_headers(depth)
        if not self._read_first_frame():
            self._count_frames()
        self._bits = bits if self._is_16_bit_grey else None
        if self._is_16_bit_grey and not (bits or depth):
            pictures = self.planes(np.arange(min(len(self), _FRAMES_FOR_BITS)))
            self._bits = self.meta["bits_assumed"] = bits_in_use(pictures)

    def __len__(self) -> int:
        return len(self.time_s)

    @contextlib.contextmanager
    def _container(self) -> Iterator[Any]:
        try:
            with av.open(self._path, options=_OPTIONS, metadata_errors="replace") as container:
                yield container
        except av.FFmpegError as error:
            raise _Damaged(
                f"{self.uri} cannot be read as a video; it is cut short, damaged or something else: {error.strerror}"
            ) from error

    def _read_headers(self, depth: bool) -> None:
        with self._container() as container:
            stream = choose_track(self.uri, container, depth=depth)
            if stream.width:
                check_frame_size(self.uri, (stream.width, stream.height))
            if others := [describe_track(each) for each in video_tracks(container) if each is not stream]:
                self.meta["other_video_tracks"] = others
            self._track, self._kind, self._codec = stream.index, container_kind(container), stream.codec_context.name
            self._time_base, self._step_s = stream.time_base, 1 / nominal_rate(stream)
            self._pixel_aspect, self._is_16_bit_grey = stream.sample_aspect_ratio, grey_bits(stream) == 16
            self._has_index = self._kind in INDEXED_CONTAINERS and bool(container.duration)
            if len(container.streams.video) == 1:
                self._packets = read_packets(self.uri, self._path, container, stream)
                return
        with self._container() as container:  # Choosing among several tracks has used up some packets.
            self._packets = read_packets(self.uri, self._path, container, container.streams[self._track])

    def _set_times(self, stamps: Array) -> None:
        start = np.nan_to_num(stamps[0])
        time_s = (stamps - start) * self._time_base.numerator / self._time_base.denominator
        time_s, made_up = increasing_times(time_s, self._step_s)
        self.time_s, self.start_s = time_s - time_s[0], float(start * self._time_base + time_s[0])
        if made_up:
            self.meta["times_estimated"] = made_up

    def _read_first_frame(self) -> bool:
        """Returns whether the packets can number the frames. A packet of interlaced video may hold just one field."""
        self._stamps: Array | None = None
        first = next(self._from_start(), None)
        if first is None:
            raise EpisodeError(f"{self.uri} has no frame that can be decoded")
        self.orientation, self.pixel_format = orientation_of(first), first.format.name
        self._stored_size = (first.width, first.height)
        self.size = self.orientation.size(self._stored_size)
        self.square_size = self.orientation.size(square_size(self._stored_size, self._pixel_aspect))
        for size in (self.size, self.square_size):
            check_frame_size(self.uri, size)
        stamps = np.sort(self._packets.stamps[self._packets.is_shown])
        if not self._packets.is_one_to_one or first.interlaced_frame or first.pts != stamps[0]:
            return False
        self._stamps = stamps
        self._keyframes = np.sort(self._packets.stamps[self._packets.is_key])
        self._set_times(stamps)
        return True

    def _count_frames(self) -> None:
        stamps: list[float] = []
        has_b_frames = False
        try:
            for frame in self._from_start():
                self._check(frame, len(stamps), int(self._packets.is_shown.sum()))
                stamps.append(np.nan if frame.pts is None else frame.pts)
                has_b_frames |= frame.pict_type == PictureType.B
                if frame.interlaced_frame:
                    self.meta["deinterlaced"] = True
                still_working()
        except _Damaged as error:
            raise self._error("is damaged", len(stamps), int(self._packets.is_shown.sum())) from error
        ordered = np.array(stamps, float)
        if self._packets.may_lack_reordering:
            ordered[np.isfinite(ordered)] = np.sort(ordered[np.isfinite(ordered)])
        if self._kind == "avi" and has_b_frames and len(ordered) > 2:
            # An encoder that reorders frames gives nothing for its first few, and AVI keeps those as empty slots.
            step = np.median(np.diff(ordered[1:]))
            if ordered[1] - ordered[0] <= _MOST_HELD_FRAMES * step:
                ordered[0] = ordered[1] - step
        self._set_times(ordered)

    @functools.cached_property
    def seekable(self) -> bool:
        """Whether reading from the middle starts at a nearby keyframe, and gives the frames of a whole reading."""
        if self._stamps is None or not self._has_index:
            return False
        later = self._keyframes[self._keyframes > self._stamps[0]]
        return bool(len(later)) and next(self._from_keyframe(later[0]), None) is not None

    @contextlib.contextmanager
    def _decoder(self) -> Iterator[tuple[Any, Any]]:
        with self._container() as container:
            stream = container.streams[self._track]
            stream.codec_context.thread_count = 1
            # H.264 and HEVC complain of references to frames before a cut or a seek, which is no fault.
            if self._codec not in ("h264", "hevc") or (
                self._packets.is_one_to_one and not self._packets.has_open_groups
            ):
                stream.codec_context.options["err_detect"] = "explode"
            yield container, stream

    def _frames_of(self, packets: Iterable[Any]) -> Iterator[av.VideoFrame]:
        for packet in packets:
            packet.pts = stamp_of(packet, self._kind)
            yield from packet.decode()

    def _from_start(self) -> Iterator[av.VideoFrame]:
        """Every frame from the first keyframe on. A cut recording begins with some whose references are gone."""
        with self._decoder() as (container, stream):
            packets = container.demux(stream)
            if self._packets.is_key.any():
                packets = itertools.dropwhile(lambda packet: packet.size and not packet.is_keyframe, packets)
            yield from self._frames_of(packets)

    def _from_keyframe(self, start: float) -> Iterator[av.VideoFrame]:
        """The frames from the keyframe with this stamp, or none if it needs earlier ones, as with intra refresh."""
        with self._decoder() as (container, stream):
            # Seeking goes by decoding order, and may land one keyframe late; so aim one early and skip forward.
            container.seek(int(self._keyframes[np.searchsorted(self._keyframes, start) - 1]), stream=stream)
            packets = itertools.dropwhile(lambda packet: packet.pts != start, container.demux(stream))
            frames = self._frames_of(packet for packet in packets if packet.pts is None or packet.pts >= start)
            try:
                first = next(frames, None)
            except av.FFmpegError:
                return
            if first is not None and first.pts == start and is_whole_picture(first):
                yield first
                yield from frames

    def _numbered(self, first: int) -> Numbered:
        """Frames with their numbers, from frame `first` or one before it."""
        if self._stamps is None:
            frames = self._from_start()
            yield from enumerate(deinterlaced(frames) if "deinterlaced" in self.meta else frames)
            return
        keyframes = self._keyframes[(self._keyframes > self._stamps[0]) & (self._keyframes <= self._stamps[first])]
        frames = self._from_keyframe(keyframes[-1]) if len(keyframes) and self._kind in INDEXED_CONTAINERS else iter(())
        entered = next(frames, None)
        start = 0 if entered is None else int(np.searchsorted(self._stamps, keyframes[-1]))
        for index, frame in enumerate(
            self._from_start() if entered is None else itertools.chain([entered], frames), start
        ):
            if frame.pts != self._stamps[index]:
                raise _Damaged
            yield index, first_field(frame) if frame.interlaced_frame else frame

    def _error(self, problem: str, good: int, expected: int) -> EpisodeError:
        return EpisodeError(f"{self.uri} {problem}: found {good} good frames, expected {expected}")

    def _check(self, frame: av.VideoFrame, good: int, expected: int) -> None:
        if (frame.width, frame.height) != self._stored_size:
            change = "changes size from {}x{} to {}x{}".format(*self._stored_size, frame.width, frame.height)
            raise self._error(change, good, expected)
        if frame.is_corrupt:
            raise self._error("is damaged", good, expected)

    def _frames(self, indices: Array) -> Iterator[av.VideoFrame]:
        numbered = self._numbered(int(indices[0])) if len(indices) else iter(())
        for wanted in indices.tolist():
            try:
                for index, frame in numbered:
                    self._check(frame, index, len(self))
                    if index == wanted:
                        break
                    still_working()
                else:
                    raise self._error("is cut short", wanted, len(self))
            except _Damaged as error:
                raise self._error("is damaged", wanted, len(self)) from error
            yield frame

    def planes(self, indices: Array) -> Iterator[Array]:
        """For each of the increasing `indices`, the first channel's own numbers, as stored: not turned or scaled."""
        return map(first_plane, self._frames(indices))

    def images(self, indices: Array, sizes: Sequence[Size]) -> Iterator[list[Array]]:
        """For each of the increasing `indices`, that frame as upright RGB at each of `sizes`."""
        scalers = {size: VideoReformatter() for size in sizes}

        def scaled(frame: av.VideoFrame, size: Size) -> Array:
            stored = self.orientation.size(size)
            if self._bits:
                rgb = as_rgb(first_plane(frame), self.uri, self._bits, assumed="bits_assumed" in self.meta)
                return resize_image(rgb, stored)
            return scalers[size].reformat(frame, *stored, "rgb24", interpolation=SCALING, threads=1).to_ndarray()

        for frame in self._frames(indices):
            upright = {size: self.orientation.image(scaled(frame, size)) for size in scalers}
            yield [upright[size] for size in sizes]

    def read(self, request: FrameRequest) -> Iterator[Frame]:
        """A `Camera.read` for a plain colour video."""
        for rgb, label_rgb in self.images(request.indices, (request.size, request.label_size)):
            yield Frame(rgb, label_rgb)
