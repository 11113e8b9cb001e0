"""A dataset's episodes with their scores, from the manifests alone. `inspect` and both pages rank them alike."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

from motionshards.dataset.index import Shard
from motionshards.dataset.manifest import SampleEntry, read_manifest
from motionshards.schema.scores import Weakness, weakness_of
from motionshards.storage.threads import read_ahead


@dataclasses.dataclass(frozen=True, slots=True)
class Scored:
    """A manifest's sample, without its members."""

    shard: Shard
    key: str
    episode: str
    camera: str
    first_frame: int
    quality: dict[str, float | None]
    flags: list[str]
    weakness: Weakness
    language: str
    warnings: list[str]


@dataclasses.dataclass(frozen=True, slots=True)
class Ranked:
    """An episode, which is as bad as its worst sample."""

    worst: Scored
    samples: int
    flagged: int


def ranked(episode: Sequence[Scored]) -> Ranked:
    worst = max(episode, key=lambda sample: sample.weakness)
    return Ranked(worst, len(episode), sum(bool(sample.flags) for sample in episode))


def _scored(shard: Shard, entry: SampleEntry) -> Scored:
    return Scored(
        shard,
        **{name: entry[name] for name in ("key", "episode", "camera", "first_frame", "quality")},
        flags=entry.get("quality_flags", []),
        weakness=weakness_of(entry),
        language=entry.get("language") or "",
        warnings=entry.get("warnings", []),
    )


def episodes_of(dataset: str, shards: Sequence[Shard]) -> Iterator[list[Scored]]:
    """Packing keeps an episode's samples together, though they may span shards."""
    by_shard = read_ahead(lambda shard: [_scored(shard, entry) for entry in read_manifest(dataset, shard)], shards)
    samples = itertools.chain.from_iterable(by_shard)
    for _, episode in itertools.groupby(samples, lambda each: (each.shard.component, each.episode)):
        yield list(episode)
