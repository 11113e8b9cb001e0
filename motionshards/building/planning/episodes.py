"""Decides which of the episodes found are this build's to do."""

import collections
import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from motionshards.building.committing.ledger import Outcome, read_ledger
from motionshards.building.job import Job
from motionshards.building.planning.matching import Match, match_episodes
from motionshards.building.planning.spool import Spool
from motionshards.building.running.reusing import with_old_shards
from motionshards.clip import EpisodeTag
from motionshards.dataset.keys import fraction
from motionshards.dataset.state import read_state
from motionshards.errors import UsageError
from motionshards.schema.episode import EpisodeRef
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
    to_do: Sequence[EpisodeRef]
    tally: Tally


def _changed(ref: EpisodeRef, tag: EpisodeTag) -> bool:
    """A copy elsewhere has new modification times, so only its size can tell."""
    return ref.source_bytes != tag.source_bytes or (ref.location == tag.location and ref.fingerprint != tag.fingerprint)


def _own_share(job: Job, matches: Iterable[Match]) -> Iterator[Match]:
    share, shares = job.options.part or (0, 1)
    first = itertools.islice(matches, job.options.limit)
    return (each for each in first if shares == 1 or int(fraction("part", each[0].id) * shares) == share)


def _annotated(job: Job, every: list[Match]) -> tuple[Iterable[Match], Matches]:
    own = list(_own_share(job, every))
    known = {each.episode.id for each in read_ledger(job.files)} | {ref.id for ref, _ in every}
    refs, annotations = with_annotations([ref for ref, _ in own], str(job.settings.annotations), known)
    if len(every) >= (job.options.limit or math.inf):  # The search ended early, so other episodes may exist.
        annotations = dataclasses.replace(annotations, strays=())
    return zip(refs, (outcome for _, outcome in own), strict=True), annotations


def _holding_its_files(ref: EpisodeRef, written: Mapping[str, str]) -> list[str]:
    """The ids of written episodes that share a file with this one. Building it would store those frames twice."""
    return [written[file.uri] for file in ref.files if file.uri in written]


def plan_episodes(job: Job, found: Iterable[EpisodeRef]) -> Plan:
    """The episodes still to do, with their final ids. Failed ones are tried again."""
    # Without shards the ledger holds only rejections, and those do not hold under other settings.
    afresh = job.options.overwrite or (not job.shards_before and read_state(job.files.record) != job.record)
    earlier: Iterable[Outcome] = () if afresh else read_ledger(job.files, job.shards_before)
    source, written = get_source(job.source), {}
    if source.joins_files:
        earlier = list(earlier)
        tags = (each.episode for each in earlier if each.kind == "written")
        written = {place: tag.id for tag in tags for place in (tag.location, *tag.parts)}
    every = match_episodes(found, earlier, source.global_ids)
    if (first := next(every, None)) is None:
        raise UsageError(f"the inputs hold no {job.source} episodes")
    chosen: Iterable[Match] = itertools.chain([first], every)
    annotations = None
    if job.settings.annotations:
        chosen, annotations = _annotated(job, list(chosen))
    else:
        chosen = _own_share(job, chosen)
    to_do, changed, rounds, place = Spool[EpisodeRef](), [], collections.Counter[int](), -1
    for place, (ref, outcome) in enumerate(chosen):
        if outcome and outcome.kind == "written":
            changed += [ref.id] * _changed(ref, outcome.episode)
        elif written and (holders := _holding_its_files(ref, written)):
            changed += holders
        elif (
            not outcome
            or outcome.kind == "failed"
            or ref.location != outcome.episode.location
            or _changed(ref, outcome.episode)
        ):
            to_do.append(ref)
            # By its place among all the episodes, so that a killed build goes on with the same rounds.
            rounds[0 if job.options.part else place // job.options.commit_every] += 1
    to_do = Spool(with_old_shards(job, to_do)) if job.old else to_do
    finished, once_each = place + 1 - len(to_do), tuple(dict.fromkeys(changed))
    return Plan(to_do, Tally(len(to_do), finished, once_each, annotations, tuple(rounds.values())))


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
    parts = tuple(file.uri for file in ref.files) if get_source(job.source).joins_files else ()
    return EpisodeTag(ref.id, ref.location, ref.source_bytes, ref.fingerprint, split=_split(job, ref), parts=parts)
