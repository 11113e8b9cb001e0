"""Pairs each episode found with what earlier builds made of it, in memory that a million episodes do not exhaust.

Two episodes can contend for an id only if their names start alike. So very many are divided by a hash of that
start, and each part gets its ids alone.
"""

import collections
import heapq
import re
import zlib
from collections.abc import Iterable, Iterator

from motionshards.building.committing.ledger import Outcome
from motionshards.building.planning.ids import assign_ids
from motionshards.building.planning.recordings import Recordings
from motionshards.building.planning.spool import Spool
from motionshards.clip import EpisodeTag
from motionshards.schema.episode import EpisodeRef
from motionshards.storage import uris

Match = tuple[EpisodeRef, Outcome | None]
PART_SIZE = 40_000


def _part_of(episode_id: str, parts: int) -> int:
    return zlib.crc32(ascii(re.split(r"[.~]", uris.name(episode_id))[0]).encode()) % parts


def _perhaps_renamed(refs: list[Spool[EpisodeRef]], outcomes: list[Spool[Outcome]]) -> dict[int, list[Outcome]]:
    """Written episodes that are not where they were, by the part of the one new episode that has their size."""
    if len(refs) == 1 or not any(outcomes):
        return {}
    sizes: collections.Counter[int] = collections.Counter()
    part_with: dict[int, int] = {}
    gone: Spool[Outcome] = Spool()
    for part, earlier in enumerate(outcomes):
        written = {each.episode.location: each for each in earlier if each.keeps_its_id}
        fresh = {ref.location: ref.source_bytes for ref in refs[part]}
        gone.extend(each for location, each in written.items() if fresh.pop(location, None) is None)
        sizes.update(fresh.values())
        part_with |= dict.fromkeys(fresh.values(), part)
    sizes.update(each.episode.source_bytes for each in gone)
    elsewhere = collections.defaultdict(list)
    for each in gone:
        size, own_part = each.episode.source_bytes, _part_of(each.episode.id, len(refs))
        if sizes[size] == 2 and part_with.get(size, own_part) != own_part:
            elsewhere[part_with[size]].append(each)
    return elsewhere


def match_episodes(found: Iterable[EpisodeRef], earlier: Iterable[Outcome], recordings: Recordings) -> Iterator[Match]:
    """The episodes once each, with their final ids and in the natural order of those."""
    found, earlier = Spool(found), Spool(earlier)
    count = 1 + (len(found) + len(earlier)) // PART_SIZE
    refs: list[Spool[EpisodeRef]] = [Spool() for _ in range(count)]
    outcomes: list[Spool[Outcome]] = [Spool() for _ in range(count)]
    for ref in found:
        refs[_part_of(ref.id, count)].append(ref)
    for outcome in earlier:
        outcomes[_part_of(outcome.episode.id, count)].append(outcome)
    del found, earlier
    renamed, parts = _perhaps_renamed(refs, outcomes), []
    for part in range(count):
        by_id = {each.episode.id: each for each in (*outcomes[part], *renamed.get(part, ()))}
        written: list[EpisodeTag] = [each.episode for each in by_id.values() if each.keeps_its_id]
        named = assign_ids(refs[part], written, recordings) if refs[part] else []
        parts.append(Spool((ref, by_id.get(ref.id)) for ref in named))
        refs[part], outcomes[part] = Spool(), Spool()
    return heapq.merge(*parts, key=lambda match: uris.natural_order(match[0].id))
