"""A build's own changes to its dataset: the episodes of one round, and the new places of episodes that moved."""

import dataclasses
import functools
import heapq
import importlib.metadata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import motionshards
from motionshards.building.committing.change import Revision, commit, tidy, without_episodes
from motionshards.building.committing.ledger import Outcome, by_id, read_ledger
from motionshards.building.committing.packing import WrittenShard
from motionshards.building.committing.settling import Settled
from motionshards.building.job import Job
from motionshards.building.lease import fenced
from motionshards.building.planning.episodes import outcomes_that_hold
from motionshards.building.planning.spool import Spool
from motionshards.building.running.staging import Staging, episode_prefix, staged_names
from motionshards.dataset.index import Index, Shard, find_index, read_index
from motionshards.dataset.seconds import add_seconds
from motionshards.errors import DatasetError
from motionshards.models.table import is_learned
from motionshards.sources import get_source
from motionshards.storage import uris

_PACKAGES = ("av", "numpy", "opencv-python-headless", "pillow", "scipy")
_MODEL_PACKAGES = ("torch", "torchvision", "cotracker", "transformers")


@functools.cache
def _installed(packages: tuple[str, ...]) -> dict[str, str]:
    versions: dict[str, str] = {}
    for name in packages:
        for package in importlib.metadata.distributions(name=name):
            versions.setdefault(package.name, package.version)
    return versions


def _version_history(job: Job, index: Index, adds_shards: bool) -> dict[str, Any]:
    """The versions of the last build that added shards, and those of the builds before it."""
    uses_models = any(is_learned(role, job.settings) for role in job.roles)
    now = {"motionshards": motionshards.__version__} | _installed(_PACKAGES + (_MODEL_PACKAGES if uses_models else ()))
    if not index.shards_of(job.component):
        return {"versions": now, "earlier_versions": []}
    before = index.components[job.component]
    earlier = before.get("earlier_versions", [])
    if adds_shards and now != before["versions"]:
        return {"versions": now, "earlier_versions": [*earlier, before["versions"]]}
    return {"versions": before["versions"], "earlier_versions": earlier}


def licence_of(source_name: str, outcomes: Iterable[Outcome]) -> dict[str, Any]:
    """The source's terms if they cover every episode that was written. Otherwise only the user knows the terms."""
    source = get_source(source_name)
    covered = {source.is_licensed(each.episode.id) for each in outcomes if each.kind == "written"}
    if all(covered):
        return {
            "name": source.licence,
            "commercial_use": source.commercial_use,
            "redistribution": source.redistribution,
        }
    name = f"{source.licence} in part, and the recordings' own" if any(covered) else "the recordings' own"
    return {"name": name, "commercial_use": None, "redistribution": None}


def _merged(earlier: Iterable[Outcome], new: Sequence[Outcome]) -> tuple[Spool[Outcome], set[str]]:
    """The outcomes after a round, and the ids of the episodes whose old samples go.

    A changed episode keeps its old samples if it fails, since its recording may be lost.
    """
    by_episode = {each.episode.id: each for each in new}
    locations = {each.episode.location for each in new}
    taken_over = {part for each in new if each.kind == "written" for part in each.episode.parts}
    kept, replaced = Spool[Outcome](), set()
    for old in earlier:
        tag, again = old.episode, by_episode.get(old.episode.id)
        if old.kind == "written" and again and again.kind == "failed":
            reason = f"{again.reason}; it keeps the samples that were made before it changed"
            by_episode[tag.id] = dataclasses.replace(old, stage=again.stage, reason=reason)
        elif old.kind == "removed" and again:
            raise DatasetError(f"episode {tag.id} was removed during the build; nothing is committed")
        elif again or tag.location in locations or taken_over.intersection(tag.parts or [tag.location]):
            if old.kind == "written":
                replaced.add(tag.id)
        else:
            kept.append(old)
    return Spool(heapq.merge(kept, sorted(by_episode.values(), key=by_id), key=by_id)), replaced


def _revision(job: Job, index: Index, episodes: Sequence[Settled], new: list[Shard]) -> Revision:
    outcomes, replaced = _merged(outcomes_that_hold(job, index), [each.outcome for each in episodes])
    shards = without_episodes(job.files, index, index.shards_of(job.component), replaced, new)
    record = {**job.record, **_version_history(job, index, bool(new)), "licence": licence_of(job.source, outcomes)}
    if job.options.limit == len(outcomes):  # The search ended there, so there may be more.
        record["limit"] = job.options.limit
    return Revision(job.component, record, shards + new, outcomes)


def commit_round(job: Job, episodes: Sequence[Settled], written: Sequence[WrittenShard]) -> None:
    """Makes the new shards part of the dataset. Doing so twice, as a runner may, changes nothing."""
    if sum(each.shard.samples for each in written) != sum(len(each.samples) for each in episodes):
        raise DatasetError("the new shards do not hold every staged sample; nothing is committed")
    new = sorted((each.shard for each in written), key=lambda shard: uris.natural_order(shard.path))
    index = find_index(job.output) or Index()
    with fenced(job.fence):
        if new and set(new) <= set(index.shards):
            tidy(job.output)
            return
        commit(job.output, index, [_revision(job, index, episodes, new)])
        if new:
            add_seconds(job.files, [*(each.seconds for each in episodes), *({"pack": e.seconds} for e in written)])


def spent_staging(job: Job, episodes: Sequence[Settled]) -> list[str]:
    """The staged names that no build needs once these episodes are committed. Others wait for a later round."""
    staging = Staging(job)
    done = {episode_prefix(each.outcome.episode.id) for each in episodes}
    names = set(staged_names(job.files))
    waiting = {name for name in names if name.partition("-")[0] not in done}
    if waiting:
        for outcome in read_ledger(job.output, read_index(job.output), job.component):
            if outcome.kind != "failed":  # A build was killed between its commit and this.
                waiting.discard(staging.name(outcome.episode))
    return sorted(names - waiting)


def commit_moves(job: Job, moved: Iterable[Outcome]) -> None:
    """Records where episodes now lie, so that the next build need not read their files to know them."""
    updated: Mapping[str, Outcome] = {each.episode.id: each for each in moved}
    if not updated or job.options.part:
        return
    index = read_index(job.output)
    outcomes = Spool(updated.get(each.episode.id, each) for each in outcomes_that_hold(job, index))
    record, shards = index.components[job.component], index.shards_of(job.component)
    with fenced(job.fence):
        commit(job.output, index, [Revision(job.component, record, shards, outcomes)])
