"""One pass over the manifests, in bounded memory: distributions, the worst episodes and typical samples."""

import bisect
import collections
import operator
import zlib
from collections.abc import Sequence
from typing import Any

from motionshards.drawing.ranking import Ranked, Scored, ranked
from motionshards.report.distribution import Distribution
from motionshards.schema.scores import SCORES

WORST_EPISODES = 10
_DRAWN_SAMPLES = 200


def _described(episode: Ranked) -> dict[str, Any]:
    return {
        "component": episode.worst.shard.component,
        **{name: getattr(episode.worst, name) for name in ("episode", "camera", "key")},
        "samples": episode.samples,
        "flagged_samples": episode.flagged,
        "score": episode.worst.weakness.score,
        "value": episode.worst.weakness.value,
    }


def _repeats(sample: Scored, others: Sequence[Scored]) -> list[int]:
    parts = map(operator.attrgetter, ("shard.component", "camera", "episode"))
    return [sum(part(sample) == part(other) for other in others) for part in parts]


class Survey:
    def __init__(self) -> None:
        self.counts = collections.Counter(samples=0, flagged_samples=0, episodes=0, flagged_episodes=0)
        self.scores = {name: Distribution(name) for name in SCORES}
        self.worst: list[Ranked] = []
        self.warned: collections.Counter[str] = collections.Counter()
        """How many episodes have each of the build's warnings."""
        self._drawn: list[tuple[int, Scored]] = []

    def add(self, episode: Sequence[Scored]) -> None:
        rank = ranked(episode)
        self.counts.update(samples=rank.samples, episodes=1)
        if rank.flagged:
            self.counts.update(flagged_samples=rank.flagged, flagged_episodes=1)
        self.warned.update({warning for sample in episode for warning in sample.warnings})
        for sample in episode:
            for name, distribution in self.scores.items():
                distribution.add(sample.quality.get(name), name in sample.flags)
            bisect.insort(self._drawn, (zlib.crc32(sample.key.encode()), sample), key=lambda each: each[0])
            del self._drawn[_DRAWN_SAMPLES:]
        if rank.worst.weakness.score:
            self.worst.append(rank)
            self.worst.sort(key=lambda each: each.worst.weakness, reverse=True)
            del self.worst[WORST_EPISODES:]

    def typical(self, count: int, besides: Sequence[Scored] = ()) -> list[Scored]:
        """From the middle half by weakness, and of as many components, cameras and episodes as can be."""
        drawn = sorted((sample for _, sample in self._drawn if sample not in besides), key=lambda each: each.weakness)
        central = sorted(range(len(drawn)), key=lambda rank: abs(2 * rank + 1 - len(drawn)))
        rest = [drawn[rank] for rank in central[: max(count, len(drawn) // 2)]]
        chosen: list[Scored] = []
        while rest and len(chosen) < count:
            chosen.append(min(rest, key=lambda sample: _repeats(sample, chosen)))
            rest.remove(chosen[-1])
        return chosen

    def described(self) -> dict[str, Any]:
        return {
            **self.counts,
            "scores": {name: distribution.described() for name, distribution in self.scores.items()},
            "worst_episodes": [_described(each) for each in self.worst],
        }
