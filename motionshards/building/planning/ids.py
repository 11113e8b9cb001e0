"""Gives each episode an id that no other has, and that stays the same from build to build."""

import collections
import dataclasses
import os
from collections.abc import Iterable, Sequence

from motionshards.building.planning.moves import old_ids, with_extension
from motionshards.building.planning.recordings import Recordings
from motionshards.clip import EpisodeTag
from motionshards.hashing import stable_hash
from motionshards.schema.episode import EpisodeRef
from motionshards.storage import uris


def _once_each(refs: Iterable[EpisodeRef]) -> list[EpisodeRef]:
    """Drops what two inputs both reach. The outermost root, which gives the longest id, wins."""
    by_location: dict[str, EpisodeRef] = {}
    for ref in sorted(refs, key=lambda ref: (ref.location, -len(ref.id))):
        by_location.setdefault(ref.location, ref)
    counts = collections.Counter(ref.id for ref in by_location.values())
    distinct: dict[tuple[str, str], EpisodeRef] = {}
    for location, ref in by_location.items():
        may_be_link = counts[ref.id] > 1 and not uris.is_remote(location)
        real_folder = os.path.realpath(uris.parent(location)) if may_be_link else uris.parent(location)
        distinct.setdefault((ref.id, uris.join(real_folder, uris.name(location))), ref)
    return list(distinct.values())


def _with_parents(ref: EpisodeRef, name: str, count: int) -> str:
    parents = [part for part in ref.location.split("/") if part][: -1 - name.count("/")]
    if count > len(parents):
        return f"{name}~{stable_hash(ref.location, count)[:8]}"
    return "/".join([*parents[len(parents) - count :], name])


def assign_ids(refs: Iterable[EpisodeRef], written: Sequence[EpisodeTag], recordings: Recordings) -> list[EpisodeRef]:
    """The episodes, once each, in the natural order of their final ids. `written` ones keep theirs."""
    refs = _once_each(refs)
    locations = {ref.location for ref in refs}
    final = {tag.location: tag.id for tag in written if tag.location in locations}
    fresh = [ref for ref in refs if ref.location not in final]
    unclaimed = {tag.id: tag for tag in written if tag.location not in locations}
    for ref in fresh:
        if recordings.source.global_ids and ref.id in unclaimed:
            del unclaimed[ref.id]
            final[ref.location] = ref.id
    final |= old_ids([ref for ref in fresh if ref.location not in final], list(unclaimed.values()), recordings)

    stems = collections.Counter(map(uris.stem, locations | {tag.location for tag in written}))
    pending = [
        (ref, with_extension(ref) if stems[uris.stem(ref.location)] > 1 else ref.id)
        for ref in fresh
        if ref.location not in final
    ]
    taken, parents = {tag.id for tag in written}, 0
    while pending:
        wanted = [_with_parents(ref, name, parents) if parents else name for ref, name in pending]
        counts = collections.Counter(wanted)
        for (ref, _), id in zip(pending, wanted, strict=True):
            if counts[id] == 1 and id not in taken:
                final[ref.location] = id
                taken.add(id)
        pending, parents = [each for each in pending if each[0].location not in final], parents + 1
    named = (ref if ref.id == final[ref.location] else dataclasses.replace(ref, id=final[ref.location]) for ref in refs)
    return sorted(named, key=lambda ref: uris.natural_order(ref.id))
