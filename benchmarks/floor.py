"""The floor of a build: decoding, the passes and the models alone, one process a core and without Beam.

python -m benchmarks.floor INPUT [DROID_CALIBRATION]
"""

import functools
import multiprocessing
import sys
import tempfile

import cv2

from motionshards.building.job import Job, make_job
from motionshards.building.planning.episodes import plan_episodes
from motionshards.building.planning.inputs import resolve_inputs
from motionshards.building.planning.search import Finder
from motionshards.building.running.decoding import decode_episode
from motionshards.clip import Clip
from motionshards.labels.running import apply_labeller, load
from motionshards.schema.episode import EpisodeRef
from motionshards.settings import Settings


def _label(job: Job, ref: EpisodeRef) -> None:
    cv2.setNumThreads(1)
    steps = [(row, load(row, job.settings)) for row in job.labellers if row.model or row.whole_episode]
    for clip in decode_episode(job, ref):
        assert isinstance(clip, Clip), clip
        for row, model in steps:
            clip = apply_labeller(row, clip, model, job.settings)


def main(output: str, folder: str, calibration: str | None = None) -> None:
    settings = Settings(droid_calibration=calibration)
    finder, [searches] = Finder(settings), resolve_inputs([folder], output)
    job = make_job(output, finder.detect(searches), settings)
    refs = sorted(plan_episodes(job, finder.expand(job.source, searches)).to_do, key=lambda ref: -ref.source_bytes)
    with multiprocessing.Pool() as pool:
        pool.map(functools.partial(_label, job), refs, chunksize=1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch, *sys.argv[1:])
