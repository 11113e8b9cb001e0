"""The episodes of a dataset, for searching and sorting. The manifests are read in the background, and only once."""

import bisect
import dataclasses
import itertools
import threading
import unicodedata
from collections.abc import Container, Sequence
from typing import Any

from motionshards.arguments import checked_names
from motionshards.dataset.index import Index, Shard
from motionshards.dataset.manifest import read_manifest
from motionshards.drawing.ranking import Ranked, Scored, episodes_of, ranked
from motionshards.errors import MotionShardsError, UsageError
from motionshards.schema.scores import SCORES, Weakness
from motionshards.storage import uris
from motionshards.wording import readable

PAGE_ROWS = 50


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


@dataclasses.dataclass(frozen=True, slots=True)
class _Row:
    rank: Ranked
    text: str
    """What is searched."""
    worst: dict[str, float]
    """Each score's worst value among the episode's samples."""

    def weakness(self, sort: str) -> Weakness:
        """By one score, or else by the weakest. An episode that lacks the score comes after all that have it."""
        if sort not in SCORES:
            return self.rank.worst.weakness
        if sort not in self.worst:
            return Weakness(badness=-1)
        return Weakness(False, SCORES[sort].badness(self.worst[sort]), sort, self.worst[sort])

    def described(self, sort: str, marked: Container[str]) -> dict[str, Any]:
        sample, weakness = self.rank.worst, self.weakness(sort)
        return {
            "component": sample.shard.component,
            "episode": readable(sample.episode),
            "language": sample.language[:200],
            "flagged": self.rank.flagged,
            "marked": sample.episode in marked,
            "score": weakness.score,
            "value": weakness.value,
        }


def _row(episode: Sequence[Scored]) -> _Row:
    worst = {}
    for name, score in SCORES.items():
        if known := [value for sample in episode if (value := sample.quality.get(name)) is not None]:
            worst[name] = max(known, key=score.badness)
    return _Row(ranked(episode), _folded(f"{readable(episode[0].episode)}\n{episode[0].language}"), worst)


class Catalogue:
    def __init__(self, dataset: str, index: Index) -> None:
        self._dataset, self._index = dataset, index
        self._rows: list[_Row] = []
        self._samples_read, self._problem, self._closed = 0, "", False
        self._reading, self._lock = threading.Thread(target=self._read_all, daemon=True), threading.Lock()

    def _read_all(self) -> None:
        try:
            for episode in episodes_of(self._dataset, self._index.shards):
                if self._closed:
                    return
                self._rows.append(_row(episode))
                self._samples_read += len(episode)
        except MotionShardsError as error:
            self._problem = str(error)

    def _begin(self) -> None:
        with self._lock:
            if self._reading.ident is None:
                self._reading.start()

    def close(self) -> None:
        self._closed = True

    def search(self, words: str, sort: str, start: int, marked: Container[str] = (), marks: str = "") -> dict[str, Any]:
        """One page of the episodes read so far whose id or task has all the words.

        `sort` is `worst`, as `inspect` ranks, or a score. `marks` keeps only the `marked` or the `unmarked`.
        """
        checked_names("score", sort or None, ("worst", *SCORES))
        self._begin()
        self._reading.join(0.2)
        share_read, rows = self._samples_read / sum(shard.samples for shard in self._index.shards), self._rows[:]
        known = set().union(*(row.worst for row in rows))
        for word in _folded(words).split():
            rows = [row for row in rows if word in row.text]
        if marks:
            rows = [row for row in rows if (row.rank.worst.episode in marked) == (marks == "marked")]
        if sort:
            rows.sort(key=lambda row: row.weakness(sort), reverse=True)
        return {
            "rows": [row.described(sort, marked) for row in rows[start : start + PAGE_ROWS]],
            "matches": len(rows),
            "scores": [name for name in SCORES if name in known],
            "share_read": share_read,
            "problem": self._problem,
        }

    def _by_halving(self, shards: list[Shard], name: str) -> tuple[Shard, str] | None:
        """One build adds its episodes in the order of their ids, so a few manifests are enough to find one."""

        def last_id(shard: Shard) -> Any:
            return uris.natural_order(read_manifest(self._dataset, shard)[-1]["episode"])

        shard = shards[min(bisect.bisect_left(shards, uris.natural_order(name), key=last_id), len(shards) - 1)]
        return (shard, name) if any(each["episode"] == name for each in read_manifest(self._dataset, shard)) else None

    def locate(self, component: str | None, name: str | None) -> tuple[Shard, str]:
        """A shard that holds the episode, or the first episode, and its id. `name` is the id as `readable` has it."""
        components = checked_names("component", component, self._index.components)
        shards = [shard for shard in self._index.shards if shard.component in components]
        if not shards:
            raise UsageError(f"{self._dataset} has no samples{f' in {component}' if component else ''}")
        if name is None:
            return shards[0], read_manifest(self._dataset, shards[0])[0]["episode"]
        shards.sort(key=lambda shard: (shard.component, shard.split))
        for _, part in itertools.groupby(shards, lambda shard: (shard.component, shard.split)):
            if found := self._by_halving(list(part), name):
                return found
        self._begin()
        while True:
            finished = not self._reading.is_alive()
            for sample in [row.rank.worst for row in self._rows]:
                if sample.shard.component in components and readable(sample.episode) == name:
                    return sample.shard, sample.episode
            if finished:
                raise UsageError(self._problem or f"{self._dataset} has no episode {name!r}")
            self._reading.join(1)
