"""The episodes of a dataset, for searching and sorting. The manifests are read in the background, and only once."""

import bisect
import dataclasses
import itertools
import threading
import unicodedata
from typing import Any

from motionshards.arguments import checked_names
from motionshards.dataset.index import Index, Shard
from motionshards.dataset.manifest import SampleEntry, read_manifest
from motionshards.errors import MotionShardsError, UsageError
from motionshards.schema.scores import SCORES
from motionshards.storage import uris
from motionshards.storage.threads import read_ahead
from motionshards.wording import readable

PAGE_ROWS = 50


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


@dataclasses.dataclass(slots=True)
class _Row:
    shard: Shard
    """The first that holds the episode."""
    id: str
    language: str
    text: str
    """What is searched."""
    flagged: int = 0
    worst: dict[str, float] = dataclasses.field(default_factory=dict)
    """Each score's worst value among the episode's samples."""

    def add(self, entry: SampleEntry) -> None:
        self.flagged += bool(entry.get("quality_flags"))
        for score, value in entry["quality"].items():
            if value is not None and score in SCORES:
                self.worst[score] = max(value, self.worst.get(score, value), key=SCORES[score].badness)


class Catalogue:
    def __init__(self, dataset: str, index: Index) -> None:
        self._dataset, self._index = dataset, index
        self._rows: list[_Row] = []
        self._shards_read, self._problem, self._closed = 0, "", False
        self._reading, self._lock = threading.Thread(target=self._read_all, daemon=True), threading.Lock()

    def _read_all(self) -> None:
        shards, rows = self._index.shards, self._rows
        try:
            manifests = read_ahead(lambda shard: read_manifest(self._dataset, shard), shards)
            for shard, entries in zip(shards, manifests, strict=True):
                if self._closed:
                    return
                for entry in entries:
                    if not rows or (rows[-1].shard.component, rows[-1].id) != (shard.component, entry["episode"]):
                        language = entry.get("language") or ""
                        text = _folded(f"{readable(entry['episode'])}\n{language}")
                        rows.append(_Row(shard, entry["episode"], language, text))
                    rows[-1].add(entry)
                self._shards_read += 1
        except MotionShardsError as error:
            self._problem = str(error)

    def _begin(self) -> None:
        with self._lock:
            if self._reading.ident is None:
                self._reading.start()

    def close(self) -> None:
        self._closed = True

    def search(self, words: str, sort: str, start: int) -> dict[str, Any]:
        """One page of the episodes read so far whose id or task has all the words. `sort` puts the worst first."""
        checked_names("score", sort or None, SCORES)
        self._begin()
        self._reading.join(0.2)
        share_read, rows = self._shards_read / len(self._index.shards), self._rows[:]
        for word in _folded(words).split():
            rows = [row for row in rows if word in row.text]
        if sort:
            rows.sort(key=lambda row: (0, -SCORES[sort].badness(row.worst[sort])) if sort in row.worst else (1, 0))
        listed = [
            {
                "component": row.shard.component,
                "episode": readable(row.id),
                "language": row.language[:200],
                "flagged": row.flagged,
                "value": row.worst.get(sort),
            }
            for row in rows[start : start + PAGE_ROWS]
        ]
        return {"rows": listed, "matches": len(rows), "share_read": share_read, "problem": self._problem}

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
            for row in self._rows[:]:
                if row.shard.component in components and readable(row.id) == name:
                    return row.shard, row.id
            if finished:
                raise UsageError(self._problem or f"{self._dataset} has no episode {name!r}")
            self._reading.join(1)
