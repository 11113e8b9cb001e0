"""One episode to its stream of items: clips to label, samples staged earlier, or a failure."""

import dataclasses
import functools
import time
from collections.abc import Iterator

from motionshards.building.job import Job
from motionshards.building.planning.episodes import tag_episode
from motionshards.building.planning.ids import content_digest
from motionshards.building.running.camera_plan import CameraPlan, plan_cameras
from motionshards.building.running.cutting import Cutter
from motionshards.building.running.faults import as_failure
from motionshards.building.running.progress_log import log_camera_share
from motionshards.building.running.reusing import with_reused
from motionshards.building.running.staging import Staging
from motionshards.clip import Clip, Failure, Item
from motionshards.labels.provenance import fingerprints
from motionshards.processes.isolation import ChildDied, ChildHung, ChildProcess, still_working
from motionshards.schema.arrays import Array
from motionshards.schema.episode import Episode, EpisodeRef
from motionshards.schema.limits import MAX_EPISODE_FRAMES
from motionshards.sources import get_source
from motionshards.sources.annotations.applying import annotate
from motionshards.sources.calibration_file import calibrated
from motionshards.storage import local_copies

CRASH_TRIES = 2


def open_episode(job: Job, ref: EpisodeRef) -> Episode:
    local_copies.keep_only(file.uri for file in ref.files)
    episode = calibrated(get_source(job.source).open(ref, job.settings), job.settings)
    return annotate(episode, ref.annotations, has_all_cameras=job.settings.cameras is None)


def cutters_of(job: Job, ref: EpisodeRef, episode: Episode) -> list[Cutter]:
    plans = plan_cameras(episode, job.settings)
    samples = sum(len(plan.clips) for plan in plans)
    tag = dataclasses.replace(tag_episode(job, ref), digest=content_digest(ref), samples=samples)
    return [
        Cutter(tag, job.component, episode, plan, job.settings, functools.partial(_reopen, job, ref, number))
        for number, plan in enumerate(plans)
    ]


def _reopen(job: Job, ref: EpisodeRef, number: int) -> Cutter:
    # The first decoders keep their turns on the GPU while they wait for this one, so it needs turns beyond theirs.
    turns = min(64, 2 * job.settings.zed_cameras_per_gpu)
    job = dataclasses.replace(job, settings=dataclasses.replace(job.settings, zed_cameras_per_gpu=turns))
    return cutters_of(job, ref, open_episode(job, ref))[number]


def _own_clips(job: Job, ref: EpisodeRef, number: int, plan: CameraPlan) -> list[Array]:
    """This worker's range of the clips of camera `number`. A camera that cannot be cut goes whole to one worker.

    Each camera starts with another worker, which evens out those that have few clips.
    """
    shares, count = ref.share[1], len(plan.clips)
    share = (ref.share[0] + number) % shares
    if not (job.may_cut_episodes and plan.camera.seekable):
        return [] if share else plan.clips
    return plan.clips[count * share // shares : count * (share + 1) // shares]


def with_provenance(job: Job, ref: EpisodeRef, clip: Clip, cutter: Cutter) -> Clip:
    prompts = ascii([dataclasses.astuple(prompt) for prompt in cutter.plan.camera.objects.prompts])
    episode = [
        clip.episode.digest,
        clip.episode.source_bytes,
        prompts,
        cutter.plan.camera.objects.names,
        job.record["calibration"],
    ]
    clip = dataclasses.replace(clip, has_other_cameras=len(cutter.episode.cameras) > 1)
    clip = dataclasses.replace(clip, fingerprints=fingerprints(clip, job.settings, job.record, episode))
    return with_reused(job, ref, clip) if job.old else clip


def decode_episode(job: Job, ref: EpisodeRef) -> Iterator[Item]:
    """Decodes in this process. Clips that an earlier build staged are not decoded again."""
    tag, started, place = tag_episode(job, ref), time.process_time(), 0
    try:
        cutters = cutters_of(job, ref, open_episode(job, ref))
        tag = cutters[0].tag
        own = [(cutter, _own_clips(job, ref, number, cutter.plan)) for number, cutter in enumerate(cutters)]
        staged = Staging(job).samples_of(tag, {cutter.key(rows) for cutter, clips in own for rows in clips})
        yield from staged.values()
        on_progress = functools.partial(log_camera_share, job, tag, len(cutters))
        for number, (cutter, clips) in enumerate(own):
            place = number * MAX_EPISODE_FRAMES + (int(clips[0][0]) if clips else 0)
            for clip in cutter.cut([rows for rows in clips if cutter.key(rows) not in staged], still_working):
                clip = with_provenance(job, ref, clip, cutter)
                seconds = {"decode": time.process_time() - started}
                yield dataclasses.replace(clip, seconds=seconds, on_progress=on_progress)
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
