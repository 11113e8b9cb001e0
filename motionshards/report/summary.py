"""The summary that `build` ends with and `inspect` prints."""

from collections.abc import Iterator

from motionshards.dataset import layout
from motionshards.dataset.index import Index, read_index
from motionshards.dataset.seconds import read_seconds
from motionshards.dataset.totals import totals_of
from motionshards.storage import uris
from motionshards.wording import counted, readable_bytes


def _component_lines(dataset: str, index: Index, name: str) -> Iterator[str]:
    record, totals = index.components[name], totals_of(index, name)
    episodes, size = totals["episodes"], totals["bytes"]
    seconds = read_seconds(layout.ComponentFiles(dataset, name))
    rows = {
        "episodes": ", ".join(f"{count:,} {kind}" for kind, count in episodes.items()),
        "frames": f"{totals['frames']:,}",
        "samples": ", ".join(f"{count:,} {split}" for split, count in totals["splits"].items()),
        "bytes": f"{size:,} ({readable_bytes(size)}) in {counted(totals['shards'], 'shard')}",
        "fields": ", ".join(record["fields"]),
        "seconds": ", ".join(f"{stage} {spent:.1f}" for stage, spent in seconds.most_common()),
    }
    yield f"component {name} (source {record['source']})"
    yield from (f"  {label:9} {text}" for label, text in rows.items() if text)
    for field, reasons in record["absent"].items():
        for why, count in reasons.items():
            yield f"  {'absent':9} {field} in {counted(count, 'episode')}: {why}"
    for topic, counts in record.get("outcomes", {}).items():
        for text, cameras in counts.items():
            in_episodes = counted(record["episode_outcomes"][topic][text], "episode")
            yield f"  {topic:9} {text} in {in_episodes} ({counted(cameras, 'camera')})"
    if "removed" in record["episodes"]:
        yield f"  {'removed':9} {counted(record['episodes']['removed'], 'episode')}"
    if episodes["rejected"] or episodes["failed"]:
        yield f"  {'left out':9} see {uris.join(dataset, layout.FAILURES)}"


def summary_text(dataset: str) -> str:
    dataset = uris.absolute(dataset)
    index = read_index(dataset)
    lines = (line for name in sorted(index.components) for line in _component_lines(dataset, index, name))
    return "\n".join([f"dataset {dataset}", *lines])
