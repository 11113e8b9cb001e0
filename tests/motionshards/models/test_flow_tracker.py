from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from motionshards.geometry.camera import inside
from motionshards.labels.queries import random_queries
from motionshards.models.dis import DisFlow
from motionshards.models.flow_tracker import FlowTracker
from motionshards.models.interfaces import Flow
from motionshards.models.tracking.things import Things
from motionshards.rendering.tabletop import painted_texture, tabletop
from motionshards.settings import Settings

WALL, CARD = painted_texture(0, 256, (150, 125, 100)), painted_texture(1, 40, (60, 120, 210))


@pytest.fixture(params=["fast", "best"])
def settings(request):
    return Settings(quality=request.param)


def track(rgb, queries, settings, flow=None):
    queries = np.asarray(queries, np.float32).reshape(-1, 3)
    return FlowTracker(settings).track(rgb, queries, flow or DisFlow(Settings()).flow(rgb))


def panning(offsets, size=(96, 64)):
    """The wall moved right by each offset, and its exact flow."""
    rgb = np.stack([WALL[: size[1], 100 - offset :][:, : size[0]] for offset in offsets])
    forward = np.zeros((len(rgb) - 1, size[1], size[0], 2), np.float32)
    forward[..., 0] = np.diff(offsets)[:, None, None]
    return rgb, Flow(forward, -forward)


@pytest.mark.parametrize(("frames", "size"), [(2, (16, 16)), (3, (17, 33)), (9, (96, 64)), (17, (41, 16))])
def test_points_are_followed_both_ways_and_are_invisible_off_the_image(settings, frames, size):
    rgb, flow = panning(range(frames), size)
    queries = random_queries(60, frames, size, np.random.default_rng(frames)).astype(np.float32)
    tracks = track(rgb, queries, settings, flow)
    truth = queries[:, 1:] + (np.arange(frames)[:, None] - queries[:, 0])[..., None] * (1, 0)
    own_frame = queries[:, 0].astype(int), np.arange(60)
    np.testing.assert_array_equal(tracks.xy[own_frame], queries[:, 1:], strict=True)
    assert tracks.visible[own_frame].all()
    assert np.abs(tracks.xy - truth)[tracks.visible].max() < 0.6
    assert not (tracks.visible & ~inside(tracks.xy, size)).any()
    assert (tracks.visible == inside(truth, size)).mean() > 0.97


def test_a_biased_flow_does_not_add_up(settings):
    rgb, flow = panning(range(30))
    tracks = track(rgb, [0, 20, 30], settings, Flow(flow.forward + 0.3, flow.backward - 0.3))
    np.testing.assert_allclose(tracks.xy[-1], [[49, 30]], atol=0.6)


def test_a_point_that_leaves_the_view_is_found_on_its_return(settings):
    rgb, flow = panning([*range(0, 30, 3), *range(30, -1, -3)])
    tracks = track(rgb, [0, 85, 30], settings, flow)
    assert tracks.visible[[3, 4, 16, 17], 0].tolist() == [True, False, False, True]
    np.testing.assert_allclose(tracks.xy[-1], [[85, 30]], atol=0.2)


def test_covered_points_are_hidden_left_in_place_and_found_again(settings):
    rgb, _ = panning([0] * 28, (156, 96))
    for t, frame in enumerate(rgb):
        frame[28:68, 4 * t : 4 * t + 40] = CARD
    still = [(0, 70, y) for y in range(36, 62, 5)]
    tracks = track(rgb, [*still, (0, 20, 48)], settings)
    assert tracks.visible[9:17, :-1].mean() < 0.1
    assert not tracks.visible[12:17, :-1].any()
    assert tracks.visible[21:].all()
    np.testing.assert_allclose(tracks.xy[-1], [*np.array(still)[:, 1:], (128, 48)], atol=0.3)


def test_a_moving_thing_is_followed_while_its_look_changes(settings):
    rgb, _ = panning([0] * 20, (156, 96))
    for t, frame in enumerate(rgb):
        frame[28:68, 4 * t : 4 * t + 40] = cv2.addWeighted(CARD, 1 - t / 19, CARD[::-1, ::-1], t / 19, 0)
    tracks = track(rgb, [(0, 14, 42), (0, 26, 54)], settings)
    assert tracks.visible.all()
    np.testing.assert_allclose(tracks.xy[-1], [(90, 42), (102, 54)], atol=4)


def test_nothing_is_visible_across_a_cut(settings):
    rgb, _ = panning([0] * 6)
    rgb[3:] = painted_texture(2, 96, (60, 120, 210))[:64]
    queries = random_queries(100, 1, (96, 64), np.random.default_rng(0))
    assert track(rgb, queries, settings).visible.mean(axis=1).tolist() == [1, 1, 1, 0, 0, 0]


def test_the_rendered_tabletop_is_tracked_to_a_fraction_of_a_pixel(settings):
    view, frames = tabletop((640, 360), [np.tile(WALL, (6, 6, 1)), CARD, CARD])["wrist"], np.arange(12)
    rgb = np.stack([cv2.resize(view.rgb(t), (320, 180), interpolation=cv2.INTER_AREA) for t in frames])
    queries = random_queries(200, 12, (320, 180), np.random.default_rng(0))
    _, truth, visible = view.resized((320, 180)).tracks(queries, frames)
    tracks = track(rgb, queries, settings)
    assert np.percentile(np.linalg.norm(tracks.xy - truth, axis=-1)[visible], 90) < 0.5
    assert (tracks.visible == visible).mean() > 0.96


