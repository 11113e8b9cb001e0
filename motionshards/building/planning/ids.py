"""Gives each episode an id that no other has, and that stays the same from build to build."""

import collections
import dataclasses
import functools
import hashlib
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from motionshards import storage
from motionshards.building.planning.search import LISTING_THREADS
from motionshards.clip import EpisodeTag
from motionshards.dataset.keys import stable_hash
from motionshards.schema.episode import EpisodeRef
from motionshards.storage import uris

_DIGEST_BYTES = 65_536


def content_digest(ref: EpisodeRef) -> str:
    """A hash of both ends of the first files: enough, with their size, to know a moved episode again."""
    return hashlib.sha256(b"".join(map(_ends, ref.files[:3]))).hexdigest()[:16]


@functools.lru_cache(maxsize=8)  # Many episodes may lie in one file.
def _ends(file: storage.Entry) -> bytes:
    starts = sorted({0, max(0, file.size - _DIGEST_BYTES)}) if file.size else ()
    return b"".join(storage.read_bytes(file.uri, start=at, end=min(file.size, at + _DIGEST_BYTES)) for at in starts)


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


def _is_gone(location: str) -> bool:
    """A location may be the stem that an episode's files share."""
    return not any(location in (each.uri, uris.stem(each.uri)) for each in storage.list_folder(uris.parent(location)))


def _moved(refs: Sequence[EpisodeRef], unclaimed: Sequence[EpisodeTag]) -> dict[str, str]:
    """The old ids of episodes that now lie somewhere else, by their new location.

    Size and digest must agree, and so must the name, unless the size alone singles out one old episode that is gone.
    """
    by_name = collections.defaultdict(list)
    for tag in sorted(unclaimed, key=lambda tag: (len(tag.id), tag.id)):
        by_name[tag.source_bytes, uris.name(tag.id)].append(tag)
    sizes = collections.Counter([ref.source_bytes for ref in refs] + [tag.source_bytes for tag in unclaimed])
    alone = {tag.source_bytes: tag for tag in unclaimed if sizes[tag.source_bytes] == 2}

    def candidates(ref: EpisodeRef) -> list[EpisodeTag]:
        names = dict.fromkeys((ref.id, _with_extension(ref)))
        tags = [(tag, name) for name in names for tag in by_name.get((ref.source_bytes, uris.name(name)), ())]
        return [tag for tag, name in tags if f"/{tag.id}".endswith(f"/{name}") or name.endswith(f"/{tag.id}")]

    def same(ref: EpisodeRef) -> list[EpisodeTag]:
        tags = candidates(ref) or [tag for tag in [alone[ref.source_bytes]] if _is_gone(tag.location)]
        try:
            digest = content_digest(ref) if tags else ""
        except OSError:
            return []
        return [tag for tag in tags if tag.digest == digest]

    suspects = [ref for ref in refs if ref.source_bytes in alone or candidates(ref)] if unclaimed else []
    new_location: dict[str, str] = {}
    with ThreadPoolExecutor(LISTING_THREADS) as pool:
        for ref, tags in zip(suspects, pool.map(same, suspects), strict=True):
            if free := next((tag for tag in tags if tag.id not in new_location), None):
                new_location[free.id] = ref.location
    return {location: id for id, location in new_location.items()}


def _with_extension(ref: EpisodeRef) -> str:
    return ref.id + ref.location.removeprefix(uris.stem(ref.location)) if ref.is_one_file else ref.id


def _with_parents(ref: EpisodeRef, name: str, count: int) -> str:
    parents = [part for part in ref.location.split("/") if part][: -1 - name.count("/")]
    if count > len(parents):
        return f"{name}~{stable_hash(ref.location, count)[:8]}"
    return "/".join([*parents[len(parents) - count :], name])


def assign_ids(
    refs: Iterable[EpisodeRef], written: Sequence[EpisodeTag] = (), *, global_ids: bool = False
) -> list[EpisodeRef]:
    """The episodes, once each, in the natural order of their final ids. `written` ones keep theirs."""
    refs = _once_each(refs)
    locations = {ref.location for ref in refs}
    final = {tag.location: tag.id for tag in written if tag.location in locations}
    fresh = [ref for ref in refs if ref.location not in final]
    unclaimed = {tag.id: tag for tag in written if tag.location not in locations}
    for ref in fresh if global_ids else ():
        if unclaimed.pop(ref.id, None):
            final[ref.location] = ref.id
    final |= _moved([ref for ref in fresh if ref.location not in final], list(unclaimed.values()))

    stems = collections.Counter(map(uris.stem, locations | {tag.location for tag in written}))
    pending = [
        (ref, _with_extension(ref) if stems[uris.stem(ref.location)] > 1 else ref.id)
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
