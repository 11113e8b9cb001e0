"""Knows an episode again after it has been moved, copied or renamed."""

import collections
from collections.abc import Sequence

from motionshards.building.planning.recordings import Recordings
from motionshards.clip import EpisodeTag
from motionshards.schema.episode import EpisodeRef
from motionshards.storage import uris


def with_extension(ref: EpisodeRef) -> str:
    if not ref.is_one_file:
        return ref.id
    return ref.id + ref.location.removeprefix(uris.stem(ref.location))


def _endings(episode_id: str) -> list[str]:
    """`a/b` gives `a/b` and `b`."""
    parts = episode_id.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _move(ref: EpisodeRef, tag: EpisodeTag) -> tuple[str, str]:
    """The folder that was moved and where it went, if the one episode is the other."""
    old, new = tag.location.split("/"), ref.location.split("/")
    while old and new and old[-1] == new[-1]:
        del old[-1], new[-1]
    return "/".join(old), "/".join(new)


class _Namesakes:
    """Finds the old episodes that a new one would share its id with, if their inputs had had other roots."""

    def __init__(self, tags: Sequence[EpisodeTag]) -> None:
        self._by_id = {tag.id: tag for tag in tags}
        self._by_ending = collections.defaultdict(list)
        for tag in sorted(tags, key=lambda tag: (len(tag.id), tag.id)):
            for ending in _endings(tag.id):
                self._by_ending[ending].append(tag)

    def of(self, ref: EpisodeRef) -> list[EpisodeTag]:
        tags: list[EpisodeTag] = []
        for name in dict.fromkeys((ref.id, with_extension(ref))):
            tags += self._by_ending.get(name, ())
            tags += [self._by_id[ending] for ending in _endings(name)[1:] if ending in self._by_id]
        return tags


def old_ids(refs: Sequence[EpisodeRef], unclaimed: Sequence[EpisodeTag], recordings: Recordings) -> dict[str, str]:
    """The ids of the `unclaimed` episodes that are among `refs`, by their new location.

    An episode is the same if all its bytes are, and it kept its name or else left its old place. One that has
    changed too must have done both, and either kept most of its bytes or moved with as many unchanged neighbours.
    Anything else is a new episode, since to mistake it for an old one would lose that one's samples.
    """
    if not unclaimed:
        return {}
    namesakes = _Namesakes(unclaimed)
    sizes = collections.Counter([ref.source_bytes for ref in refs] + [tag.source_bytes for tag in unclaimed])
    only_of_size = {tag.source_bytes: tag for tag in unclaimed if sizes[tag.source_bytes] == 2}
    locations: dict[str, str] = {}
    unchanged: collections.Counter[tuple[str, str]] = collections.Counter()
    unknown = []
    for ref in refs:
        candidates = namesakes.of(ref)
        renamed = only_of_size.get(ref.source_bytes)
        if renamed and recordings.is_gone(renamed):
            candidates.append(renamed)
        same = next((tag for tag in candidates if tag.id not in locations and recordings.is_same(ref, tag)), None)
        if same:
            locations[same.id] = ref.location
            unchanged[_move(ref, same)] += 1
        else:
            unknown.append(ref)

    pairs = [(ref, tag) for ref in unknown for tag in namesakes.of(ref) if tag.id not in locations]
    changed = collections.Counter(_move(ref, tag) for ref, tag in pairs)
    ids = {location: episode_id for episode_id, location in locations.items()}
    for ref, tag in pairs:
        if ref.location in ids or tag.id in locations or not recordings.is_gone(tag):
            continue
        with_neighbours = unchanged[_move(ref, tag)] >= changed[_move(ref, tag)]
        was_never_read = not tag.digest  # It was removed before it was built, so nothing can be lost.
        if with_neighbours or was_never_read or recordings.content(ref).is_mostly(tag):
            ids[ref.location], locations[tag.id] = tag.id, ref.location
    return ids
