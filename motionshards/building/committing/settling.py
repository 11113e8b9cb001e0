"""Decides an episode's outcome from all its items: whole, or not at all."""

import collections
import dataclasses
import time
from collections.abc import Iterable, Mapping
from typing import Any

from motionshards.building.committing.ledger import Outcome
from motionshards.building.running.reusing import reuse_line
from motionshards.clip import Failure, Item, StagedSample
from motionshards.errors import DatasetError
from motionshards.labels.finishing import compare_cameras


@dataclasses.dataclass(frozen=True)
class Settled:
    outcome: Outcome
    samples: tuple[tuple[str, int, Any], ...] = ()
    """The key and bytes of each, and how it compares with the other cameras, in the order in which they are packed."""
    reused: int = 0
    """How many of them an earlier build had staged."""
    seconds: Mapping[str, float] = dataclasses.field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    reuse: Mapping[str, int] = dataclasses.field(default_factory=dict)
    """With --reuse: of how many samples each line of the summary is true."""


def settle(items: Iterable[Item]) -> Settled:
    """Items that a runner delivered twice count once."""
    items = list(items)
    if failures := [item for item in items if isinstance(item, Failure)]:
        first = min(failures, key=lambda failure: (failure.stage != "decode", failure.place, failure.reason))
        return Settled(Outcome(first.episode, first.kind, first.stage, first.reason))
    distinct = {item.key: item for item in items if isinstance(item, StagedSample)}
    samples = sorted(distinct.values(), key=lambda sample: (sample.camera, sample.first_frame))
    tag = items[0].episode
    if len(samples) != tag.samples:
        raise DatasetError(f"episode {tag.id} has {tag.samples} samples, but {len(samples)} reached the packing step")
    seconds: dict[str, float] = collections.defaultdict(float)
    for stage, spent in (pair for sample in samples for pair in sample.seconds.items()):
        seconds[stage] += spent
    verdicts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for of_camera in {sample.camera: sample.outcomes for sample in samples}.values():
        for topic, text in of_camera.items():
            verdicts[topic][text] += 1
    outcome = Outcome(
        tag,
        "written",
        frames=sum(sample.frames - 1 for sample in samples) + len({sample.camera for sample in samples}),
        fields=tuple(sorted({field for sample in samples for field in sample.fields})),
        absent={field: why for sample in samples for field, why in sample.absent.items()},
        verdicts=dict(verdicts),
    )
    started = time.thread_time()
    probes: dict[int, dict[str, str]] = collections.defaultdict(dict)
    for sample in samples:
        probes[sample.first_frame][sample.key] = sample.probe
    comparisons: dict[str, Any] = {}
    for together in probes.values():
        comparisons |= compare_cameras(together)
    if comparisons:
        seconds["compare"] += time.thread_time() - started
    packed = tuple((sample.key, sample.bytes, comparisons.get(sample.key)) for sample in samples)
    reuse = collections.Counter(reuse_line(*pair) for sample in samples for pair in sample.reuse.items())
    warnings = tuple(sorted({each for sample in samples for each in sample.warnings}))
    return Settled(outcome, packed, sum(sample.reused for sample in samples), dict(seconds), warnings, dict(reuse))
