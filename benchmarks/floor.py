"""The floor of a build: decoding and the models alone, one process a core, with no Beam and nothing written.

python -m benchmarks.floor INPUT [DROID_CALIBRATION]
"""

import functools
import multiprocessing
import sys

import cv2

from motionshards.building.job import Job, make_job
from motionshards.building.planning.episodes import plan_episodes
from motionshards.building.planning.inputs import resolve_inputs
from motionshards.building.planning.search import Finder
from motionshards.building.running.decoding import decode_episode
from motionshards.clip import Clip
from motionshards.labels.queries import choose_queries
from motionshards.models.interfaces import Views
from motionshards.models.table import load_model
from motionshards.models.tracking.movers import find_movers
from motionshards.schema.episode import EpisodeRef
from motionshards.settings import Settings


def _label(job: Job, ref: EpisodeRef) -> None:
    cv2.setNumThreads(1)
    models = {role: load_model(role, job.settings) for role in job.roles}
    for clip in decode_episode(job, ref):
        assert isinstance(clip, Clip), clip
        if clip.right is not None:
            models["depth"].depth(Views(clip.rgb, clip.label_intrinsics, clip.right, clip.baseline_m))
        flow = models["flow"].flow(clip.rgb)
        movers = find_movers(clip.rgb, flow)
        models["tracker"].track(clip.rgb, choose_queries(clip, job.settings, movers).rows, flow, movers)


def main(folder: str, calibration: str | None = None) -> None:
    settings = Settings(droid_calibration=calibration)
    finder, [searches] = Finder(settings), resolve_inputs([folder], f"{folder}-unused")
    job = make_job(f"{folder}-unused", finder.detect(searches), settings)
    refs = sorted(plan_episodes(job, finder.expand(job.source, searches))[0], key=lambda ref: -ref.source_bytes)
    with multiprocessing.Pool() as pool:
        pool.map(functools.partial(_label, job), refs, chunksize=1)


if __name__ == "__main__":
    main(*sys.argv[1:])
