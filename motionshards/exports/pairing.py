"""Pairs the frames of an episode's cameras, for the layouts whose rows hold all cameras at once."""

import numpy as np

from motionshards.dataset.camera import Camera
from motionshards.dataset.episodes import Episode, in_step
from motionshards.schema.arrays import Array

UNPAIRED = "frames: another camera ends sooner, starts later or has a gap"
NOT_SIMULTANEOUS = "episodes: the cameras' frames are not simultaneous"


def paired_frames(episode: Episode) -> tuple[Camera, dict[str, Array]]:
    """The camera with the most frames; and for each of those, every camera's frame of that moment, or -1."""
    cameras = [episode.cameras[name] for name in sorted(episode.cameras)]
    leader = max(cameras, key=lambda camera: len(camera.frame_index))
    frames, by_number = {}, in_step(cameras)
    for camera in cameras:
        shared, own, leaders = np.intersect1d(camera.frame_index, leader.frame_index, return_indices=True)
        # Where the source has paired the frames, that holds unless their times contradict it.
        apart = np.abs(camera.time[own] - leader.time[leaders]) >= 0.999 * leader.step_s
        if camera is leader or (by_number and not apart.any()):
            frames[camera.name] = np.where(np.isin(leader.frame_index, shared), leader.frame_index, -1)
        else:
            frames[camera.name] = camera.frames_at(leader.time)
    return leader, frames
