"""The last step of a build: the ledger, the failures, the card, and then dataset.json."""

import collections
import dataclasses
import heapq
import importlib.metadata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import motionshards
from motionshards import storage
from motionshards.building.committing.fence import fenced
from motionshards.building.committing.ledger import Census, Outcome, read_ledger, write_ledger
from motionshards.building.committing.packing import WrittenShard, earlier_shards, save_plan
from motionshards.building.committing.settling import Settled
from motionshards.building.job import Job
from motionshards.building.planning.episodes import Tally
from motionshards.building.running.staging import Staging, episode_prefix
from motionshards.dataset import layout
from motionshards.dataset.card import write_card
from motionshards.dataset.failures import replace_failures
from motionshards.dataset.index import Index, find_index
from motionshards.dataset.seconds import add_seconds
from motionshards.errors import DatasetError
from motionshards.models.table import is_learned
from motionshards.sources import get_source
from motionshards.sources.annotations.matching import Matches
from motionshards.storage import uris

_PACKAGES = ("av", "numpy", "opencv-python-headless", "pillow", "scipy")
_MODEL_PACKAGES = ("torch", "torchvision", "cotracker", "transformers")
_FAILURES_SHOWN = 10


@dataclasses.dataclass(frozen=True)
class BuildReport:
    """What one build did, as against what the dataset now holds."""

    episodes: Mapping[str, int]
    """By kind: written, rejected, failed."""
    finished_before: int
    samples_computed: int
    samples_reused: int
    changed: Sequence[str]
    failures: Sequence[str]
    """The reasons of the first few."""
    warnings: Sequence[str] = ()
    """The commonest few, each with the episodes that it concerns."""
    annotations: Matches | None = None
    reuse: Mapping[str, int] = dataclasses.field(default_factory=dict)

    def followed_by(self, later: "BuildReport") -> "BuildReport":
        """The report of this round of a build and the next together."""
        return dataclasses.replace(
            self,
            episodes={kind: count + later.episodes[kind] for kind, count in self.episodes.items()},
            samples_computed=self.samples_computed + later.samples_computed,
            samples_reused=self.samples_reused + later.samples_reused,
            failures=[*self.failures, *later.failures][:_FAILURES_SHOWN],
            reuse=_summed((self.reuse, later.reuse)),
            warnings=[*self.warnings, *later.warnings][:_FAILURES_SHOWN],
        )


