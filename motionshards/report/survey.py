"""One pass over the manifests, in bounded memory: distributions, the worst episodes and typical samples."""

import bisect
import dataclasses
import itertools
import operator
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

from motionshards.dataset.filters import SCORES
from motionshards.dataset.index import Shard
from motionshards.dataset.manifest import SampleEntry, read_manifest
from motionshards.quality.flags import LIMITS
from motionshards.report.scores import Distribution
from motionshards.storage.threads import read_ahead

WORST_EPISODES = 10
_DRAWN_SAMPLES = 200


@dataclasses.dataclass(frozen=True)
class Scored:
    """A manifest's sample, without its members."""

    shard: Shard
    position: int
    key: str
    episode: str
    camera: str
    quality: dict[str, float | None]
    flags: list[str]
    weakest: str | None
    """The score that speaks most against it."""
    badness: tuple[bool, float]
    """Flagged samples come last; then by an error's share of its limit, or the share of flow or tracks lost."""


def _scored(shard: Shard, position: int, entry: SampleEntry) -> Scored:
    quality, flags = entry["quality"], entry["quality_flags"]
    against = {
        name: quality[name] / LIMITS[name] if name in LIMITS else 1 - quality[name]
        for name in flags or (*LIMITS, "valid_flow", "visible_tracks")
        if quality.get(name) is not None
    }
    weakest = max(against, key=against.__getitem__, default=None)
    names = entry["key"], entry["episode"], entry["camera"]
    return Scored(shard, position, *names, quality, flags, weakest, (bool(flags), max(against.values(), default=0)))


def _samples(dataset: str, shards: Sequence[Shard]) -> Iterator[Scored]:
    def read(shard: Shard) -> list[Scored]:
        return [_scored(shard, *each) for each in enumerate(read_manifest(dataset, shard))]

    return itertools.chain.from_iterable(read_ahead(read, shards))


def episodes_of(dataset: str, shards: Sequence[Shard]) -> Iterator[list[Scored]]:
    """Packing keeps an episode's samples together, though they may span shards."""
    for _, samples in itertools.groupby(_samples(dataset, shards), lambda each: (each.shard.component, each.episode)):
        yield list(samples)


@dataclasses.dataclass(frozen=True)
class WorstEpisode:
    sample: Scored
    """Its worst."""
    samples: int
    flagged: int

    def described(self) -> dict[str, Any]:
        sample = self.sample
        return {
            "component": sample.shard.component,
            **{name: getattr(sample, name) for name in ("episode", "camera", "key")},
            "samples": self.samples,
            "flagged_samples": self.flagged,
            "score": sample.weakest,
            "value": sample.quality[sample.weakest or ""],
        }


def _repeats(sample: Scored, others: Sequence[Scored]) -> list[int]:
    parts = map(operator.attrgetter, ("shard.component", "camera", "episode"))
    return [sum(part(sample) == part(other) for other in others) for part in parts]


class Survey:
    def __init__(self) -> None:
        self.counts = dict.fromkeys(("samples", "flagged_samples", "episodes", "flagged_episodes"), 0)
        self.scores = {name: Distribution(name) for name in SCORES}
        self.worst: list[WorstEpisode] = []
        self._drawn: list[tuple[int, Scored]] = []

    def add(self, episode: Sequence[Scored]) -> None:
        flagged = sum(bool(sample.flags) for sample in episode)
        for name, count in zip(self.counts, (len(episode), flagged, 1, flagged > 0), strict=True):
            self.counts[name] += count
        for sample in episode:
            for name, distribution in self.scores.items():
                distribution.add(sample.quality.get(name), name in sample.flags)
            bisect.insort(self._drawn, (zlib.crc32(sample.key.encode()), sample), key=lambda each: each[0])
            del self._drawn[_DRAWN_SAMPLES:]
        if (worst := max(episode, key=lambda sample: sample.badness)).weakest:
            self.worst.append(WorstEpisode(worst, len(episode), flagged))
            self.worst.sort(key=lambda each: each.sample.badness, reverse=True)
            del self.worst[WORST_EPISODES:]

    def typical(self, count: int, besides: Sequence[Scored] = ()) -> list[Scored]:
        """From the middle half by badness, and of as many components, cameras and episodes as can be."""
        ranked = sorted((sample for _, sample in self._drawn if sample not in besides), key=lambda each: each.badness)
        central = sorted(range(len(ranked)), key=lambda rank: abs(2 * rank + 1 - len(ranked)))
        rest = [ranked[rank] for rank in central[: max(count, len(ranked) // 2)]]
        chosen: list[Scored] = []
        while rest and len(chosen) < count:
            chosen.append(min(rest, key=lambda sample: _repeats(sample, chosen)))
            rest.remove(chosen[-1])
        return chosen

    def described(self) -> dict[str, Any]:
        return {
            **self.counts,
            "scores": {name: distribution.described() for name, distribution in self.scores.items()},
            "worst_episodes": [each.described() for each in self.worst],
        }
