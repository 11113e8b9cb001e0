import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest

from motionshards.clip import Clip, EpisodeTag
from motionshards.errors import EpisodeError
from motionshards.labels.tracks import add_tracks
from motionshards.models.interfaces import Tracks
from motionshards.settings import Settings

RGB = np.zeros((5, 20, 40, 3), np.uint8)
CLIP = Clip(EpisodeTag("e"), "key", "c", {}, {}, RGB, RGB)


class RightHalfFalls:
    """Points in the right half move down 3 px a frame; the others stay."""

    def track(self, rgb, queries, flow):
        self.queries = queries
        xy = np.tile(queries[:, 1:], (len(rgb), 1, 1))
        xy[..., 1] += 3 * (np.arange(len(rgb))[:, None] - queries[:, 0]) * (queries[:, 1] > rgb.shape[2] / 2)
        return Tracks(xy, np.ones(xy.shape[:2], bool))


def tracked(clip=CLIP, **settings):
    return add_tracks(clip, RightHalfFalls(), Settings(**settings))


def test_the_grid_comes_first_and_then_random_points_at_every_frame():
    clip = tracked()
    queries = clip.fields["queries"]
    assert clip.meta["query_counts"] == {"keypoints": 0, "grid": 25, "random": 249, "given": 0}
    assert queries.dtype == clip.fields["tracks"].dtype == np.float32
    assert queries[[0, 1, 24]].tolist() == [[0, 1.5, 0.5], [0, 10.5, 0.5], [0, 37.5, 18.5]]
    assert set(queries[25:, 0]) == {0, 1, 2, 3, 4}
    assert ((queries[:, 1:] >= 0) & (queries[:, 1:] <= (39, 19))).all()


def test_random_points_depend_on_the_seed_and_the_key_alone():
    def points(clip=CLIP, **settings):
        return tracked(clip, **settings).fields["queries"][-249:].tolist()

    assert points() == points(dataclasses.replace(CLIP, camera="other"), grid_size=2)
    assert points() != points(seed=1)
    assert points() != points(dataclasses.replace(CLIP, key="other"))


def test_keypoints_start_where_first_visible_and_an_unseen_one_keeps_its_slot():
    keypoints, visible = np.arange(30.0).reshape(5, 3, 2), np.zeros((5, 3), bool)
    keypoints[:, 1], visible[:, 0], visible[2:, 2] = np.nan, True, True
    clip, model = CLIP.with_fields(keypoints=keypoints, keypoints_visible=visible), RightHalfFalls()
    fields = add_tracks(clip, model, Settings(grid_size=1, random_points=0)).fields
    assert fields["queries"].tolist() == [[0, 0, 1], [0, 0, 0], [2, 16, 17], [0, 19.5, 9.5]]
    np.testing.assert_array_equal(model.queries, fields["queries"][[0, 2, 3]])
    assert fields["tracks_visible"].any(axis=0).tolist() == [True, False, True, True]
    assert not fields["tracks"][:, 1].any()


def test_the_variance_filter_drops_only_random_tracks():
    every, clip = tracked().fields, tracked(min_track_variance=1)
    kept = (np.arange(274) < 25) | (every["queries"][:, 1] > 20)
    np.testing.assert_array_equal(clip.fields["queries"], every["queries"][kept])
    np.testing.assert_array_equal(clip.fields["tracks"], every["tracks"][:, kept])
    assert clip.meta["query_counts"]["random"] == kept.sum() - 25


@pytest.mark.parametrize("rows", [[], [[4, 3.25, 2], [0, 1, 1]]])
def test_given_queries_keep_their_order_and_are_never_filtered(rows):
    clip = tracked(CLIP.with_fields(queries=np.reshape(rows, (-1, 3))), min_track_variance=99)
    assert clip.fields["queries"].tolist() == rows
    assert clip.fields["tracks"].shape == (5, len(rows), 2)
    assert clip.meta["query_counts"] == {"keypoints": 0, "grid": 0, "random": 0, "given": len(rows)}


def test_tracking_runs_at_the_label_size():
    clip, model = dataclasses.replace(CLIP, label_rgb=np.zeros((5, 60, 80, 3), np.uint8)), RightHalfFalls()
    fields = add_tracks(clip.with_fields(queries=np.array([[1, 30.1, 4]])), model, Settings()).fields
    np.testing.assert_allclose(model.queries, [[1, 60.7, 13]], rtol=1e-6)
    np.testing.assert_allclose(fields["tracks"][:, 0, 1], [3, 4, 5, 6, 7])
    np.testing.assert_array_equal(fields["tracks"][1], fields["queries"][:, 1:])


def giving(result):
    model = SimpleNamespace(track=lambda rgb, queries, flow: result)
    return add_tracks(CLIP, model, Settings(tracker="my.module:Model", grid_size=1, random_points=0))


def test_the_trackers_notes_are_kept():
    clip = giving(Tracks(np.zeros((5, 1, 2)), np.ones((5, 1), bool), {"windows": 2}))
    assert clip.meta["tracker_notes"] == {"windows": 2}


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (Tracks(np.zeros((1, 5, 2)), np.ones((5, 1), bool)), "`xy` of shape"),
        (Tracks(np.full((5, 1, 2), np.inf), np.ones((5, 1), bool)), "not finite"),
        (Tracks(np.zeros((5, 1, 2)), np.full((5, 1), 0.1)), "`visible` of type float64"),
        (None, "returned NoneType"),
    ],
)
def test_a_wrong_result_names_the_model(result, cause):
    with pytest.raises(EpisodeError, match=f"--tracker my.module:Model.*{cause}"):
        giving(result)


def test_a_clip_that_holds_none_of_the_given_queries_says_so():
    assert "none of the given queries" in tracked(CLIP.with_fields(queries=np.empty((0, 3)))).absent["queries"]
    assert not tracked(CLIP.with_fields(queries=np.ones((1, 3)))).absent
    assert not tracked(grid_size=0, random_points=0).absent


def test_there_are_no_ids_without_links():
    assert "tracks_id" not in tracked().fields


def test_a_single_frame_gives_its_queries_as_background_tracks():
    fields = tracked(dataclasses.replace(CLIP, rgb=RGB[:1], label_rgb=RGB[:1])).fields
    np.testing.assert_array_equal(fields["tracks"][0], fields["queries"][:, 1:])
    assert not fields["tracks_role"].any()