def _summed(counts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    return dict(sorted(sum(map(collections.Counter, counts), collections.Counter[str]()).items()))


def _warnings(episodes: Sequence[Settled]) -> list[str]:
    ids = collections.defaultdict(list)
    for each in episodes:
        for warning in each.warnings:
            ids[warning].append(each.outcome.episode.id)
    commonest = sorted(ids, key=lambda warning: (-len(ids[warning]), warning))[:_FAILURES_SHOWN]
    return [
        f"{min(ids[each])}{f' and {len(ids[each]) - 1:,} more' * (len(ids[each]) > 1)}: {each}" for each in commonest
    ]


def build_report(tally: Tally, episodes: Sequence[Settled]) -> BuildReport:
    if len(episodes) != tally.to_do:
        raise DatasetError(
            f"{tally.to_do} episodes were planned but {len(episodes)} came through; nothing is committed"
        )
    reused = sum(each.reused for each in episodes)
    return BuildReport(
        _kinds(each.outcome for each in episodes),
        tally.finished,
        sum(len(each.samples) for each in episodes) - reused,
        reused,
        tally.changed,
        sorted(each.outcome.reason for each in episodes if each.outcome.kind == "failed")[:_FAILURES_SHOWN],
        _warnings(episodes),
        tally.annotations,
        _summed(each.reuse for each in episodes),
    )


def _kinds(outcomes: Iterable[Outcome]) -> dict[str, int]:
    counts = collections.Counter(outcome.kind for outcome in outcomes)
    return {"written": counts["written"], "rejected": counts["rejected"], "failed": counts["failed"]}


def _versions(job: Job) -> dict[str, str]:
    names = _PACKAGES + (_MODEL_PACKAGES if any(is_learned(role, job.settings) for role in job.roles) else ())
    found = (next(iter(importlib.metadata.distributions(name=name)), None) for name in names)
    return {"motionshards": motionshards.__version__} | {each.name: each.version for each in found if each}


def _licence(job: Job, shards: int) -> dict[str, Any]:
    """The source's terms if they cover every episode that was written. Otherwise only the user knows the terms."""
    source = get_source(job.source)
    covered = [source.is_licensed(each.episode.id) for each in read_ledger(job.files, shards) if each.kind == "written"]
    if all(covered):
        return {
            "name": source.licence,
            "commercial_use": source.commercial_use,
            "redistribution": source.redistribution,
        }
    name = f"{source.licence} in part, and the recordings' own" if any(covered) else "the recordings' own"
    return {"name": name, "commercial_use": None, "redistribution": None}


def _component_record(job: Job, before: Mapping[str, Any], adds_shards: bool) -> dict[str, Any]:
    versions = {name: before[name] for name in ("versions", "earlier_versions") if name in before}
    if (adds_shards or not before) and (now := _versions(job)) != before.get("versions"):
        earlier = [*before.get("earlier_versions", ()), before["versions"]] if job.shards_before else []
        versions = {"versions": now, "earlier_versions": earlier}
    return {**job.record, **versions}


def _merged(job: Job, episodes: Sequence[Settled], shards: int) -> Iterator[Outcome]:
    """Earlier outcomes, less those that this build tried again, and this build's, in the order of their ids."""
    tags = [each.outcome.episode for each in episodes]
    ids, locations = {tag.id for tag in tags}, {tag.location for tag in tags}
    earlier = read_ledger(job.files, job.shards_before)
    kept = (each for each in earlier if each.episode.id not in ids and each.episode.location not in locations)
    new = sorted((dataclasses.replace(each.outcome, shards=shards) for each in episodes), key=_by_id)
    return heapq.merge(kept, new, key=_by_id)


def _by_id(outcome: Outcome) -> Any:
    return uris.natural_order(outcome.episode.id)


def commit(job: Job, episodes: Sequence[Settled], written: Sequence[WrittenShard]) -> list[str]:
    """Makes the new shards part of the dataset; doing so twice changes nothing.

    Returns the staged names that are no longer needed.
    """
    if sum(each.shard.samples for each in written) != sum(len(each.samples) for each in episodes):
        raise DatasetError("the new shards do not hold every staged sample; nothing is committed")
    found = find_index(job.output)
    index = found or Index()
    new = sorted((each.shard for each in written), key=lambda shard: uris.natural_order(shard.path))
    shards, listed = earlier_shards(job, index) + new, index.shards_of(job.component)
    if len(listed) != job.shards_before and (listed != shards or len(listed) < job.shards_before):
        raise DatasetError(f"{layout.INDEX} of {job.output} changed during the build; nothing is committed")
    staged, census = Staging(job).names(), Census(job.component)
    waiting = {name.partition("-")[0] for name in staged} - {episode_prefix(e.outcome.episode.id) for e in episodes}

    def counted(outcome: Outcome) -> Outcome:
        if waiting and outcome.kind != "failed":
            waiting.discard(episode_prefix(outcome.episode.id))
        return census.add(outcome)

    with fenced(job.fence):
        write_ledger(job.files, map(counted, _merged(job, episodes, len(shards))))
        record = _component_record(job, index.components.get(job.component, {}), bool(new)) | census.counts()
        record["licence"] = _licence(job, len(shards))
        if job.options.limit == sum(record["episodes"].values()):  # The search ended there, so there may be more.
            record["limit"] = job.options.limit
        index = index.replacing(job.component, record, shards)
        replace_failures(job.output, job.component, census.failures)
        if new:
            spent = [*(each.seconds for each in episodes), *({"pack": each.seconds} for each in written)]
            add_seconds(job.files, job.shards_before, len(shards), spent)
        write_card(job.output, index)
        if found is None or index.to_bytes() != found.to_bytes():
            storage.write_bytes(uris.join(job.output, layout.INDEX), index.to_bytes())
        save_plan(job.files, {}, index)
        for folder in {uris.parent(path) for shard in shards for path in (shard.path, shard.manifest)} | {""}:
            storage.remove_unfinished(uris.join(job.output, folder))
        storage.remove_unfinished(job.files.state)
    return [name for name in staged if name.partition("-")[0] not in waiting]
