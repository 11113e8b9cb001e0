"""Decides which of the episodes found are this build's to do."""

import collections
import dataclasses
from collections.abc import Iterable
from typing import NamedTuple

from motionshards.building.committing.ledger import read_ledger
from motionshards.building.job import Job
from motionshards.building.planning.ids import assign_ids
from motionshards.building.running.reusing import with_old_shards
from motionshards.schema.clip import EpisodeTag
from motionshards.schema.episode import EpisodeRef
from motionshards.schema.errors import UsageError
from motionshards.shards.keys import fraction
from motionshards.shards.state import read_state
from motionshards.sources import get_source
from motionshards.sources.annotations.matching import Matches, with_annotations


@dataclasses.dataclass(frozen=True)
class Tally:
    """What planning saw. The last step holds the outcomes against it, so that no episode can vanish."""

    to_do: int
    finished: int
    """Written or rejected by an earlier build."""
    changed: tuple[str, ...] = ()
    """Written episodes whose source files are no longer the same."""
    annotations: Matches | None = None
    rounds: tuple[int, ...] = dataclasses.field(default=(), compare=False)
    """How many of the episodes to do go into each commit."""


class Plan(NamedTuple):
    to_do: list[EpisodeRef]
    tally: Tally


def _changed(ref: EpisodeRef, tag: EpisodeTag) -> bool:
    """A copy elsewhere has new modification times, so only its size can tell."""
    return ref.source_bytes != tag.source_bytes or (ref.location == tag.location and ref.fingerprint != tag.fingerprint)


def plan_episodes(job: Job, found: Iterable[EpisodeRef]) -> Plan:
    """The episodes still to do, with their final ids. Failed ones are tried again."""
    # Without shards the ledger holds only rejections, and those do not hold under other settings.
    afresh = job.options.overwrite or (not job.shards_before and read_state(job.files.record) != job.record)
    earlier = {} if afresh else {each.episode.id: each for each in read_ledger(job.files, job.shards_before)}
    written = [each.episode for each in earlier.values() if each.kind == "written"]
    refs = assign_ids(found, written, global_ids=get_source(job.source).global_ids)
    if not refs:
        raise UsageError(f"the inputs hold no {job.source} episodes")
    known_ids = {*earlier, *(ref.id for ref in refs)}
    refs = refs[: job.options.limit]
    if job.options.part:
        share, shares = job.options.part
        refs = [ref for ref in refs if int(fraction("part", ref.id) * shares) == share]
    refs, matches = with_annotations(refs, folder, known_ids) if (folder := job.settings.annotations) else (refs, None)
    to_do, changed, rounds = [], [], collections.Counter[int]()
    for place, ref in enumerate(refs):
        outcome = earlier.get(ref.id)
        if outcome and outcome.kind == "written":
            changed += [ref.id] * _changed(ref, outcome.episode)
        elif (
            not outcome
            or outcome.kind == "failed"
            or ref.location != outcome.episode.location
            or _changed(ref, outcome.episode)
        ):
            to_do.append(ref)
            # By its place among all the episodes, so that a killed build goes on with the same rounds.
            rounds[0 if job.options.part else place // job.options.commit_every] += 1
    to_do = with_old_shards(job, to_do) if job.old else to_do
    return Plan(to_do, Tally(len(to_do), len(refs) - len(to_do), tuple(changed), matches, tuple(rounds.values())))


def _split(job: Job, ref: EpisodeRef) -> str:
    if job.settings.splits is None:
        return ref.split or "train"
    shares = [(name, share) for name, share in job.settings.splits if share]
    left = fraction("split", job.settings.seed, ref.id)
    for name, share in shares[:-1]:
        if (left := left - share) < 0:
            return name
    return shares[-1][0]


def tag_episode(job: Job, ref: EpisodeRef) -> EpisodeTag:
    return EpisodeTag(ref.id, ref.location, ref.source_bytes, ref.fingerprint, split=_split(job, ref))
