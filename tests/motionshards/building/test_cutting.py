import collections

import numpy as np
import pytest

from motionshards.building.job import make_job
from motionshards.building.planning.episodes import tag_episode
from motionshards.building.running.camera_plan import clip_spans
from motionshards.media.frame_size import scaled_size
from motionshards.schema import limits
from motionshards.schema.episode import EpisodeRef
from motionshards.settings import Settings
from tests.recordings import decoded, encode, number_of, numbered_frames


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return encode(tmp_path_factory.mktemp("video") / "a.mp4", numbered_frames(50))


def test_every_frame_pair_is_in_exactly_one_clip():
    for frames, length in np.random.default_rng(0).integers(2, 120, (500, 2)).tolist():
        clips = [range(frames)[span] for span in clip_spans(frames, length)]
        assert [t for clip in clips for t in clip[:-1]] == [*range(frames - 1)]
        assert {len(clip) for clip in clips[:-1]} <= {length}
        assert 2 <= len(clips[-1]) <= length


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [range(48), range(47, 50)]),
        ({"clip_frames": "episode"}, [range(50)]),
        ({"clip_frames": 9, "frame_stride": 3}, [range(0, 25, 3), range(24, 49, 3)]),
        ({"fps": 6}, [range(0, 50, 4)]),
        ({"fps": 100, "clip_frames": 50}, [range(50)]),
    ],
)
def test_clips_hold_the_frames_that_they_say(video, settings, expected):
    clips = decoded(video, **settings)
    assert [clip.episode.samples for clip in clips] == [len(expected)] * len(expected)
    for clip, rows in zip(clips, expected, strict=True):
        assert [*map(number_of, clip.rgb)] == clip.fields["frame_index"].tolist() == [*rows]
        np.testing.assert_allclose(clip.fields["time"], np.array(rows) / 25)


@pytest.mark.parametrize(
    ("source", "wanted", "size"),
    [
        ((1920, 1080), "224", (398, 224)),
        ((100, 160), "224", (100, 160)),
        ((100, 160), "224x224", (224, 224)),
        ((99, 51), "native", (99, 51)),
    ],
)
def test_sizes(source, wanted, size):
    assert scaled_size(source, wanted) == size


def test_the_label_size_leaves_stored_frames_alone(video):
    plain, large = (decoded(video, size="24", label_size=label)[0] for label in ("16", "native"))
    assert (plain.label_size, large.label_size) == ((32, 24), (64, 48))
    np.testing.assert_array_equal(plain.rgb, large.rgb)


def test_short_episodes_are_rejected_and_huge_samples_refused(video, monkeypatch):
    [short], [sparse] = decoded(video, min_frames=51), decoded(video, frame_stride=50)
    assert (short.kind, sparse.kind) == ("rejected", "rejected")
    assert "50 frames, fewer than --min-frames 51" in short.reason
    assert "past the limit" in decoded(video, size="8000x8000")[0].reason
    monkeypatch.setattr(limits, "MAX_CLIP_FRAMES", 49)
    assert "a sample of 50 frames" in decoded(video, clip_frames="episode")[0].reason


def test_splits_follow_their_shares(tmp_path):
    job = make_job(tmp_path, "video", Settings(splits=(("test", 0.0), ("train", 0.9), ("val", 0.1))))
    counts = collections.Counter(
        tag_episode(job, EpisodeRef("", (), id=str(n), split="test")).split for n in range(3000)
    )
    assert counts.keys() == {"train", "val"}
    assert 250 < counts["val"] < 350
