"""One episode to its stream of items: clips to label, samples staged earlier, or a failure."""

import contextlib
import dataclasses
import functools
import time
from collections.abc import Iterable, Iterator
from typing import Any

from motionshards.building.job import Job
from motionshards.building.planning.content import content_of
from motionshards.building.planning.dealing import is_first_range
from motionshards.building.planning.episodes import tag_episode
from motionshards.building.reading import reading_of
from motionshards.building.running.blank_cameras import without_blank_cameras
from motionshards.building.running.camera_plan import CameraPlan, plan_cameras
from motionshards.building.running.cutting import Cutter
from motionshards.building.running.faults import as_failure
from motionshards.building.running.passes import Passes
from motionshards.building.running.progress_log import log_camera_share
from motionshards.building.running.reusing import with_reused
from motionshards.building.running.staging import Staging
from motionshards.clip import Clip, Failure, Item
from motionshards.labels.labeller import Labeller
from motionshards.labels.provenance import fingerprints
from motionshards.models.choice import ModelChoice
from motionshards.processes.isolation import ChildDied, ChildHung, ChildProcess
from motionshards.schema.arrays import Array
from motionshards.schema.episode import Episode, EpisodeRef
from motionshards.schema.limits import MAX_EPISODE_FRAMES
from motionshards.sources import get_source, opening
from motionshards.storage import local_copies

CRASH_TRIES = 2


def open_episode(job: Job, ref: EpisodeRef) -> Episode:
    local_copies.keep_only(file.uri for file in ref.files)
    episode = without_blank_cameras(opening.open_episode(job.source, ref, reading_of(job.settings)))
    if any(camera.on_robot for camera in episode.cameras) and not (job.settings.robot or episode.robot):
        why = "what is stated of a camera's link, time offset and joints needs --robot"
        episode = dataclasses.replace(episode, absent={**episode.absent, "the robot's calibration": why})
    return episode


def cutters_of(job: Job, ref: EpisodeRef, episode: Episode) -> list[Cutter]:
    plans = plan_cameras(episode, job.settings)
    samples = sum(len(plan.clips) for plan in plans)
    tag = dataclasses.replace(tag_episode(job, ref), samples=samples)
    if job.old or not job.options.dry_run:
        tag = dataclasses.replace(tag, **vars(content_of(get_source(job.source), ref)))
    return [Cutter(tag, job.component, episode, plan, job.settings) for plan in plans]


def _own_clips(job: Job, ref: EpisodeRef, number: int, plan: CameraPlan) -> list[Array]:
    """This worker's range of the clips of camera `number`. A camera that cannot be cut goes whole to one worker.

    Each camera starts with another worker, which evens out those that have few clips.
    """
    shares, count = ref.share[1], len(plan.clips)
    share = (ref.share[0] + number) % shares
    if not (job.may_cut_episodes and plan.camera.seekable):
        return [] if share else plan.clips
    return plan.clips[count * share // shares : count * (share + 1) // shares]


def with_provenance(job: Job, ref: EpisodeRef, clip: Clip) -> Clip:
    clip = dataclasses.replace(clip, fingerprints=fingerprints(clip, job.settings, job.record))
    return with_reused(job, ref, clip) if job.old else clip


@functools.lru_cache(maxsize=2)
def _loaded(choice: ModelChoice) -> Any:
    return choice.load("decoders")


def _model_of(job: Job, row: Labeller) -> Any:
    if row.model is None:
        return None
    return _loaded(ModelChoice(row.model, job.settings, job.record["models"][row.model].get("weights_sha256")))


def _cut(job: Job, ref: EpisodeRef, cutter: Cutter, clips: list[Array]) -> Iterator[Clip]:
    """Some of a camera's clips, with what its passes found and what --reuse gives."""
    on_progress = functools.partial(log_camera_share, job, cutter.tag, len(cutter.episode.cameras))
    passes = Passes(cutter, functools.partial(_model_of, job), on_progress=on_progress)
    if len(cutter.plan.clips) > 1:
        passes.recall = functools.partial(Staging(job).findings, cutter.tag, cutter.plan.camera.name)
    return passes.cut(clips, functools.partial(with_provenance, job, ref))


def _run_passes(job: Job, ref: EpisodeRef) -> Iterator[None]:
    """Cutting a camera's first clip runs the passes that its clips need, and saves their findings."""
    for cutter in cutters_of(job, ref, open_episode(job, ref)):
        if cutter.plan.camera.seekable and len(cutter.plan.clips) > 1:
            for _ in _cut(job, ref, cutter, cutter.plan.clips[:1]):
                yield None


def run_passes_isolated(job: Job, refs: Iterable[EpisodeRef]) -> None:
    """Prepares the episodes that are cut into ranges. An episode's fault is left for its ranges to meet and report."""
    with contextlib.closing(ChildProcess()) as child:
        for ref in filter(is_first_range, refs):
            tag = tag_episode(job, ref)
            if Staging(job).read_marker(tag):
                continue
            try:
                list(child.stream(_run_passes, job, ref, timeout_s=job.options.decode_timeout))
            except Exception as error:
                as_failure(tag, "decode", error)


def decode_episode(job: Job, ref: EpisodeRef) -> Iterator[Item]:
    """Decodes in this process. Clips that an earlier build staged are not decoded again."""
    tag, started, place = tag_episode(job, ref), time.process_time(), 0
    try:
        cutters = cutters_of(job, ref, open_episode(job, ref))
        tag = cutters[0].tag
        own = [(cutter, _own_clips(job, ref, number, cutter.plan)) for number, cutter in enumerate(cutters)]
        staged = Staging(job).samples_of(tag, {cutter.key(rows) for cutter, clips in own for rows in clips})
        yield from staged.values()
        for number, (cutter, clips) in enumerate(own):
            place = number * MAX_EPISODE_FRAMES + (int(clips[0][0]) if clips else 0)
            for clip in _cut(job, ref, cutter, [rows for rows in clips if cutter.key(rows) not in staged]):
                decode_s = time.process_time() - started - sum(clip.seconds.values())
                yield dataclasses.replace(clip, seconds={"decode": decode_s, **clip.seconds})
                started = time.process_time()
    except Exception as error:
        yield dataclasses.replace(as_failure(tag, "decode", error), place=place)


def decode_isolated(job: Job, ref: EpisodeRef, child: ChildProcess) -> Iterator[Item]:
    """Decodes in `child`, so that a crash or a hang costs only this episode."""
    tag = tag_episode(job, ref)
    if finished := Staging(job).read_marker(tag):
        yield from () if ref.share[0] else finished
        return
    for _ in range(CRASH_TRIES):
        try:
            yield from child.stream(
                decode_episode, job, ref, timeout_s=job.options.decode_timeout, ahead=job.decode_ahead
            )
            return
        except ChildHung as error:
            reason = f"the decoder {error} (--decode-timeout)"
            break
        except ChildDied as error:
            reason = f"the decoder crashed on each of {CRASH_TRIES} tries: it {error}"
    yield Failure(tag, "decode", f"{ref.location}: {reason}")
