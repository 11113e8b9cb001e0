"""Chooses which of a camera's files to read. The choice never depends on what this machine has installed."""

import json
import re
from collections.abc import Iterator

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.media.video import Video
from motionshards.schema.arrays import Array
from motionshards.schema.episode import EpisodeRef, Frame, FrameRequest
from motionshards.sources.base import Reading
from motionshards.sources.droid.factory import Factory
from motionshards.sources.droid.layout import named
from motionshards.sources.droid.zed import Svo
from motionshards.storage import uris
from motionshards.storage.text import read_text


class Mp4:
    """The left eye, or both side by side, which only the shape tells."""

    usual_shortfall = 1
    """How many frames fewer than the trajectory has rows."""
    warnings: frozenset[str] = frozenset()

    def __init__(self, uri: str, stamps_ms: Array | None) -> None:
        self.uri, self.stamps_ms, self._video = uri, stamps_ms, Video(uri)
        width, height = self._video.size
        self.is_stereo = width > 2.5 * height
        self.size = (width // 2 if self.is_stereo else width, height)
        self.frames, self.seekable, self.meta = len(self._video), self._video.seekable, self._video.meta

    def read(self, request: FrameRequest) -> Iterator[Frame]:
        if not self.is_stereo:
            yield from self._video.read(request)
            return
        sizes = [(2 * width, height) for width, height in (request.size, request.label_size)]
        for stored, labelled in self._video.images(request.indices, sizes):
            left, right = np.hsplit(labelled, 2)
            yield Frame(np.hsplit(stored, 2)[0], left, right if request.right else None)


Recording = Mp4 | Svo


def mp4_files(ref: EpisodeRef, serial: str) -> list[str]:
    """The plain name first."""
    return sorted(named(ref, rf"{serial}([-_]stereo)?\.mp4"), key=len)


def svo_files(ref: EpisodeRef, serial: str) -> list[str]:
    return named(ref, rf"{serial}\.svo2?")


def _open_mp4(ref: EpisodeRef, serial: str, uri: str) -> Mp4:
    """The exporter names a video's stamps after it. The camera's videos all come from one SVO, so they share them."""
    own = re.escape(uris.stem(uris.name(uri)))
    files = named(ref, rf"{own}_timestamps\.json") or named(ref, rf"{serial}([-_]stereo)?_timestamps\.json")
    try:
        stamps_ms = np.fromiter(json.loads(read_text(files[0])), float) if files else np.empty(0)
    except (TypeError, ValueError) as error:
        raise EpisodeError(f"{files[0]} must be a JSON list of times in milliseconds: {error}") from error
    return Mp4(uri, stamps_ms if len(stamps_ms) else None)


def open_recording(ref: EpisodeRef, serial: str, factory: Factory | None, reading: Reading) -> Recording:
    """The camera must have a file."""
    mp4s, svos = mp4_files(ref, serial), svo_files(ref, serial)
    if svos and (reading.depth == "zed" or not mp4s):
        return Svo(svos[0], serial, factory, reading)
    if reading.with_depth and reading.depth != "zed":
        for uri in reversed(mp4s[1:]):
            if (video := _open_mp4(ref, serial, uri)).is_stereo:
                return video
    return _open_mp4(ref, serial, mp4s[0])


def why_no_depth(ref: EpisodeRef, serial: str, recording: Recording, reading: Reading) -> str | None:
    """None if the recording has the two eyes or the depth that --depth needs."""
    if isinstance(recording, Svo):
        return None
    if reading.depth == "zed":
        return "--depth zed needs an SVO file, and there is only MP4"
    if recording.is_stereo:
        return None
    hint = "; --depth zed reads the SVO file beside it" if svo_files(ref, serial) else ""
    return f"the MP4 is mono, not side-by-side stereo{hint}"
