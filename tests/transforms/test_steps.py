"""Each transform in a pipeline of the user's own."""

import dataclasses
import pickle

import apache_beam as beam
import numpy as np
import pytest
from apache_beam.coders.coder_impl import create_InputStream
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner.execution import GroupingBuffer
from apache_beam.testing import test_pipeline
from apache_beam.testing.util import assert_that, equal_to, is_empty

import motionshards
from motionshards.building.committing.ledger import Outcome
from motionshards.building.committing.settling import Settled, settle
from motionshards.building.job import make_job
from motionshards.building.planning.episodes import Tally
from motionshards.building.resuming import begin
from motionshards.building.running.staging import Staging, staged_names
from motionshards.clip import Clip, EpisodeTag, Failure, StagedSample
from motionshards.labels.inputs import EVERYTHING
from motionshards.labels.table import plan_labels
from motionshards.schema.entry import Entry
from motionshards.schema.episode import EpisodeRef
from motionshards.settings import Settings
from tests.recordings import decoded, found
from tests.support import build, panning_frames, panning_video
from transforms import (
    AddDepth,
    AddFlow,
    AddQuality,
    AddSceneFlow,
    AddTracks,
    Deal,
    Decode,
    Discover,
    Pack,
    Settle,
    Stage,
)

SETTINGS = Settings(clip_frames=7)
FAILURE = Failure(EpisodeTag("bad"), "decode", "bad.mp4 is empty")


def pipeline(*options):
    return test_pipeline.TestPipeline("FnApiRunner", options=PipelineOptions(list(options)))


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return panning_video(tmp_path_factory.mktemp("in") / "a.mp4", 13)


@pytest.fixture
def clips(video):
    return decoded(video, clip_frames=7)


def test_discover_finds_each_episode_once(tmp_path, video):
    panning_video(tmp_path / "in/day/b.mp4")
    with pipeline() as p:
        inputs = p | beam.Create([str(video), str(video.parent), str(tmp_path / "in")])
        episodes, tally = inputs | Discover(make_job(tmp_path / "out", "video"))
        assert_that(episodes | beam.Map(lambda ref: ref.id), equal_to(["a", "day/b"]))
        assert_that(tally, equal_to([Tally(2, 0)]), label="tally")


@pytest.mark.parametrize("local", [False, True])
def test_deal_hands_out_each_episode_once_even_if_bundles_repeat(tmp_path, local):
    job = dataclasses.replace(make_job(tmp_path, "video"), local_folder=str(tmp_path) if local else None)
    refs = [EpisodeRef(str(n), (), id=str(n)) for n in range(7)]
    with pipeline("--direct_runner_bundle_repeat=1") as p:
        assert_that(p | beam.Create(refs) | Deal(job), equal_to(refs))


def test_deal_cuts_a_huge_video_into_ranges(tmp_path):
    ref = EpisodeRef("a.mp4", (Entry("a.mp4", 600_000_000),), id="a")
    job = make_job(tmp_path, "video", Settings(store=("rgb",)))
    with pipeline() as p:
        assert_that(p | beam.Create([ref]) | Deal(job) | beam.Map(lambda each: each.share), equal_to([(0, 2), (1, 2)]))


def test_decode_gives_clips_or_a_failure(tmp_path, video):
    (tmp_path / "b.mp4").touch()
    job, refs = found([video, tmp_path / "b.mp4"], tmp_path / "out", SETTINGS)
    with pipeline() as p:
        items = p | beam.Create(refs) | Decode(job)
        seen = items | beam.Map(lambda item: item.rgb.shape if isinstance(item, Clip) else item.reason)
        assert_that(seen, equal_to([(7, 48, 64, 3), (7, 48, 64, 3), f"{tmp_path}/b.mp4 is empty"]))


def test_flow_and_tracks_follow_the_pan_and_failures_pass(clips):
    def motion(item):
        if isinstance(item, Failure):
            return item
        moved = item.fields["tracks"][-1] - item.fields["tracks"][0]
        return np.median(item.flow.forward[..., 0]).round(1), np.median(moved[:, 0]).round()

    with pipeline() as p:
        items = p | beam.Create([*clips, FAILURE]) | AddFlow(SETTINGS) | AddTracks(SETTINGS)
        assert_that(items | beam.Map(motion), equal_to([(-1, -6), (-1, -6), FAILURE]))


