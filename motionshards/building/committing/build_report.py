"""What one build did, as against what the dataset now holds."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence

from motionshards.building.committing.settling import Settled
from motionshards.building.planning.episodes import Tally
from motionshards.errors import DatasetError
from motionshards.sources.annotations.matching import Matches

_SHOWN = 10


@dataclasses.dataclass(frozen=True)
class BuildReport:
    episodes: Mapping[str, int]
    """By kind: written, rejected, failed."""
    finished_before: int
    samples_computed: int
    samples_reused: int
    changed: Sequence[str]
    """The written episodes that were labelled again, because their files or annotations have changed."""
    gone: Sequence[str]
    """The written episodes whose recordings are no longer where they were. They keep their samples."""
    failures: Sequence[str]
    """The reasons of the first few."""
    warnings: Sequence[str]
    """The commonest few, each with the episodes that it concerns."""
    annotations: Matches | None
    reuse: Mapping[str, int]

    def followed_by(self, later: "BuildReport") -> "BuildReport":
        """The report of this round of a build and the next together."""
        reuse = collections.Counter(self.reuse) + collections.Counter(later.reuse)
        return dataclasses.replace(
            self,
            episodes={kind: count + later.episodes[kind] for kind, count in self.episodes.items()},
            samples_computed=self.samples_computed + later.samples_computed,
            samples_reused=self.samples_reused + later.samples_reused,
            failures=[*self.failures, *later.failures][:_SHOWN],
            warnings=[*self.warnings, *later.warnings][:_SHOWN],
            reuse=dict(sorted(reuse.items())),
        )


def some_of(ids: Sequence[str]) -> str:
    """Such as `a and 2 more`."""
    if len(ids) == 1:
        return ids[0]
    return f"{min(ids)} and {len(ids) - 1:,} more"


def build_report(tally: Tally, episodes: Sequence[Settled]) -> BuildReport:
    if len(episodes) != tally.to_do:
        raise DatasetError(
            f"{tally.to_do} episodes were planned but {len(episodes)} came through; nothing is committed"
        )
    kinds = dict.fromkeys(("written", "rejected", "failed"), 0)
    warned = collections.defaultdict(list)
    reuse: collections.Counter[str] = collections.Counter()
    for each in episodes:
        kinds[each.outcome.kind] += 1
        reuse.update(each.reuse)
        for warning in each.warnings:
            warned[warning].append(each.outcome.episode.id)
    commonest = sorted(warned, key=lambda warning: (-len(warned[warning]), warning))[:_SHOWN]
    reused = sum(each.reused for each in episodes)
    return BuildReport(
        episodes=kinds,
        finished_before=tally.finished,
        samples_computed=sum(len(each.samples) for each in episodes) - reused,
        samples_reused=reused,
        changed=tally.changed,
        gone=tally.gone,
        failures=sorted(each.outcome.reason for each in episodes if each.outcome.kind == "failed")[:_SHOWN],
        warnings=[f"{some_of(warned[warning])}: {warning}" for warning in commonest],
        annotations=tally.annotations,
        reuse=dict(sorted(reuse.items())),
    )
