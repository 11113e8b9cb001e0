"""How local workers tell the launcher what they have finished: a line each, appended to one file."""

import collections
import contextlib
import json
import os

from motionshards.building.job import Job
from motionshards.building.planning.dealing import cost
from motionshards.clip import EpisodeTag, Item, StagedSample


def log_progress(job: Job, item: Item) -> None:
    if isinstance(item, StagedSample):
        _log(job, item.episode, 1 / item.episode.samples, 0 if item.reused else item.frames - 1)
    else:
        _log(job, item.episode, 1.0, 0)


def log_camera_share(job: Job, tag: EpisodeTag, cameras: int, share: float) -> None:
    """A slow labeller has done a further `share` of one of the episode's cameras. Staging completes the rest."""
    _log(job, tag, 0.95 * share / cameras, 0)


def _log(job: Job, tag: EpisodeTag, share: float, frames: int) -> None:
    if job.local_folder is None:
        return
    with contextlib.suppress(OSError), open(os.path.join(job.local_folder, "progress"), "a") as log:
        log.write(json.dumps([tag.id, cost(tag.source_bytes), share, frames]) + "\n")


class ProgressReader:
    def __init__(self, local_folder: str) -> None:
        self._path, self._offset = os.path.join(local_folder, "progress"), 0
        self._shares: dict[str, float] = collections.defaultdict(float)
        self.cost, self.frames = 0.0, 0

    def update(self) -> None:
        with contextlib.suppress(FileNotFoundError, ValueError), open(self._path, "rb") as log:
            log.seek(self._offset)
            for line in log:
                episode, weight, share, frames = json.loads(line)
                share = min(share, 1 - self._shares[episode])
                self._shares[episode] += share
                self.cost += weight * share
                self.frames += frames
                self._offset += len(line)
