"""Leaves out a camera that is black for a whole episode, as one is that was unplugged or covered."""

import contextlib
import dataclasses

import numpy as np

from motionshards.errors import EpisodeRejected
from motionshards.labels.footage import read_frames
from motionshards.media.frame_size import scaled_size
from motionshards.schema.episode import Camera, Episode, FrameRequest

_BLACK = 16
"""The brightest level in a black frame, once it is small enough for its noise to average out."""


def _is_blank(camera: Camera, span: slice) -> bool:
    """It reads no further than the first frame that shows anything."""
    indices, size = np.arange(len(camera.time_s))[span], scaled_size(camera.size, "64")
    if not len(indices):
        return False
    with contextlib.closing(read_frames(camera, FrameRequest(indices, size, size))) as frames:
        return all(frame.rgb.max() <= _BLACK for frame in frames)


def without_blank_cameras(episode: Episode) -> Episode:
    """The summary counts them. Raises EpisodeRejected if no camera is left."""
    blank = [camera.name for camera in episode.cameras if _is_blank(camera, episode.span)]
    if not blank:
        return episode
    cameras = tuple(camera for camera in episode.cameras if camera.name not in blank)
    if not cameras:
        raise EpisodeRejected(f"its cameras are blank throughout: {', '.join(blank)}")
    absent = {**episode.absent, **{f"camera {name}": "it is blank throughout" for name in blank}}
    return dataclasses.replace(episode, cameras=cameras, absent=absent)
