"""Decides which of the episodes found are this build's to do."""

import collections
import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from motionshards.building.committing.ledger import BY_ENDS, Outcome, read_ledger
from motionshards.building.job import Job
from motionshards.building.planning.matching import Match, match_episodes
from motionshards.building.planning.recordings import Recordings
from motionshards.building.planning.records import differences
from motionshards.building.planning.spool import Spool
from motionshards.building.running.reusing import with_old_shards
from motionshards.clip import EpisodeTag
from motionshards.dataset.index import Index, find_index
from motionshards.errors import UsageError
from motionshards.hashing import fraction, stable_hash
from motionshards.schema.episode import EpisodeRef
from motionshards.sources import get_source
from motionshards.sources.annotations.matching import Matches, with_annotations
from motionshards.storage.threads import read_ahead


@dataclasses.dataclass(frozen=True)
class Tally:
    """What planning saw. The last step holds the outcomes against it, so that no episode can vanish."""

    to_do: int
    finished: int
    """Written, rejected or removed before this build."""
    changed: tuple[str, ...] = ()
    """Written episodes that are to be replaced, since their files or annotations are no longer the same."""
    gone: tuple[str, ...] = ()
    """Written episodes whose recordings are no longer there, or only in part."""
    annotations: Matches | None = None
    rounds: tuple[int, ...] = dataclasses.field(default=(), compare=False)
    """How many of the episodes to do go into each commit."""


@dataclasses.dataclass(frozen=True)
class Plan:
    to_do: Sequence[EpisodeRef]
    tally: Tally
    moved: Sequence[Outcome] = ()
    """The new outcomes of the episodes that lie elsewhere now, or whose files were written with the same bytes."""

    def rounds(self) -> list["Plan"]:
        """A plan for each commit, and at least one. What planning saw of the other episodes goes with the first."""
        refs = iter(self.to_do)
        first, *later = (Spool(itertools.islice(refs, size)) for size in self.tally.rounds or (0,))
        opening = Plan(first, dataclasses.replace(self.tally, to_do=len(first)))
        return [opening, *(Plan(each, Tally(len(each), 0)) for each in later)]


def removed_episodes(dataset: str, index: Index, component: str) -> list[Outcome]:
    if component not in index.components or "removed" not in index.components[component]["episodes"]:
        return []
    return [each for each in read_ledger(dataset, index, component) if each.kind == "removed"]


def outcomes_that_hold(job: Job, index: Index) -> Iterable[Outcome]:
    """Those of earlier commands. A rejection under other settings does not hold, and a removal always does."""
    record = index.components.get(job.component)
    if record and not job.options.overwrite and (index.shards_of(job.component) or not differences(record, job.record)):
        return read_ledger(job.output, index, job.component)
    return removed_episodes(job.output, index, job.component)


def _own_share(job: Job, matches: Iterable[Match]) -> Iterator[Match]:
    share, shares = job.options.part or (0, 1)
    for ref, outcome in itertools.islice(matches, job.options.limit):
        if shares == 1 or int(fraction("part", ref.id) * shares) == share:
            yield ref, outcome


def _annotated(job: Job, every: list[Match], earlier: Iterable[Outcome]) -> tuple[Iterable[Match], Matches]:
    own = list(_own_share(job, every))
    known = {each.episode.id for each in earlier} | {ref.id for ref, _ in every}
    refs, annotations = with_annotations([ref for ref, _ in own], str(job.settings.annotations), known)
    if job.options.limit and len(every) >= job.options.limit:  # The search ended early, so other episodes may exist.
        annotations = dataclasses.replace(annotations, strays=())
    return zip(refs, (outcome for _, outcome in own), strict=True), annotations


