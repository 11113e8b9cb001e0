"""Opens an episode of any source, with all that the user has said of it."""

import dataclasses

import numpy as np

from motionshards.schema.episode import STATE_THE_RATE, Episode, EpisodeRef
from motionshards.sources import get_source
from motionshards.sources.annotations.applying import annotate
from motionshards.sources.base import Reading


def open_episode(source: str, ref: EpisodeRef, reading: Reading) -> Episode:
    episode = get_source(source).open(ref, reading)
    if reading.cameras is None:
        unused = reading.calibration.unused([camera.name for camera in episode.cameras])
        episode = dataclasses.replace(episode, absent={**unused, **episode.absent})
    if any(np.isnan(camera.time_s[0]) for camera in episode.cameras):
        why = episode.absent.get("time", "the recording does not say its rate")
        episode = dataclasses.replace(episode, absent={**episode.absent, "time": f"{why}; {STATE_THE_RATE}"})
    if reading.annotations is None:
        return episode
    return annotate(episode, ref, reading.annotations, has_all_cameras=reading.cameras is None)
