"""Decides which components of several datasets join, and which of their episodes are the same."""

import collections
import dataclasses
import itertools
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from motionshards.building.committing.ledger import BY_ENDS, Outcome, brief_of, read_ledger
from motionshards.building.job import as_json
from motionshards.building.planning.records import differences
from motionshards.dataset.index import Index, Shard, read_index
from motionshards.dataset.manifest import SampleEntry, read_manifests, read_members
from motionshards.dataset.members import META
from motionshards.dataset.tar import tar_size
from motionshards.errors import DatasetError, UsageError
from motionshards.labels.provenance import PROVENANCE
from motionshards.labels.running import VERSIONS

Splits = Sequence[tuple[str, float]]
_OF_ITS_BUILD = ("key", "component", "split", PROVENANCE, VERSIONS)
"""The keys of `meta` in which two copies of one sample may differ."""


@dataclasses.dataclass(frozen=True)
class Sample:
    shard: Shard
    place: int
    size: int
    brief: SampleEntry


@dataclasses.dataclass
class Episode:
    dataset: str
    outcome: Outcome
    shards: dict[str, Shard] = dataclasses.field(default_factory=dict)
    """All that hold it, by their SHA-256."""
    samples: list[Sample] = dataclasses.field(default_factory=list)
    """Those that pass the filters."""

    def contents(self) -> dict[tuple[str, int], Any]:
        """What each of its samples holds, whether it passes the filters or not, by camera and first frame."""
        contents = {}
        for shard, entries in read_manifests(self.dataset, self.shards.values()):
            for entry in entries:
                if entry["episode"] != self.outcome.episode.id:
                    continue
                [(_, meta)] = read_members(self.dataset, shard, entry, [META])
                own = {name: value for name, value in json.loads(meta).items() if name not in _OF_ITS_BUILD}
                checksums = {name: place[1:] for name, place in entry["members"].items() if name != META}
                contents[entry["camera"], entry["first_frame"]] = own, checksums
        return contents


@dataclasses.dataclass
class Pool:
    """One component of the new dataset."""

    name: str
    record: dict[str, Any]
    datasets: set[str] = dataclasses.field(default_factory=set)
    episodes: dict[str, Episode] = dataclasses.field(default_factory=dict)
    removed: dict[str, Outcome] = dataclasses.field(default_factory=dict)
    notes: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)

    @property
    def samples(self) -> int:
        return sum(len(episode.samples) for episode in self.episodes.values())

    def add(self, dataset: str, record: Mapping[str, Any], episodes: Iterable[Episode]) -> None:
        self.datasets.add(dataset)
        for versions in (*record.get("earlier_versions", ()), record["versions"]):
            if versions not in (*self.record["earlier_versions"], self.record["versions"]):
                self.record["earlier_versions"].append(versions)
        recordings = {_recording(each.outcome) for each in self.episodes.values()} - {None}
        for episode in episodes:
            episode_id = episode.outcome.episode.id
            first = self.episodes.get(episode_id)
            if first and first.contents() != episode.contents():
                raise UsageError(
                    f"{first.dataset} and {dataset} both have an episode {episode_id}, and their samples differ; "
                    "remove it from one of them, or leave it out with --exclude"
                )
            if first or _recording(episode.outcome) in recordings:
                self.notes["written once, though given twice"] += 1
            else:
                self.episodes[episode_id] = episode


def _recording(outcome: Outcome) -> tuple[str, str] | None:
    """What stands for the episode's source under any id, if that is known."""
    tag = outcome.episode
    if not tag.digest or tag.digest.startswith(BY_ENDS):
        return None
    return tag.digest, tag.annotations


def _chosen(
    dataset: str, shards: Sequence[Shard], outcomes: Iterable[Outcome], keeps: Callable[[Shard, SampleEntry], bool]
) -> list[Episode]:
    episodes = {each.episode.id: Episode(dataset, each) for each in outcomes if each.kind == "written"}
    for shard, entries in read_manifests(dataset, shards):
        for place, entry in enumerate(entries):
            if entry["episode"] not in episodes:
                raise DatasetError(f"the state folder of {dataset} does not know its episode {entry['episode']}")
            episode = episodes[entry["episode"]]
            episode.shards[shard.sha256] = shard
            if keeps(shard, entry):
                size = tar_size(size for _, size, _ in entry["members"].values())
                episode.samples.append(Sample(shard, place, size, brief_of(entry)))
    return [episode for episode in episodes.values() if episode.samples]


def _new_record(index: Index, component: str, splits: Splits | None) -> dict[str, Any]:
    record = as_json({"earlier_versions": [], **index.components[component]})
    record.pop("limit", None)
    if splits is not None:
        record["settings"]["splits"] = as_json(splits)
    return record


def _pool_for(pools: list[Pool], dataset: str, component: str, record: dict[str, Any]) -> Pool:
    """Components with the same settings join, unless one dataset kept them apart. Others get a name of their own."""
    fitting = [pool for pool in pools if dataset not in pool.datasets and not differences(pool.record, record)]
    if fitting:
        return min(fitting, key=lambda pool: pool.name != component)
    taken = {pool.name for pool in pools}
    names = itertools.chain([component], (f"{component}-{number}" for number in itertools.count(2)))
    pools.append(Pool(next(name for name in names if name not in taken), record))
    return pools[-1]


def gather(datasets: Sequence[str], keeps: Callable[[Shard, SampleEntry], bool], splits: Splits | None) -> list[Pool]:
    """The components of the new dataset. A recording that was removed from any of the datasets is left out."""
    indexes = {dataset: read_index(dataset) for dataset in datasets}
    ledgers = {
        (dataset, component): list(read_ledger(dataset, index, component))
        for dataset, index in indexes.items()
        for component in index.components
    }
    pools: list[Pool] = []
    for (dataset, component), outcomes in ledgers.items():
        index = indexes[dataset]
        episodes = _chosen(dataset, index.shards_of(component), outcomes, keeps)
        if not episodes:
            continue
        record = _new_record(index, component, splits)
        pool = _pool_for(pools, dataset, component, record)
        elsewhere = (each for (other, _), ledger in ledgers.items() if other != dataset for each in ledger)
        withdrawn = {each.episode.digest for each in elsewhere if each.kind == "removed"} - {""}
        allowed = [episode for episode in episodes if episode.outcome.episode.digest not in withdrawn]
        if len(allowed) < len(episodes):
            pool.notes["left out, as removed from another of the datasets"] += len(episodes) - len(allowed)
        pool.add(dataset, record, allowed)
        pool.removed |= {each.episode.id: each for each in outcomes if each.kind == "removed"}
    return [pool for pool in pools if pool.episodes]