def test_depth_and_scene_flow_of_a_wall_that_slides_past(clips):
    wide = np.array(panning_frames(7, (168, 96)))
    left, right = wide[:, :, :160].copy(), wide[:, :, 8:].copy()
    intrinsics = np.array([[100, 0, 79.5], [0, 100, 47.5], [0, 0, 1]])
    clip = dataclasses.replace(
        clips[0], rgb=left, label_rgb=left, absent={}, right=right, baseline_m=0.16, label_intrinsics=intrinsics
    )
    clip = dataclasses.replace(clip, plan=plan_labels(SETTINGS, EVERYTHING | {"recorded_depth": "none"}))

    def measured(clip):
        return round(float(np.nanmedian(clip.depth_m)), 1), round(
            float(np.nanmedian(clip.fields["scene_flow"][..., 0])), 2
        )

    with pipeline() as p:
        items = p | beam.Create([clip]) | AddDepth(SETTINGS) | AddFlow(SETTINGS) | AddSceneFlow(SETTINGS)
        assert_that(items | beam.Map(measured), equal_to([(2.0, -0.02)]))


def test_quality_scores_what_the_clip_has(clips):
    def scores(clip):
        quality = clip.meta["quality"]
        return round(quality["motion_px"], 1), quality["valid_flow"] > 0.9, quality["visible_tracks"]

    with pipeline() as p:
        items = p | beam.Create(clips) | AddFlow(SETTINGS) | AddQuality()
        assert_that(items | beam.Map(scores), equal_to([(1.0, True, None)] * 2))


def test_pixels_are_not_pickled_between_fused_steps(tmp_path, video, monkeypatch):
    job, refs = found([video], tmp_path / "out", SETTINGS)
    pickled = []
    monkeypatch.setattr(Clip, "__getstate__", lambda clip: pickled.append(clip.key) or vars(clip), raising=False)
    with pipeline() as p:
        items = p | beam.Create(refs) | Decode(job) | AddFlow(SETTINGS) | AddTracks(SETTINGS) | AddSceneFlow(SETTINGS)
        assert_that(items | Stage(job) | beam.Map(type), equal_to([StagedSample] * 2))
    assert pickled == []
    pickle.dumps(decoded(video)[0])
    assert len(pickled) == 1


def test_stage_marks_an_episode_only_when_it_is_whole(tmp_path, clips):
    job = make_job(tmp_path, "video", SETTINGS)
    for given, marked in ((clips[:1], False), (clips, True)):
        with pipeline() as p:
            staged = p | beam.Create(given, reshuffle=False) | Stage(job)
            assert_that(staged | beam.Map(lambda sample: sample.key), equal_to([clip.key for clip in given]))
        assert [*staged_names(job.files).values()] == [marked]


def test_settle_keeps_an_episode_whole_or_not_at_all():
    def sample(episode, first_frame):
        return StagedSample(EpisodeTag(episode, samples=2), f"{episode}{first_frame}", "front", first_frame, 5, 100)

    items = [sample("good", 4), sample("good", 0), sample("good", 4), sample("bad", 0), FAILURE]
    good = Settled(
        Outcome(EpisodeTag("good", samples=2), "written", frames=9), (("good0", 100, None), ("good4", 100, None))
    )
    with pipeline() as p:
        bad = Settled(Outcome(FAILURE.episode, "failed", "decode", FAILURE.reason))
        assert_that(p | beam.Create(items) | Settle(), equal_to([good, bad]))
    with pytest.raises(Exception, match="has 2 samples, but 1 reached"), pipeline() as p:
        assert_that(p | beam.Create(items[:1]) | Settle(), is_empty())


def test_pack_commits_only_if_every_planned_episode_arrived(tmp_path, clips):
    job = begin(make_job(tmp_path, "video", SETTINGS))
    settled = settle(map(Staging(job).stage, clips))

    def pack(planned):
        with pipeline() as p:
            reports = (p | beam.Create([settled]), p | "Tally" >> beam.Create([Tally(planned, 0)])) | Pack(job)
            assert_that(reports | beam.Map(lambda report: report.samples_computed), equal_to([2]))

    with pytest.raises(Exception, match="2 episodes were planned but 1 came through"):
        pack(2)
    assert not (tmp_path / "dataset.json").exists()
    pack(1)
    assert [sample["meta"]["key"] for sample in motionshards.open_dataset(tmp_path)] == [clip.key for clip in clips]
    assert staged_names(job.files) == {}


def test_what_crosses_a_shuffle_stays_small_for_a_long_episode(tmp_path, monkeypatch):
    sizes, append = [], GroupingBuffer.append

    def measuring(buffer, data):
        stream = create_InputStream(data)
        while before := stream.size():
            buffer._pre_grouped_coder.get_impl().decode_from_stream(stream, True)
            sizes.append(before - stream.size())
        append(buffer, data)

    monkeypatch.setattr(GroupingBuffer, "append", measuring)
    largest = []
    for frames in (48, 480):
        assert build(panning_video(tmp_path / f"{frames}.mp4", frames), "--output", tmp_path / str(frames)) == 0
        largest.append(max(sizes))
    assert largest[1] < 3 * largest[0] < 64 * 48 * 3
