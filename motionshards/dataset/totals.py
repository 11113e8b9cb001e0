"""A dataset's counts."""

import collections
from collections.abc import Mapping
from typing import Any

from motionshards.dataset.index import Index


def totals_of(index: Index, *components: str) -> dict[str, Any]:
    """Counts over some components, from dataset.json alone."""
    records = {name: index.components[name] for name in components}
    shards = [shard for shard in index.shards if shard.component in records]
    splits: collections.Counter[str] = collections.Counter()
    for shard in shards:
        splits[shard.split] += shard.samples
    kinds = ("written", "rejected", "failed")
    return {
        "episodes": {kind: sum(record["episodes"][kind] for record in records.values()) for kind in kinds},
        "frames": sum(record["frames"] for record in records.values()),
        "samples": splits.total(),
        "splits": dict(sorted(splits.items())),
        "shards": len(shards),
        "bytes": sum(shard.bytes for shard in shards),
    }


def cut_short(name: str, record: Mapping[str, Any]) -> str | None:
    """What to say of a component whose last build stopped at --limit."""
    if "limit" not in record:
        return None
    return (
        f"This is only a part: {name} was built with --limit {record['limit']}, and its input may have more episodes."
    )
