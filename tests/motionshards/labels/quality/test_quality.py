import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest

from motionshards.clip import Clip, EpisodeTag
from motionshards.labels.flow import add_flow
from motionshards.labels.quality import add_quality
from motionshards.models.interfaces import Flow
from motionshards.settings import Settings

RGB, LABEL_RGB = np.full((6, 20, 40, 3), 99, np.uint8), np.zeros((6, 80, 160, 3), np.uint8)
CLIP = Clip(EpisodeTag("e"), "key", "c", {"quality": {}, "size": (40, 20)}, {"time": np.arange(6) / 30}, RGB, LABEL_RGB)


@pytest.mark.parametrize("stored", [True, False])
def test_valid_flow_covers_every_pair_at_the_stored_size(stored):
    forward = np.zeros((5, 80, 160, 2), np.float32)
    # The round trip misses by 1.4 px at the label size, and by 0.35 px at the stored one. One pair's misses by far.
    model = SimpleNamespace(flow=lambda rgb: Flow(forward, forward + np.reshape([1, 9, 1, 1, 1], (5, 1, 1, 1))))
    clip = add_flow(CLIP, model, Settings(store=("flow",)))
    clip = dataclasses.replace(clip, fields=clip.fields if stored else CLIP.fields)
    meta = add_quality(clip).meta
    assert meta["frame_quality"]["valid_flow"] == [1, 0, 1, 1, 1, None]
    assert meta["quality"]["valid_flow"] == 0.8


def keypoint_meta(visible, drift_px=1):
    """A still joint whose track drifts away from it."""
    tracks = np.arange(6.0)[:, None, None] * [drift_px, 0]
    fields = {"keypoints": 0 * tracks, "keypoints_visible": np.ones((6, 1), bool), "queries": np.zeros((1, 3))}
    clip = CLIP.with_fields(tracks=tracks, tracks_visible=np.array(visible)[:, None], **fields)
    return add_quality(clip.with_meta(query_counts={"keypoints": 1})).meta


def test_losing_a_keypoints_track_never_improves_its_error():
    errors = [keypoint_meta(np.arange(6) < seen)["quality"]["keypoint_error_px"] for seen in (6, 4, 3, 1)]
    assert errors == pytest.approx([15 / 6, 26 / 6, 33 / 6, 50 / 6], abs=1e-3)
    assert keypoint_meta(np.arange(6) < 1)["quality_flags"] == []
    assert keypoint_meta(np.arange(6) < 2, drift_px=5)["quality_flags"] == ["keypoint_error_px"]


@pytest.mark.parametrize(
    ("meta", "flags"), [({}, []), ({"missing_frames": 0}, []), ({"missing_frames": 1}, ["missing_frames"])]
)
def test_a_recording_that_is_shorter_than_usual_is_flagged(meta, flags):
    assert add_quality(CLIP.with_meta(**meta)).meta["quality_flags"] == flags


@pytest.mark.parametrize(("frames_seen", "share"), [([6, 0, 3], 0.75), ([0, 0, 0], None)])
def test_tracks_that_are_never_visible_do_not_count(frames_seen, share):
    clip = CLIP.with_fields(tracks=np.zeros((6, 3, 2)), tracks_visible=np.arange(6)[:, None] < frames_seen)
    assert add_quality(clip).meta["quality"]["visible_tracks"] == share


def test_an_object_is_lost_only_while_it_moves_without_a_visible_track():
    frames = np.arange(6)[:, None]
    tracks = {"tracks": np.zeros((6, 2, 2)), "tracks_visible": frames < [6, 2], "tracks_object": np.array([1, 2])}
    clip = CLIP.with_fields(**tracks, object_moving=(frames > 0) & (frames < 4)).with_meta(moved_objects=[2])
    assert add_quality(clip).meta["frame_quality"]["lost_object_frames"] == [0, 0, 1, 1, 0, 0]


@pytest.mark.parametrize(("found", "flags"), [(True, []), (False, ["no_agent"])])
def test_an_episode_without_an_agent_is_flagged(found, flags):
    assert add_quality(CLIP.with_meta(agent_found=found)).meta["quality_flags"] == flags
