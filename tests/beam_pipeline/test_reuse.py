import shutil

import numpy as np
import pytest

import beam_pipeline
from motionshards.errors import UsageError
from motionshards.models.dis import DisFlow
from motionshards.models.flow_tracker import FlowTracker
from motionshards.rendering.droid_episode import write_droid_episode
from tests.support import panning_video, public_hashes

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
    assert reused(summary) == {"depth", "flow", "manipulation", "tracks", "scene_flow", "quality"}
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
