"""One pass over the manifests, in bounded memory: distributions, the worst episodes and typical samples."""

import bisect
import collections
import dataclasses
import itertools
import operator
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

from motionshards.dataset.index import Shard
from motionshards.dataset.manifest import SampleEntry, read_manifest
from motionshards.report.distribution import Distribution
from motionshards.schema.scores import SCORES, Weakness, weakness_of
from motionshards.storage.threads import read_ahead

WORST_EPISODES = 10
_DRAWN_SAMPLES = 200


@dataclasses.dataclass(frozen=True)
class Scored:
    """A manifest's sample, without its members."""

    shard: Shard
    key: str
    episode: str
    camera: str
    first_frame: int
    quality: dict[str, float | None]
    flags: list[str]
    weakness: Weakness


def _scored(shard: Shard, entry: SampleEntry) -> Scored:
    listed = {name: entry[name] for name in ("key", "episode", "camera", "first_frame", "quality")}
    return Scored(shard, **listed, flags=entry.get("quality_flags", []), weakness=weakness_of(entry))


def _samples(dataset: str, shards: Sequence[Shard]) -> Iterator[Scored]:
    def read(shard: Shard) -> list[Scored]:
        return [_scored(shard, entry) for entry in read_manifest(dataset, shard)]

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
            "score": sample.weakness.score,
            "value": sample.weakness.value,
        }


def _repeats(sample: Scored, others: Sequence[Scored]) -> list[int]:
    parts = map(operator.attrgetter, ("shard.component", "camera", "episode"))
    return [sum(part(sample) == part(other) for other in others) for part in parts]


class Survey:
    def __init__(self) -> None:
        self.counts = collections.Counter(samples=0, flagged_samples=0, episodes=0, flagged_episodes=0)
        self.scores = {name: Distribution(name) for name in SCORES}
        self.worst: list[WorstEpisode] = []
        self._drawn: list[tuple[int, Scored]] = []

    def add(self, episode: Sequence[Scored]) -> None:
        flagged = sum(bool(sample.flags) for sample in episode)
        self.counts.update(samples=len(episode), flagged_samples=flagged, episodes=1, flagged_episodes=int(flagged > 0))
        for sample in episode:
            for name, distribution in self.scores.items():
                distribution.add(sample.quality.get(name), name in sample.flags)
            bisect.insort(self._drawn, (zlib.crc32(sample.key.encode()), sample), key=lambda each: each[0])
            del self._drawn[_DRAWN_SAMPLES:]
        worst = max(episode, key=lambda sample: sample.weakness)
        if worst.weakness.score:
            self.worst.append(WorstEpisode(worst, len(episode), flagged))
            self.worst.sort(key=lambda each: each.sample.weakness, reverse=True)
            del self.worst[WORST_EPISODES:]

    def typical(self, count: int, besides: Sequence[Scored] = ()) -> list[Scored]:
        """From the middle half by weakness, and of as many components, cameras and episodes as can be."""
        ranked = sorted((sample for _, sample in self._drawn if sample not in besides), key=lambda each: each.weakness)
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
