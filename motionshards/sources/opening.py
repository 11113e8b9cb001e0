"""Opens an episode of any source, with all that the user has said of it."""

from motionshards.schema.episode import Episode, EpisodeRef
from motionshards.sources import get_source
from motionshards.sources.annotations.applying import annotate
from motionshards.sources.base import Reading


def open_episode(source: str, ref: EpisodeRef, reading: Reading) -> Episode:
    episode = get_source(source).open(ref, reading)
    if reading.cameras is None:
        reading.calibration.check_names([camera.name for camera in episode.cameras])
    if reading.annotations is None:
        return episode
    return annotate(episode, ref, reading.annotations, has_all_cameras=reading.cameras is None)
