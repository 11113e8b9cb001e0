"""Chooses which of a camera's files to read. The choice never depends on what this machine has installed."""

import json
from collections.abc import Iterator

import numpy as np

from motionshards.labels.needs import wants_depth
from motionshards.media.video import Video
from motionshards.schema.arrays import Array
from motionshards.schema.episode import EpisodeRef, Frame, FrameRequest
from motionshards.schema.errors import EpisodeError
from motionshards.settings import Settings
from motionshards.sources.droid.alignment import check_in_step
from motionshards.sources.droid.layout import named
from motionshards.sources.droid.zed import Svo
from motionshards.storage.text import read_text


class Mp4:
    """The left eye, or both side by side, which only the shape tells."""

    def __init__(self, uri: str) -> None:
        self.uri, self._video = uri, Video(uri)
        width, height = self._video.size
        self.is_stereo = width > 2.5 * height
        self.size = (width // 2 if self.is_stereo else width, height)
        self.frames = len(self._video)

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


def _stamps_ms(uri: str) -> Array:
    try:
        return np.fromiter(json.loads(read_text(uri)), float)
    except (TypeError, ValueError) as error:
        raise EpisodeError(f"{uri} must be a JSON list of times in milliseconds: {error}") from error


def open_recording(ref: EpisodeRef, serial: str, capture_ms: Array, settings: Settings) -> Recording:
    """The camera must have a file."""
    mp4s, svos = mp4_files(ref, serial), svo_files(ref, serial)
    if svos and (settings.depth == "zed" or not mp4s):
        return Svo(svos[0], capture_ms, settings)
    for uri in named(ref, rf"{serial}_timestamps\.json"):
        check_in_step(uri, _stamps_ms(uri), capture_ms)
    if wants_depth(settings) and settings.depth != "zed":
        for uri in reversed(mp4s[1:]):
            if (video := Mp4(uri)).is_stereo:
                return video
    return Mp4(mp4s[0])


def why_no_depth(ref: EpisodeRef, serial: str, recording: Recording, settings: Settings) -> str | None:
    """None if the recording has the two eyes or the depth that --depth needs."""
    if isinstance(recording, Svo):
        return None
    if settings.depth == "zed":
        return "--depth zed needs an SVO file, and there is only MP4"
    if recording.is_stereo:
        return None
    hint = "; --depth zed reads the SVO file beside it" if svo_files(ref, serial) else ""
    return f"the MP4 is mono, not side-by-side stereo{hint}"
