"""The summary that `build` ends with and `inspect` prints."""

import collections
from collections.abc import Iterator

from motionshards import uris
from motionshards.building.committing import read_seconds
from motionshards.shards import layout
from motionshards.shards.index import Index, read_index


def readable_bytes(count: float) -> str:
    power = min(max(0, len(str(int(count))) - 1) // 3, 4)
    return f"{count / 1000**power:.1f} {'kMGT'[power - 1]}B" if power else f"{count:.0f} B"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _component_lines(dataset: str, index: Index, name: str) -> Iterator[str]:
    record, shards = index.components[name], index.shards_of(name)
    episodes, size = record["episodes"], sum(shard.bytes for shard in shards)
    splits: collections.Counter[str] = collections.Counter()
    for shard in shards:
        splits[shard.split] += shard.samples
    seconds = read_seconds(layout.ComponentFiles(dataset, name), len(shards))
    rows = {
        "episodes": ", ".join(f"{episodes[kind]:,} {kind}" for kind in ("written", "rejected", "failed")),
        "frames": f"{record['frames']:,}",
        "samples": ", ".join(f"{count:,} {split}" for split, count in sorted(splits.items())),
        "bytes": f"{size:,} ({readable_bytes(size)}) in {counted(len(shards), 'shard')}",
        "fields": ", ".join(record["fields"]),
        "seconds": ", ".join(f"{stage} {spent:.1f}" for stage, spent in seconds.most_common()),
    }
    yield f"component {name} (source {record['source']})"
    yield from (f"  {label:9} {text}" for label, text in rows.items() if text)
    for field, reasons in record["absent"].items():
        for why, count in reasons.items():
            yield f"  {'absent':9} {field} in {counted(count, 'episode')}: {why}"
    if episodes["rejected"] or episodes["failed"]:
        yield f"  {'left out':9} see {uris.join(dataset, layout.FAILURES)}"


def summary_text(dataset: str) -> str:
    dataset = uris.absolute(dataset)
    index = read_index(dataset)
    lines = (line for name in sorted(index.components) for line in _component_lines(dataset, index, name))
    return "\n".join([f"dataset {dataset}", *lines])
