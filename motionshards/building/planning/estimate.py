"""What a build would do, from a look at some of its episodes."""

import collections
import contextlib
import dataclasses
from collections.abc import Iterator, Sequence

from motionshards.building.job import Job
from motionshards.building.planning.episodes import tag_episode
from motionshards.building.running.camera_plan import CameraPlan, plan_cameras
from motionshards.building.running.decoding import open_episode
from motionshards.building.running.faults import as_failure
from motionshards.processes.isolation import ChildDied, ChildHung, ChildProcess
from motionshards.schema.episode import EpisodeRef
from motionshards.settings import Settings
from motionshards.shards.keys import fraction

EPISODES_OPENED = 200
# Typical of real recordings at the default settings; content moves each by a factor of two either way.
_BYTES_A_PIXEL = {"jpg": 0.27, "png": 1.4, "scene_flow": 0.22, "depth": 0.2, "flow": 0.25}
_BYTES_A_FRAME = 2000


@dataclasses.dataclass(frozen=True)
class Estimate:
    opened: int
    totals: collections.Counter[str]
    """`frames`, `samples`, `bytes`, and the episodes `with_3d`, `rejected` and `failed`, scaled to them all."""


def _bytes(plan: CameraPlan, settings: Settings) -> float:
    dense = [field for field in ("scene_flow", "depth", "flow") if settings.stores(field) and field not in plan.absent]
    a_pixel = sum(_BYTES_A_PIXEL[name] for name in dense + [settings.image_format] * settings.stores("rgb"))
    queries = (settings.grid_size**2 + settings.random_points) * settings.stores("tracks")
    a_frame = _BYTES_A_FRAME + a_pixel * plan.size[0] * plan.size[1] + queries * (21 if plan.depth_source else 9)
    return a_frame * sum(map(len, plan.clips))


def _look(job: Job, ref: EpisodeRef) -> Iterator[dict[str, float]]:
    try:
        plans = plan_cameras(open_episode(job, ref), job.settings)
    except Exception as error:
        yield {as_failure(tag_episode(job, ref), "decode", error).kind: 1}
        return
    yield {
        "frames": sum(plan.frames for plan in plans),
        "samples": sum(len(plan.clips) for plan in plans),
        "bytes": sum(_bytes(plan, job.settings) for plan in plans),
        "with_3d": all(plan.depth_source and plan.camera.intrinsics is not None for plan in plans),
    }


def estimate(job: Job, refs: Sequence[EpisodeRef]) -> Estimate:
    """Opens up to EPISODES_OPENED episodes, chosen by a hash, and labels nothing."""
    chosen = sorted(refs, key=lambda ref: fraction("estimate", ref.id))[:EPISODES_OPENED]
    totals: collections.Counter[str] = collections.Counter()
    with contextlib.closing(ChildProcess()) as child:
        for ref in chosen:
            try:
                totals.update(*child.stream(_look, job, ref, timeout_s=job.options.decode_timeout))
            except (ChildDied, ChildHung):
                totals["failed"] += 1
    scaled = {name: round(value * len(refs) / len(chosen)) for name, value in totals.items()}
    return Estimate(len(chosen), collections.Counter(scaled))
