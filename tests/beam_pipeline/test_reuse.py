# ruff: noqa: F401, F811
import collections
import dataclasses
import shutil
from typing import ClassVar

import numpy as np
import pytest

import beam_pipeline
from motionshards.building.running.decoding import decode_episode
from motionshards.errors import UsageError
from motionshards.labels.provenance import HIDDEN_META, settings_read
from motionshards.labels.running import load
from motionshards.labels.table import labellers
from motionshards.models.dis import DisFlow
from motionshards.models.flow_tracker import FlowTracker
from motionshards.rendering.droid_episode import write_droid_episode
from motionshards.settings import Settings
from tests.object_scenes import COLOUR_SEGMENTER, write_annotation
from tests.recordings import found
from tests.support import panning_video, public_hashes
from tests.tiny_datasets import without_beam, write_rig

SPEED = "examples.speed:Speed"


class Travel:
    requires = ("tracks",)
    provides = {"travel": "track"}  # noqa: RUF012

    def __init__(self, settings):
        pass

    def label(self, sample):
        return {"travel": np.ptp(sample["tracks"], axis=0) * sample["tracks_visible"].any(axis=0)[:, None]}


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """Builds two stereo cameras with poses, so that the scores between cameras are at stake too."""
    episode = write_droid_episode(tmp_path_factory.mktemp("in"), 10, (128, 72), cameras=["left", "wrist"])
    usual = {"droid_calibration": episode.calibration, "cameras": "left,wrist", "workers": 1, "random_points": 20}
    return lambda **settings: beam_pipeline.build(episode.raw, tmp_path_factory.mktemp("out"), **usual | settings)


@pytest.fixture(scope="module")
def plain(build):
    return build()["output"]


@pytest.fixture(scope="module")
def everything(build):
    return build(store="all")["output"]


def reused(summary):
    return {line.split()[0] for line in summary["this_build"]["droid"]["reuse"] if line.endswith("is reused")}


def test_storing_more_never_calls_the_tracker_again(build, plain, everything, monkeypatch, capsys):
    before = public_hashes(plain)
    monkeypatch.setattr(FlowTracker, "track", lambda *arguments: 1 / 0)
    build(store="all", reuse=plain, dry_run=True)
    summary = build(store="all", reuse=plain)
    assert public_hashes(summary["output"]) == public_hashes(everything)
    assert public_hashes(plain) == before
    printed = capsys.readouterr().out
    assert (
        printed.count("tracks is reused") == printed.count("flow is computed: the old dataset does not hold flow") == 2
    )


def test_rounded_fields_are_copied_when_nothing_reads_them(build, everything, monkeypatch):
    fresh = build(store="all", labeller="tests.beam_pipeline.test_reuse:Travel")
    monkeypatch.setattr(DisFlow, "flow", lambda *arguments: 1 / 0)
    summary = build(store="all", labeller="tests.beam_pipeline.test_reuse:Travel", reuse=everything)
    labels = {"calibration", "depth", "flow", "manipulation", "tracks", "scene_flow", "object_motion", "quality"}
    assert reused(summary) == labels
    assert public_hashes(summary["output"]) == public_hashes(fresh["output"])


@pytest.mark.parametrize(
    ("change", "line"),
    [({"seed": 1}, "tracks is computed: --seed differs"), ({"labeller": SPEED}, f"flow is computed: {SPEED} must run")],
)
def test_what_would_differ_is_computed_from_exact_inputs(build, everything, change, line):
    summary = build(store="all", reuse=everything, **change)
    assert [each for each in summary["this_build"]["droid"]["reuse"] if each.startswith(line)]
    assert public_hashes(summary["output"]) == public_hashes(build(store="all", **change)["output"])


def test_other_pixels_under_the_same_name_are_not_mistaken_for_the_old(tmp_path):
    for name, seed in (("old", 0), ("new", 1)):
        video, reuse = panning_video(tmp_path / "a.mp4", seed=seed), tmp_path / "old" if seed else None
        summary = beam_pipeline.build(video, tmp_path / name, store="flow", workers=1, reuse=reuse)
    assert "flow is computed: its inputs differ" in summary["this_build"]["video"]["reuse"]


