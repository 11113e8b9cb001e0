"""How local workers tell the launcher what they have finished: a line each, appended to one file."""

import collections
import contextlib
import json
import os

from motionshards.building.job import Job
from motionshards.building.planning.dealing import cost
from motionshards.schema.clip import Item, StagedSample


def log_progress(job: Job, item: Item) -> None:
    if job.local_folder is None:
        return
    tag, share, frames = item.episode, 1.0, 0
    if isinstance(item, StagedSample):
        share, frames = 1 / tag.samples, 0 if item.reused else item.frames - 1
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
                self.cost, self.frames, self._offset = (
                    self.cost + weight * share,
                    self.frames + frames,
                    self._offset + len(line),
                )
