"""Leaves out a camera that shows nothing for a whole episode: one that was unplugged or covered, or is padding."""

import contextlib
import dataclasses

import numpy as np

from motionshards.errors import EpisodeRejected
from motionshards.labels.footage import read_frames
from motionshards.media.frame_size import scaled_size
from motionshards.schema.episode import Camera, Episode, FrameRequest

_BLACK = 16
"""The brightest level in a black frame, once it is small enough for its noise to average out."""
_PLAIN = 2
"""The levels by which a codec may vary a plain colour."""


def _what_it_shows(camera: Camera, span: slice) -> str:
    """`black`, one `plain` colour, or `something`. It reads no further than the first frame that shows something."""
    indices, size = np.arange(len(camera.time_s))[span], scaled_size(camera.size, "64")
    if not len(indices):
        return "something"
    low, high = np.full(3, 255), np.zeros(3, int)
    with contextlib.closing(read_frames(camera, FrameRequest(indices, size, size))) as frames:
        for frame in frames:
            low, high = np.minimum(low, frame.rgb.min(axis=(0, 1))), np.maximum(high, frame.rgb.max(axis=(0, 1)))
            if high.max() > _BLACK and (high - low).max() > _PLAIN:
                return "something"
    return "black" if high.max() <= _BLACK else "plain"


def without_blank_cameras(episode: Episode) -> Episode:
    """The summary counts them. Raises EpisodeRejected if no camera is left.

    A plain colour is taken for padding only beside a camera that shows something. Otherwise it is flagged as frozen.
    """
    shown = {camera.name: _what_it_shows(camera, episode.span) for camera in episode.cameras}
    kinds = ("black", "plain") if "something" in shown.values() else ("black",)
    blank = [name for name in shown if shown[name] in kinds]
    if not blank:
        return episode
    cameras = tuple(camera for camera in episode.cameras if camera.name not in blank)
    if not cameras:
        raise EpisodeRejected(f"its cameras are blank throughout: {', '.join(blank)}")
    absent = {**episode.absent, **{f"camera {name}": "it is blank throughout" for name in blank}}
    return dataclasses.replace(episode, cameras=cameras, absent=absent)