def test_a_damaged_or_wrong_old_dataset(build, plain, tmp_path):
    [shard] = shutil.copytree(plain, tmp_path / "old").glob("data/*/*/*.tar")
    shard.write_bytes(bytes(shard.stat().st_size))
    summary = build(reuse=tmp_path / "old")
    assert (reused(summary), public_hashes(summary["output"])) == (set(), public_hashes(plain))
    with pytest.raises(UsageError, match=r"--reuse: .* has no dataset\.json"):
        build(reuse=tmp_path)


class Split:
    """Reads the one key of `meta` that no built-in labeller may."""

    requires = ()
    provides = {"is_val": "clip"}  # noqa: RUF012

    def __init__(self, settings):
        pass

    def label(self, sample):
        return {"is_val": sample["meta"]["split"] == "val"}


def test_a_labeller_of_the_users_runs_again_when_the_split_changes(tmp_path, without_beam):
    def built(name, **settings):
        usual = {"store": "rgb", "labeller": f"{__name__}:Split", "workers": 1}
        return public_hashes(beam_pipeline.build(video, tmp_path / name, **usual, **settings)["output"])

    video = panning_video(tmp_path / "a.mp4")
    built("old")
    assert built("reused", splits="val=1", reuse=tmp_path / "old") == built("fresh", splits="val=1")


def test_a_pass_runs_again_when_a_frame_of_another_clip_changes(tmp_path, without_beam):
    def built(name, **settings):
        usual = {"annotations": tmp_path / "notes", "segmenter": COLOUR_SEGMENTER, "clip_frames": 4, "store": "masks"}
        return beam_pipeline.build(tmp_path / "in", tmp_path / name, workers=1, **usual, **settings)

    rig = write_rig(tmp_path / "in/a", 9, frames=13)
    write_annotation(tmp_path / "notes/a", "c", objects=[{"name": "cup", "frame": 0, "box": [2, 2, 9, 9]}])
    built("old")
    assert built("same", reuse=tmp_path / "old")["this_build"]["frames"]["reuse"]["masks is reused"] == 4
    shutil.copy(rig / "0.bmp", rig / "5.bmp")
    summary = built("reused", reuse=tmp_path / "old")
    assert "masks is reused" not in summary["this_build"]["frames"]["reuse"]
    assert public_hashes(tmp_path / "reused") == public_hashes(built("fresh")["output"])


class Watched(dict):
    """A `meta` that notes which keys are asked for."""

    asked: ClassVar[set] = set()

    def __getitem__(self, key):
        self.asked.add(key)
        return super().__getitem__(key)

    def get(self, key, default=None):
        self.asked.add(key)
        return super().get(key, default)


def test_no_built_in_labeller_reads_what_its_fingerprint_leaves_out(tmp_path, monkeypatch):
    episode = write_droid_episode(tmp_path, 10, (128, 72), cameras=["left"])
    settings = Settings(droid_calibration=episode.calibration, cameras="left", store="all", random_points=20)
    job, [ref] = found([episode.raw], tmp_path / "out", settings)
    reads = collections.defaultdict(set)

    class Watching:
        def __init__(self, labeller):
            self.labeller = labeller

        def __getattr__(self, name):
            reads[self.labeller].add(name)
            return getattr(settings, name)

    def watched(row):
        look = row.look and (lambda footage, model, _: row.look(footage, model, Watching(row.name)))
        return dataclasses.replace(row, look=look)

    rows = {name: watched(row) for name, row in labellers(settings).items()}
    monkeypatch.setattr("motionshards.building.running.passes.labellers", lambda settings: rows)
    [clip] = decode_episode(job, ref)
    for name in clip.plan.labellers:
        model = None if rows[name].whole_episode else load(rows[name], Watching(name))
        clip = rows[name].apply(dataclasses.replace(clip, meta=Watched(clip.meta)), model, Watching(name))
        uncovered = reads[name].intersection(settings.recorded()).difference(settings_read(name, settings))
        assert (name, uncovered) == (name, set())
    assert "seed" in reads["tracks"]
    assert Watched.asked
    assert Watched.asked.isdisjoint(HIDDEN_META)
