"""Names the shards that a stream reads, so that it can go on in the same order after its dataset has grown."""

import dataclasses
from collections.abc import Mapping, Sequence

from motionshards.dataset.clips import BuiltClips, Clips
from motionshards.errors import UsageError
from motionshards.hashing import stable_hash

Snapshot = Mapping[str, str]
"""For each component, the number of its shards and a hash of them. It names no path, so a dataset may move."""


def _name(clips: Clips, datasets: Sequence[str]) -> str:
    return f"{datasets.index(clips.dataset)}/{clips.component}"


def _mark(clips: Clips) -> str:
    hashes = [shard.sha256 for shard in clips.shards] if isinstance(clips, BuiltClips) else []
    return f"{len(clips.counts)}:{stable_hash(list(map(int, clips.counts)), hashes)[:16]}"


def snapshot_of(found: Sequence[Clips], datasets: Sequence[str]) -> dict[str, str]:
    return {_name(clips, datasets): _mark(clips) for clips in found}


def as_they_were(found: Sequence[Clips], datasets: Sequence[str], snapshot: Snapshot) -> list[Clips]:
    """The components without the shards that were added since. A build adds its shards after the others."""
    earlier = []
    for clips in found:
        mark = snapshot.get(_name(clips, datasets))
        if mark is None:
            continue
        count = int(mark.partition(":")[0])
        if isinstance(clips, BuiltClips):
            clips = dataclasses.replace(clips, counts=clips.counts[:count], shards=clips.shards[:count], _held={})
        earlier.append(clips)
    if snapshot_of(earlier, datasets) != snapshot:
        raise UsageError(
            f"the shards that the stream was reading are no longer all in {', '.join(datasets)}, as after removing or "
            "replacing episodes, so its order cannot be continued; start the next epoch instead"
        )
    return earlier
