"""Drops the episodes of bad shards from a dataset, so that the next build labels them again."""

import collections
import dataclasses
import itertools
from collections.abc import Collection, Iterator, Sequence

from motionshards import storage
from motionshards.building.committing.fence import HELD, fenced
from motionshards.building.committing.ledger import Census, Outcome, read_ledger, write_ledger
from motionshards.building.committing.packing import next_numbers, save_plan
from motionshards.building.lease import lease
from motionshards.dataset import layout
from motionshards.dataset.card import write_card
from motionshards.dataset.failures import replace_failures
from motionshards.dataset.index import Shard, read_index
from motionshards.dataset.manifest import read_manifest, read_members
from motionshards.dataset.state import read_state
from motionshards.dataset.writer import write_shard_files
from motionshards.errors import DatasetError
from motionshards.storage import uris

_REASON = "a shard that held it was damaged, so verify --repair dropped it; build again to label it anew"


def _outcomes(files: layout.ComponentFiles, samples: collections.Counter[str], shards: int) -> Iterator[Outcome]:
    for outcome in read_ledger(files):
        if outcome.kind == "written" and samples[outcome.episode.id] != outcome.episode.samples:
            outcome = Outcome(outcome.episode, "failed", "repair", f"{outcome.episode.location}: {_REASON}")
        yield dataclasses.replace(outcome, shards=min(outcome.shards, shards))


def _without(dataset: str, shard: Shard, dropped: Collection[str], number: int) -> Shard:
    """A copy of a good shard that leaves out the rest of the dropped episodes."""
    kept = [entry for entry in read_manifest(dataset, shard) if entry["episode"] not in dropped]
    samples = ((entry, dict(read_members(dataset, shard, entry, entry["members"]))) for entry in kept)
    return write_shard_files(dataset, shard.component, shard.split, number, samples)


def _repair_component(dataset: str, component: str, bad: Collection[Shard]) -> int:
    """Each step can be repeated, so a repair that is killed is finished by running it again."""
    index, files = read_index(dataset), layout.ComponentFiles(dataset, component)
    listed = index.shards_of(component)
    good = {each: [entry["episode"] for entry in read_manifest(dataset, each)] for each in listed if each not in bad}
    samples = collections.Counter(itertools.chain(*good.values()))
    written = {each.episode.id: each.episode.samples for each in read_ledger(files) if each.kind == "written"}
    if len(written) < index.components[component]["episodes"]["written"] or not samples.keys() <= written.keys():
        raise DatasetError(f"{files.ledger} is missing or incomplete, so {component} cannot be repaired; restore it")
    dropped = {episode for episode, count in written.items() if samples[episode] != count}
    if not dropped and len(good) == len(listed):
        return 0
    numbers = {split: itertools.count(first) for split, first in next_numbers(listed).items()}
    kept = [shard for shard, episodes in good.items() if not dropped.issuperset(episodes)]
    copies = {shard: next(numbers[shard.split]) for shard in kept if not dropped.isdisjoint(good[shard])}
    # Whatever is in the plan and not in dataset.json is removed at the end, or by the next build.
    paths = [*(each.path for each in listed), *(layout.shard_path(component, s.split, n) for s, n in copies.items())]
    save_plan(files, read_state(files.plan) | dict.fromkeys(paths, ""), index)
    shards = [_without(dataset, shard, dropped, copies[shard]) if shard in copies else shard for shard in kept]
    census = Census(component)
    collections.deque(map(census.add, _outcomes(files, samples, len(shards))), maxlen=0)
    index = index.replacing(component, {**index.components[component], **census.counts()}, shards)
    storage.write_bytes(uris.join(dataset, layout.INDEX), index.to_bytes())
    write_card(dataset, index)
    replace_failures(dataset, component, census.failures)
    write_ledger(files, _outcomes(files, samples, len(shards)))
    save_plan(files, {}, index)
    return len(dropped)


def repair(dataset: str, bad: Sequence[Shard]) -> int:
    """Returns the number of episodes dropped."""
    with lease(dataset), fenced(HELD[dataset]):
        damaged = {shard.component for shard in bad}
        return sum(
            _repair_component(dataset, name, set(bad))
            for name in read_index(dataset).components
            if name in damaged or storage.exists(layout.ComponentFiles(dataset, name).plan)
        )