def test_a_track_depends_on_neither_other_queries_nor_other_calls():
    rgb, flow = panning([0, 2, 5, 6])
    queries = random_queries(2500, 4, (96, 64), np.random.default_rng(0)).astype(np.float32)
    tracker = FlowTracker(Settings())
    with ThreadPoolExecutor(2) as pool:
        every, some = pool.map(lambda rows: tracker.track(rgb, rows, flow), [queries, queries[::-97]])
    np.testing.assert_allclose(some.xy, every.xy[:, ::-97], atol=1e-3)
    np.testing.assert_array_equal(some.visible, every.visible[:, ::-97])


def test_black_frames_no_queries_and_queries_off_the_image(settings):
    rgb = np.zeros((4, 16, 16, 3), np.uint8)
    assert track(rgb, [], settings).xy.shape == (4, 0, 2)
    tracks = track(rgb, [(1, 3, 4), (3, -9, 1e9)], settings)
    assert tracks.xy.tolist() == [[[3, 4], [-9, 1e9]]] * 4
    assert tracks.visible.tolist() == [[True, False]] * 4


@pytest.mark.parametrize("scale", [30, 1e6, 1e30])
def test_wild_flow_gives_finite_tracks(scale):
    rng = np.random.default_rng(0)
    rgb = rng.integers(0, 256, (30, 16, 24, 3), np.uint8)
    flow = Flow(*rng.normal(0, scale, (2, 29, 16, 24, 2)).astype(np.float32))
    assert np.isfinite(track(rgb, random_queries(50, 30, (24, 16), rng), Settings(), flow).xy).all()


@pytest.mark.parametrize("query", [(2, 1, 1), (-1, 1, 1), (0.5, 1, 1), (0, np.nan, 1)])
def test_a_query_outside_the_clip_is_refused(query):
    with pytest.raises(ValueError, match="whole frames from 0 to 1"):
        track(np.zeros((2, 16, 16, 3), np.uint8), query, Settings())


def picked_up(step_px, blackout=()):
    """The card rests, is carried off, and rests again. Gives the frames, its masks and its left edge in each."""
    rgb, _ = panning([0] * 14, (156, 96))
    ids, left = np.zeros(rgb.shape[:3], np.uint8), 10 + step_px * np.clip(np.arange(14) - 4, 0, 4)
    for t, x in enumerate(left):
        rgb[t, 28:68, x : x + 40], ids[t, 28:68, x : x + 40] = CARD, 1
    rgb[list(blackout)], ids[list(blackout)] = 0, 0
    return rgb, ids, left


ON_CARD = np.array([(0, x, y) for x in (18, 30, 42) for y in (36, 48, 60)], np.float32)


def with_masks(rgb, ids, queries=ON_CARD):
    things = Things(ids, np.array([False, False]))
    return FlowTracker(Settings()).track(rgb, queries, DisFlow(Settings()).flow(rgb), things)


@pytest.mark.parametrize(("step_px", "has_masks"), [(2, False), (8, False), (20, True)])
def test_a_resting_point_goes_along_when_its_thing_is_picked_up(step_px, has_masks):
    rgb, ids, left = picked_up(step_px)
    tracks = with_masks(rgb, ids * has_masks)
    assert tracks.visible[-1].all()
    np.testing.assert_allclose(tracks.xy[-1], ON_CARD[:, 1:] + (left[-1] - left[0], 0), atol=2)


def test_a_thing_that_moved_unseen_is_found_at_rest_by_its_mask():
    rgb, ids, left = picked_up(25, blackout=range(4, 9))
    truth = ON_CARD[:, 1:] + (left[-1] - left[0], 0)
    assert np.abs(track(rgb, ON_CARD, Settings()).xy[-1] - truth).max(axis=1).min() > 10
    tracks = with_masks(rgb, ids)
    assert not tracks.visible[4:9].any()
    assert tracks.visible[-1].all()
    assert np.median(tracks.confidence[-1]) > 0.7
    np.testing.assert_allclose(tracks.xy[-1], truth, atol=2)
    np.testing.assert_allclose(with_masks(rgb, ids, ON_CARD[4:5]).xy, tracks.xy[:, 4:5], atol=1e-3)


def test_a_point_that_is_only_carried_says_so():
    rgb, ids, left = picked_up(25, blackout=range(4, 9))
    rgb[9:][ids[9:] == 1] = CARD.mean(axis=(0, 1))
    tracks = with_masks(rgb, ids)
    np.testing.assert_allclose(tracks.xy[-1], ON_CARD[:, 1:] + (left[-1] - left[0], 0), atol=2)
    assert tracks.visible[-1].mean() > 0.7
    assert tracks.confidence[-1].max() < 0.5


def test_a_wrong_mask_does_not_take_a_sure_point_away():
    rgb, ids, left = picked_up(8)
    ids[:] = ids[0]
    np.testing.assert_allclose(with_masks(rgb, ids).xy[-1], ON_CARD[:, 1:] + (left[-1] - left[0], 0), atol=2)


def test_masks_of_single_pixels_that_come_and_go_give_finite_tracks():
    rng = np.random.default_rng(0)
    rgb, ids = rng.integers(0, 256, (12, 24, 32, 3), np.uint8), np.zeros((12, 24, 32), np.uint8)
    ids[0, 5, 5] = ids[3, 23, 31] = ids[4, 0, :] = ids[7] = 1
    tracks = with_masks(rgb, ids, np.array([(0, 5, 5), (7, 9, 9), (4, 0, 0)], np.float32))
    assert np.isfinite(tracks.xy).all()
    assert 0 <= tracks.confidence.min() <= tracks.confidence.max() <= 1