class _Review:
    """Holds each episode found against what earlier commands made of it."""

    def __init__(self, job: Job, index: Index, earlier: Sequence[Outcome], recordings: Recordings) -> None:
        self._job, self._recordings = job, recordings
        self.changed: list[str] = []
        self.broken_up: set[str] = set()
        self.moved = Spool[Outcome]()
        removed = [each for name in index.components for each in removed_episodes(job.output, index, name)]
        self._removed_places = {place for each in removed for place in (each.episode.location, *each.episode.parts)}
        self._holders: Mapping[str, EpisodeTag] = {}
        if recordings.source.joins_files:
            tags = (each.episode for each in earlier if each.kind == "written")
            self._holders = {place: tag for tag in tags for place in (tag.location, *tag.parts)}

    def is_to_do(self, ref: EpisodeRef, outcome: Outcome | None) -> bool:
        tag = tag_episode(self._job, ref)
        if outcome and outcome.kind == "removed":
            if outcome.episode.location != ref.location:
                self._note(outcome, location=ref.location, parts=tag.parts)
            return False
        # Files may come to be grouped anew. An episode replaces those that it holds whole, and never a larger one.
        holders = {self._holders[part] for part in tag.parts if part in self._holders}
        if outcome and outcome.kind == "written":
            if self._is_current(ref, tag, outcome):
                return False
            holders.add(outcome.episode)
        elif self._removed_places.intersection((ref.location, *tag.parts)):  # It was removed under another name.
            return False
        larger = {each.id for each in holders if each.id != ref.id and not set(tag.parts).issuperset(each.parts)}
        if larger:
            self.broken_up |= larger
            return False
        self.changed += sorted(each.id for each in holders)
        if outcome and outcome.kind == "rejected":
            return (tag.location, tag.fingerprint) != (outcome.episode.location, outcome.episode.fingerprint)
        return True

    def _is_current(self, ref: EpisodeRef, tag: EpisodeTag, outcome: Outcome) -> bool:
        """Whether a written episode's samples are those of the files as they are now."""
        old = outcome.episode
        fingerprint = ref.fingerprint if old.digest.startswith(BY_ENDS) else tag.fingerprint
        if (old.location, old.fingerprint) == (ref.location, fingerprint) and not outcome.reason:
            return True
        if old.annotations and not self._job.settings.annotations:
            raise UsageError(
                f"episode {old.id} was built with --annotations; repeat it, or name an empty folder to drop them"
            )
        if old.annotations == tag.annotations and self._recordings.is_same(ref, old):
            content = self._recordings.content(ref)
            place = {"location": tag.location, "fingerprint": tag.fingerprint, "parts": tag.parts}
            self._note(dataclasses.replace(outcome, stage="", reason=""), **place, **vars(content))
            return True
        if old.location != ref.location:  # If this build is killed, the next must still know the episode.
            self._note(outcome, location=ref.location, fingerprint="", parts=tag.parts)
        return False

    def _note(self, outcome: Outcome, **tag: Any) -> None:
        self.moved.append(dataclasses.replace(outcome, episode=dataclasses.replace(outcome.episode, **tag)))


def plan_episodes(job: Job, found: Iterable[EpisodeRef]) -> Plan:
    """The episodes still to do, with their final ids. Failed ones are tried again. Nothing is written."""
    index, recordings = find_index(job.output) or Index(), Recordings(job.source, job.settings)
    earlier = Spool(outcomes_that_hold(job, index))
    every = match_episodes(found, earlier, recordings)
    first = next(every, None)
    if first is None:
        raise UsageError(f"the inputs hold no {job.source} episodes")
    chosen: Iterable[Match] = itertools.chain([first], every)
    annotations = None
    if job.settings.annotations:
        chosen, annotations = _annotated(job, list(chosen), earlier)
    else:
        chosen = _own_share(job, chosen)

    review, to_do = _Review(job, index, earlier, recordings), Spool[EpisodeRef]()
    rounds: collections.Counter[int] = collections.Counter()
    met: set[str] = set()
    for place, (ref, outcome) in enumerate(chosen):
        met.add(ref.id)
        if review.is_to_do(ref, outcome):
            to_do.append(ref)
            # By its place among all the episodes, so that a killed build goes on with the same rounds.
            rounds[0 if job.options.part else place // job.options.commit_every] += 1
    gone = set(review.broken_up)
    if not (job.options.part or job.options.limit):
        unmet = Spool(each.episode for each in earlier if each.kind == "written" and each.episode.id not in met)
        gone |= {tag.id for tag, is_gone in zip(unmet, read_ahead(recordings.is_gone, unmet), strict=True) if is_gone}
    if job.old:
        to_do = Spool(with_old_shards(job, to_do))
    finished = len(met) - len(to_do)
    changed, sizes = tuple(review.changed), tuple(rounds.values())
    tally = Tally(len(to_do), finished, changed, tuple(sorted(gone)), annotations, sizes)
    return Plan(to_do, tally, review.moved)


def split_by_hash(splits: Iterable[Sequence[Any]], seed: int, episode_id: str) -> str:
    """`splits` has the name and the share of each."""
    shares = [(name, share) for name, share in splits if share]
    left = fraction("split", seed, episode_id)
    for name, share in shares[:-1]:
        left -= share
        if left < 0:
            return name
    return shares[-1][0]


def tag_episode(job: Job, ref: EpisodeRef) -> EpisodeTag:
    """All that is known of an episode without reading it."""
    source, split = get_source(job.source), ref.split or "train"
    if job.settings.splits is not None:
        split = split_by_hash(job.settings.splits, job.settings.seed, ref.id)
    return EpisodeTag(
        ref.id,
        ref.location,
        ref.source_bytes,
        fingerprint=stable_hash(ref.fingerprint, ref.stamps, source.facts(ref))[:12],
        annotations=ref.annotations_digest,
        split=split,
        parts=tuple(file.uri for file in ref.files) if source.joins_files else (),
    )
