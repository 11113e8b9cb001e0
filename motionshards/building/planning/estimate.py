"""What a build would do, from a look at some of its episodes."""

import collections
import contextlib
import dataclasses
import heapq
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from motionshards.building.job import Job
from motionshards.building.planning.episodes import tag_episode
from motionshards.building.running.camera_plan import CameraPlan, query_count
from motionshards.building.running.decoding import cutters_of, open_episode, with_provenance
from motionshards.building.running.faults import as_failure
from motionshards.building.running.passes import Passes
from motionshards.building.running.reusing import reuse_line
from motionshards.hashing import fraction
from motionshards.labels.footage import Footage
from motionshards.labels.inputs import has_3d
from motionshards.processes.isolation import ChildDied, ChildHung, ChildProcess
from motionshards.schema.episode import EpisodeRef
from motionshards.schema.fields import FIELDS
from motionshards.settings import Settings

EPISODES_OPENED = 200
# The sizes in the table of fields are typical of real recordings; content moves each by a factor of two.
_PNG_OVER_JPEG = 5.2
_BYTES_A_FRAME = 2000


@dataclasses.dataclass(frozen=True)
class Estimate:
    opened: int
    totals: collections.Counter[str]
    """`frames`, `samples`, `bytes`, and the episodes `with_3d`, `rejected` and `failed`, scaled to them all."""
    notes: collections.Counter[str]
    """What the source said of the opened episodes, and of how many it said each."""


def _bytes(plan: CameraPlan, settings: Settings) -> float:
    a_frame: float = _BYTES_A_FRAME
    for name, field in FIELDS.items():
        if name in plan.labels.wanted and settings.stores(name):
            count = query_count(plan.camera, settings) if field.dimension("N") else plan.size[0] * plan.size[1]
            lossless = field.encoding == "images" and settings.image_format == "png"
            a_frame += field.bytes_each * count * (_PNG_OVER_JPEG if lossless else 1)
    return a_frame * sum(map(len, plan.clips))


def _look(job: Job, ref: EpisodeRef) -> Iterator[tuple[Mapping[str, float], list[str]]]:
    """An episode's counts and notes."""
    notes: list[str] = []
    try:
        episode = open_episode(job, ref)
        notes += [*episode.notes, *(f"{what} is left out: {why}" for what, why in episode.absent.items())]
        cutters = cutters_of(job, ref, episode)
        plans = [cutter.plan for cutter in cutters]
        if job.old and job.options.dry_run:
            [clip] = Passes(cutters[0], model_of=lambda row: None).amended().cut(plans[0].clips[:1])
            notes += [reuse_line(*pair) for pair in with_provenance(job, ref, clip).reuse.items()]
    except Exception as error:
        failure = as_failure(tag_episode(job, ref), "decode", error)
        yield {failure.kind: 1}, [*notes, f"{failure.kind}: {failure.reason}"]
        return
    counts: dict[str, Any] = collections.Counter(with_3d=all(has_3d(plan.labels) for plan in plans))
    for plan in plans:
        counts.update(frames=plan.frames, samples=len(plan.clips), bytes=_bytes(plan, job.settings))
        footage = Footage(episode, plan.camera, plan.clips, plan.size, plan.label_size)
        for row in job.passes:
            if row.forecast and row.name in plan.labels.labellers:
                counts.update(row.forecast(footage, job.settings))
    yield counts, notes


def estimate(job: Job, refs: Sequence[EpisodeRef]) -> Estimate:
    """Opens up to EPISODES_OPENED episodes, chosen by a hash, and labels nothing."""
    chosen = heapq.nsmallest(EPISODES_OPENED, refs, key=lambda ref: fraction("estimate", ref.group or ref.id))
    totals: collections.Counter[str] = collections.Counter()
    notes: collections.Counter[str] = collections.Counter()
    with contextlib.closing(ChildProcess()) as child:
        for ref in chosen:
            try:
                for counts, lines in child.stream(_look, job, ref, timeout_s=job.options.decode_timeout):
                    totals.update(counts)
                    notes.update(dict.fromkeys(lines, 1))
            except (ChildDied, ChildHung):
                totals["failed"] += 1
    scaled = {name: round(value * len(refs) / len(chosen)) for name, value in totals.items()}
    return Estimate(len(chosen), collections.Counter(scaled), notes)
