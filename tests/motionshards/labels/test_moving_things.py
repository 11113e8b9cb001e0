"""Aimed queries, roles and confidence, on scenes whose moving things are known."""

import functools
from types import SimpleNamespace

import numpy as np
import pytest

from motionshards.clip import Clip, EpisodeTag
from motionshards.errors import EpisodeError
from motionshards.geometry.masks import pixels_at
from motionshards.labels.tracks import add_tracks
from motionshards.models.dis import DisFlow
from motionshards.models.flow_tracker import FlowTracker
from motionshards.models.interfaces import Tracks
from motionshards.rendering.tabletop import painted_texture
from motionshards.schema.fields import BACKGROUND, UNKNOWN
from motionshards.settings import Settings

FRAMES, SIZE = 14, (200, 128)
WALL = painted_texture(0, 512, (150, 125, 100))
CARDS = painted_texture(1, 40, (50, 110, 220)), painted_texture(2, 40, (40, 200, 60))


@functools.cache
def scene(pan_px, *cards):
    """A clip with its flow, and (T,H,W) ids. Each card is its first x, its y, and its speed along x in the picture."""
    rgb = np.stack([WALL[: SIZE[1], pan_px * t :][:, : SIZE[0]] for t in range(FRAMES)])
    ids = np.zeros(rgb.shape[:3], np.uint8)
    for t in range(FRAMES):
        for place, (x, y, speed) in enumerate(cards):
            where = np.s_[t, y : y + 40, x + speed * t : x + speed * t + 40]
            rgb[where], ids[where] = CARDS[place], place + 1
    return Clip(EpisodeTag("e"), "key", "front", {}, {}, rgb, rgb, flow=DisFlow(Settings()).flow(rgb)), ids


def tracked(clip, model=None, **settings):
    return add_tracks(clip, model or FlowTracker(Settings()), Settings(**settings))


def under(ids, fields):
    return pixels_at(ids, fields["queries"][:, 0], fields["queries"][:, 1:])


@pytest.mark.parametrize("pan_px", [0, 3])
def test_queries_and_roles_find_a_card_before_a_still_or_a_panning_camera(pan_px):
    clip, ids = scene(pan_px, (50, 40, 3))
    aimed, uniform = tracked(clip), tracked(clip, aim="uniform")
    assert 0.5 < under(ids, aimed.fields)[25:].mean() < 0.7
    assert under(ids, uniform.fields)[25:].mean() < 0.12
    np.testing.assert_array_equal(aimed.fields["queries"][:25], uniform.fields["queries"][:25])
    assert aimed.meta["query_counts"] == uniform.meta["query_counts"]
    for labelled in aimed, uniform:
        on, role = under(ids, labelled.fields) > 0, labelled.fields["tracks_role"]
        assert role.dtype == np.uint8
        assert (role[on] == UNKNOWN).mean() > 0.85
        assert (role[~on] == BACKGROUND).mean() > 0.95
        assert labelled.meta["role_counts"] == {
            "background": (role == 0).sum(),
            "agent": 0,
            "object": 0,
            "unknown": (role == 3).sum(),
        }


@pytest.mark.parametrize("pan_px", [0, 3])
def test_a_clip_in_which_nothing_moves_gets_uniform_queries_and_no_moving_role(pan_px):
    clip, _ = scene(pan_px)
    fields = tracked(clip).fields
    np.testing.assert_array_equal(fields["queries"], tracked(clip, aim="uniform").fields["queries"])
    assert not fields["tracks_role"].any()


def held(queries, confidence=None):
    """Tracks that stay at their queries."""
    xy = np.tile(queries[:, 1:], (FRAMES, 1, 1))
    return Tracks(xy, np.ones(xy.shape[:2], bool), confidence=confidence)


def test_a_plug_in_without_a_confidence_gets_one_that_ranks_its_errors():
    clip, ids = scene(0, (50, 40, 3))
    fields = tracked(clip, SimpleNamespace(track=lambda rgb, queries, flow: held(queries))).fields
    error_px = 3 * np.abs(np.arange(FRAMES)[:, None] - fields["queries"][:, 0]) * under(ids, fields)
    confidence = fields["tracks_confidence"]
    assert confidence.dtype == np.float32
    assert 0 <= confidence.min() <= confidence.max() <= 1
    assert np.median(confidence[error_px == 0]) > 0.8
    assert np.median(confidence[error_px > 4]) < 0.5


def test_a_plug_ins_own_confidence_is_kept_if_it_is_from_0_to_1():
    def giving(value):
        model = SimpleNamespace(track=lambda rgb, queries, flow: held(queries, np.full((FRAMES, len(queries)), value)))
        return tracked(scene(0)[0], model, tracker="my:Model").fields["tracks_confidence"]

    assert (giving(0.25) == 0.25).all()
    with pytest.raises(EpisodeError, match=r"my:Model returned `confidence` with values outside 0 to 1"):
        giving(3.0)


def test_covered_points_have_less_confidence_than_those_in_view():
    clip, _ = scene(0, (50, 40, 3))
    fields = tracked(clip.with_fields(queries=np.array([(0, 105, 60), (0, 20, 20)]))).fields
    assert fields["tracks_confidence"][0].tolist() == [1, 1]
    covered, in_view = fields["tracks_confidence"][-1]
    assert covered < 0.3 < 0.8 < in_view
