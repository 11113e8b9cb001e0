"""Lays rows on an episode at an even rate. A row holds every camera's nearest frame, and no NaN for a policy."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from motionshards.dataset.camera import STAND_IN_S, nearest
from motionshards.dataset.episodes import Episode
from motionshards.exports.pairing import UNPAIRED, paired_frames
from motionshards.samples.controls import known_rows
from motionshards.schema.arrays import Array
from motionshards.wording import readable

UNKNOWN_VALUES = "frames: their action or state is unknown"


class Rows:
    """`stretches` gives each camera's frame at each row, for each stretch of the episode that has no long gap.

    Args:
        episode: Its cameras' times are not kept, as those of a whole dataset would not fit in memory.
        vectors: By field, the names that a policy is given.
        fps: The rate of the rows.
    """

    def __init__(self, episode: Episode, vectors: Mapping[str, Sequence[str]], fps: float) -> None:
        self.cameras = {name: dataclasses.replace(camera) for name, camera in episode.cameras.items()}
        self.leader, frames = paired_frames(dataclasses.replace(episode, cameras=self.cameras))
        known, self.tasks = [], dict[int, str]()
        for number, stored in enumerate(self.leader.clips):
            clip, own, count = stored.read(*vectors), self.leader.own_frames(number), len(stored.frame_index)
            values = [clip[field][name] for field, names in vectors.items() for name in names]
            known.append(known_rows(values, count)[: len(own)])
            tasks = clip["meta"].get("tasks") or [clip["meta"]["language"]] * count
            self.tasks.update(zip(own, (readable(task or "") for task in tasks), strict=False))
        paired = np.min(list(frames.values()), axis=0) >= 0
        usable = np.flatnonzero(paired & np.concatenate(known))
        self.left_out = collections.Counter(
            {UNPAIRED: int((~paired).sum()), UNKNOWN_VALUES: int(paired.sum()) - len(usable)}
        )

        longest_gap_s = max(2.5 * self.leader.step_s, 2 * STAND_IN_S)
        self.stretches: list[dict[str, Array]] = []
        for places in np.split(usable, np.flatnonzero(np.diff(self.leader.time[usable]) > longest_gap_s) + 1):
            if len(places) < 2:
                self.left_out["frames: they lie alone between gaps"] += len(places)
                continue
            time_s = self.leader.time[places] - self.leader.time[places[0]]
            at_rows = places[nearest(time_s, np.arange(round(time_s[-1] * fps) + 1) / fps)]
            self.stretches.append({name: own[at_rows] for name, own in frames.items()})
