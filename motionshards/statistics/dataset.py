"""Reads a dataset once, and gathers the statistics of each component."""

import dataclasses
import itertools
import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from motionshards.dataset.filters import QualityFilter
from motionshards.dataset.index import Shard
from motionshards.dataset.manifest import SampleEntry, read_manifest, read_members
from motionshards.dataset.members import decode_members, field_of
from motionshards.dataset.name_lists import NameFilter, Names
from motionshards.dataset.reader import checked_names, open_dataset
from motionshards.errors import UsageError
from motionshards.schema.arrays import Array
from motionshards.statistics.running import RunningStatistics

_READS = {
    "action": ("action",),
    "state": ("state",),
    "track_steps": ("tracks", "tracks_visible"),
    "track_steps_3d": ("tracks_3d",),
    "depth": ("depth",),
    "scene_flow": ("scene_flow",),
}
"""Each statistic, and the stored fields that it is made from."""
_OF_THE_EPISODE = {"action", "state"}
"""All cameras of an episode repeat these."""
_IN_METRES = {"track_steps_3d", "depth", "scene_flow"}

_log = logging.getLogger(__name__)


def _known(values: Array, width: int) -> Array:
    rows = values.reshape(-1, width)
    return rows[np.isfinite(rows[:, 0])]


def _rows(sample: Mapping[str, Any], new_to_episode: Array, new_to_camera: Array) -> Iterator[tuple[str, str, Array]]:
    """Each statistic, the name below it if it has names, and the rows that the sample adds to it."""
    for group in ("action", "state"):
        for name, values in sample.get(group, {}).items():
            if values.dtype.kind in "biuf" and values.size:
                yield group, name, values[new_to_episode]
    if "tracks" in sample:
        visible = sample["tracks_visible"]
        yield "track_steps", "", np.diff(sample["tracks"], axis=0)[visible[:-1] & visible[1:]]
    if "tracks_3d" in sample:
        yield "track_steps_3d", "", _known(np.diff(sample["tracks_3d"], axis=0), 3)
    if "depth" in sample:
        yield "depth", "", _known(sample["depth"][new_to_camera], 1)
    if "scene_flow" in sample:
        yield "scene_flow", "", _known(sample["scene_flow"], 3)


def _first_sight(entry: SampleEntry, seen: set[int]) -> Array:
    """(T,) whether each frame of the sample is not among those `seen`, to which it is then added."""
    frames = (entry["first_frame"] + entry["frame_stride"] * np.arange(entry["frames"])).tolist()
    new = np.array([frame not in seen for frame in frames])
    seen.update(frames)
    return new


@dataclasses.dataclass
class _Component:
    dataset: str
    wanted: set[str]
    running: dict[tuple[str, str], RunningStatistics] = dataclasses.field(default_factory=dict)

    def add_episode(self, samples: Iterable[tuple[Shard, SampleEntry]]) -> None:
        of_episode: set[int] = set()
        by_camera: dict[str, set[int]] = {}
        for shard, entry in samples:
            new_to_episode = _first_sight(entry, of_episode)
            new_to_camera = _first_sight(entry, by_camera.setdefault(entry["camera"], set()))
            wanted = self.wanted if new_to_episode.any() else self.wanted - _OF_THE_EPISODE
            wanted = wanted if entry.get("metric_scale", True) else wanted - _IN_METRES
            fields = {field for statistic in wanted for field in _READS[statistic]}
            members = [name for name in entry["members"] if field_of(name) in fields]
            sample = decode_members(read_members(self.dataset, shard, entry, members))
            for statistic, name, rows in _rows(sample, new_to_episode, new_to_camera):
                self._add(statistic, name, rows, entry["episode"])

    def _add(self, statistic: str, name: str, rows: Array, episode: str) -> None:
        if (statistic, name) not in self.running:
            self.running[statistic, name] = RunningStatistics(rows.shape[1:])
        running = self.running[statistic, name]
        if running.shape != (rows.shape[1:] or (1,)):
            raise UsageError(
                f"{statistic} {name!r} has the shape {rows.shape[1:]} in episode {episode!r}, but {running.shape} in "
                "earlier ones; choose episodes of one robot with --keep, or build each robot as its own --component"
            )
        running.add(rows)

    def described(self) -> dict[str, Any]:
        result: dict[str, Any] = {}
        for (statistic, name), running in sorted(self.running.items()):
            if statistic in _OF_THE_EPISODE:
                result.setdefault(statistic, {})[name] = running.described()
            elif running.count:
                result[statistic] = running.described()
        return result


def dataset_statistics(
    uri: str | os.PathLike[str],
    split: str | None = None,
    quality: Iterable[str] = (),
    *,
    components: Iterable[str] | None = None,
    only: Iterable[str] | None = None,
    keep: Names | None = None,
    exclude: Names | None = None,
) -> dict[str, Any]:
    """By component: `mean`, `std`, `min`, `max`, `q01`, `q99` and `count` of each action, state and label.

    Each frame counts once. `only` names the statistics to gather, such as `action`; the rest are then not read.
    """
    wanted = checked_names("statistic", only, _READS)
    conditions, names = QualityFilter.parse(quality), NameFilter.of(keep, exclude)
    dataset = open_dataset(uri, split, components)
    # An episode's samples follow one another within its split, though they may span shards.
    shards = sorted(dataset.shards, key=lambda shard: (shard.component, shard.split))
    chosen = (
        (shard, entry)
        for shard in shards
        for entry in read_manifest(dataset.uri, shard)
        if names.keeps(entry) and conditions.keeps(entry)
    )
    found: dict[str, _Component] = {}
    for (component, _), samples in itertools.groupby(chosen, lambda each: (each[0].component, each[1]["episode"])):
        found.setdefault(component, _Component(dataset.uri, wanted)).add_episode(samples)
    if warning := names.warning():
        _log.warning("%s", warning)
    if not found:
        raise UsageError(f"none of the {len(dataset):,} samples of {dataset.uri} is chosen; loosen --quality or --keep")
    return {component: each.described() for component, each in found.items()}
