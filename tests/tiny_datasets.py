"""Recordings and builds that take milliseconds, for the tests that need hundreds of them."""

import collections
import json

import cv2
import numpy as np
import pytest

from beam_pipeline import launch
from beam_pipeline.cli import main
from motionshards import open_dataset
from motionshards.building.committing.build_report import build_report
from motionshards.building.committing.commit import commit_round, spent_staging
from motionshards.building.committing.packing import plan_shards, write_shard
from motionshards.building.committing.settling import settle
from motionshards.building.running.decoding import decode_episode
from motionshards.building.running.staging import Staging
from motionshards.clip import Clip
from motionshards.labels.running import apply_labeller, load

FLAGS = ("--store", "rgb", "--image-format", "png", "--clip-frames", 3, "--min-frames", 2, "--shard-size", "25kB")
"""An episode of `write_rig` gives two samples, and a shard holds three."""


def write_rig(folder, shade, frames=5):
    """BMP frames, all of one size. The first is black in every episode, and the others show `shade`."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(frames):
        image = np.full((16, 16, 3), shade if number else 0, np.uint8)
        image[0, 0] = number
        image[-1, -1] = 255  # Or a dark episode would be left out as blank.
        cv2.imwrite(str(folder / f"{number}.bmp"), image)
    (folder / "times.txt").write_text("".join(f"{number / 10}\n" for number in range(frames)))
    (folder / "episode.json").write_text(json.dumps({"cameras": {"c": {"frames": "*.bmp", "timestamps": "times.txt"}}}))
    return folder


def shades(dataset, **chosen):
    """Each episode's shade. It fails unless every episode has its two samples once, both of one version."""
    samples = collections.defaultdict(list)
    for sample in open_dataset(dataset, **chosen):
        samples[sample["meta"]["episode"]].append((int(sample["frame_index"][0]), int(sample["rgb"][-1, 8, 8, 0])))
    for episode, found in samples.items():
        assert sorted(found) == [(0, found[0][1]), (2, found[0][1])], episode
    return {episode: found[0][1] for episode, found in samples.items()}


def run(*words):
    return main(list(map(str, words)))


def _graph_in_a_loop(job, inputs, name, runner, local_folder):
    [plan], staging, settled = inputs, Staging(job), []
    for ref in plan.to_do:
        items = []
        for item in staging.read_marker(launch.tag_episode(job, ref)) or decode_episode(job, ref):
            if isinstance(item, Clip):
                for row in job.labellers:
                    item = apply_labeller(row, item, load(row, job.settings), job.settings)
                item = staging.stage(item)
            items.append(item)
        settled.append(settle(items))
    commit_round(job, settled, [write_shard(job, shard) for shard in plan_shards(job, settled)])
    for spent in spent_staging(job, settled):
        staging.remove(spent)
    return build_report(plan.tally, settled)


@pytest.fixture
def without_beam(monkeypatch):
    """Builds call the graph's steps in a plain loop, since starting Beam and a decoder takes seconds."""
    monkeypatch.setattr(launch, "_run_graph", _graph_in_a_loop)
