import itertools
import weakref

import numpy as np
import pytest

from motionshards.errors import EpisodeError
from motionshards.models.windows import WindowedTracker, plan_windows
from motionshards.settings import Settings

WIDTH, HEIGHT, SIDE = 96, 48, 10
WINDOW, OVERLAP = 12, 4
BACKGROUND, LOWER, UPPER, SCREEN = range(4)


def offset(surface, t):
    """How far each surface has moved by frame t. The background and the screen are still."""
    t = np.asarray(t, float)
    paths = {LOWER: (t, 0 * t), UPPER: (np.round(20 * np.sin(t / 9)), t % 5)}
    return np.stack(paths.get(surface, (0 * t, 0 * t)), axis=-1)


def render(frames, screened=()):
    """Red is the surface seen and green the frame's number. In `screened` frames a screen hides LOWER."""
    rgb = np.zeros((frames, HEIGHT, WIDTH, 3), np.uint8)
    for t in range(frames):
        rgb[t, ..., 1] = t
        for surface, corner in ((LOWER, (2, 30)), (UPPER, (40, 4))):
            x, y = (corner + offset(surface, t)).astype(int)
            rgb[t, y : y + SIDE, x : x + SIDE, 0] = surface
        if t in screened:
            rgb[t, 28:42, :, 0] = SCREEN
    return rgb


def truth(rgb, queries):
    """Exact tracks of whatever surface lies under each query, which is all that a real tracker can know."""
    times, tracks, visible = rgb[:, 0, 0, 1], [], []
    for t, *xy in queries:
        surface = rgb[int(t), round(xy[1]), round(xy[0]), 0]
        tracks.append(xy + offset(surface, times) - offset(surface, times[int(t)]))
        x, y = np.round(tracks[-1]).astype(int).T
        visible.append((x < WIDTH) & (rgb[np.arange(len(rgb)), y, np.minimum(x, WIDTH - 1), 0] == surface))
    return np.stack(tracks, axis=1).astype(np.float32), np.stack(visible, axis=1)


def queries_at(*frames):
    """A point on each moving surface and one on the background, at each frame."""
    starts = {LOWER: (6.25, 34.25), UPPER: (44.25, 8.25), BACKGROUND: (80.25, 45.25)}
    return np.array([[t, *xy + offset(s, t)] for t in frames for s, xy in starts.items()], np.float32)


class StandIn:
    """A perfect tracker with room for `capacity` queries, in place of a network on a GPU."""

    threshold = 0.9

    def __init__(self, capacity=10**6):
        self.capacity, self.encoded, self.calls, self.latest = capacity, [], [], lambda: None

    def encode(self, rgb):
        assert self.latest() is None, "two windows are in memory at once"
        self.encoded.append(len(rgb))
        features = rgb.copy()
        self.latest = weakref.ref(features)
        return features

    def follow(self, encoded, queries, reverse):
        if len(queries) > self.capacity:
            raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
        self.calls.append((len(queries), reverse))
        xy, visible = truth(encoded, queries)
        return xy, visible * 0.99, visible * 0.75


def track(rgb, queries, model=None, **settings):
    settings = Settings(tracker_window=WINDOW, tracker_overlap=OVERLAP, **settings)
    return WindowedTracker(model or StandIn(), settings).track(rgb, queries, None)


def test_windows_cover_every_clip_and_share_the_overlap():
    for frames, longest, overlap in itertools.product(range(2, 130), (4, 12, 60), (1, 3, 11)):
        if overlap < longest:
            windows = plan_windows(frames, longest, overlap)
            assert (windows[0].start, windows[-1].stop) == (0, frames)
            assert max(map(len, windows)) <= longest
            assert all(a.start < b.start == a.stop - overlap for a, b in itertools.pairwise(windows))


@pytest.mark.parametrize("passes", [1, 2])
@pytest.mark.parametrize("frames", [2, WINDOW, WINDOW + 1, 37, 80])
def test_tracks_are_exact_before_and_after_a_query_at_any_frame(frames, passes):
    rgb, queries, model = render(frames), queries_at(*range(frames)), StandIn()
    tracks = track(rgb, queries, model, tracker_passes=passes)
    np.testing.assert_array_equal(tracks.xy, truth(rgb, queries)[0])
    assert tracks.visible.all()
    assert not tracks.notes
    assert max(model.encoded) <= WINDOW


@pytest.mark.parametrize(
    ("frames", "passes", "reversed_calls"),
    [((0, 5), 2, [False, True]), ((0, 5), 1, [False]), ((0,), 2, [False])],
)
def test_a_short_clip_is_encoded_once_and_reversed_only_if_needed(frames, passes, reversed_calls):
    model = StandIn()
    track(render(WINDOW), queries_at(*frames), model, tracker_passes=passes)
    assert model.encoded == [WINDOW]
    assert model.calls == [(3 * len(frames), reverse) for reverse in reversed_calls]


@pytest.mark.parametrize("passes", [1, 2])
def test_an_occlusion_shorter_than_the_overlap_is_survived_anywhere(passes):
    queries = queries_at(0, 39)
    for start in range(1, 36):
        rgb = render(40, screened=range(start, start + OVERLAP - 1))
        tracks, (xy, visible) = track(rgb, queries, tracker_passes=passes), truth(rgb, queries)
        np.testing.assert_array_equal(tracks.xy, xy)
        np.testing.assert_array_equal(tracks.visible, visible)


def test_a_point_hidden_through_a_hand_over_is_lost_rather_than_moved_to_the_occluder():
    rgb, queries = render(40, screened=range(10, 30)), queries_at(0, 39)
    tracks, (xy, visible) = track(rgb, queries), truth(rgb, queries)
    np.testing.assert_array_equal(tracks.xy[tracks.visible], xy[tracks.visible])
    assert np.flatnonzero(tracks.visible[:, 0]).tolist() == list(range(10))
    assert np.flatnonzero(tracks.visible[:, 3]).tolist() == list(range(30, 40))
    np.testing.assert_array_equal(tracks.visible[:, [1, 2, 4, 5]], visible[:, [1, 2, 4, 5]])
    assert tracks.notes == {"lost_between_windows": 2}
    at_query = np.arange(40)[:, None] == queries[:, 0]
    np.testing.assert_array_equal(tracks.confidence, np.where(at_query, 1, 0.75 * tracks.visible))
    assert (np.abs(np.diff(tracks.xy[:, [0, 3]], axis=0)) <= 1).all()


def test_a_point_that_leaves_the_image_stays_hidden():
    rgb, queries = render(130), queries_at(0)
    np.testing.assert_array_equal(track(rgb, queries).visible, truth(rgb, queries)[1])


def test_out_of_memory_halves_the_group_and_says_so():
    rgb, queries, model = render(30), queries_at(0, 7, 15, 29), StandIn(capacity=4)
    tracks = track(rgb, queries, model)
    np.testing.assert_array_equal(tracks.xy, truth(rgb, queries)[0])
    assert tracks.notes == {"out_of_memory_query_group": 3}
    model.capacity = 12
    assert not track(rgb, queries, model).notes


def test_a_chosen_group_size_needs_no_note():
    rgb, queries = render(30), queries_at(0, 7, 15, 29)
    tracks = track(rgb, queries, StandIn(capacity=5), tracker_group=5)
    np.testing.assert_array_equal(tracks.xy, truth(rgb, queries)[0])
    assert not tracks.notes


def test_the_episode_fails_only_when_one_query_does_not_fit():
    with pytest.raises(EpisodeError, match=r"out of memory even with one query.*--tracker-window"):
        track(render(5), queries_at(0), StandIn(capacity=0))


def test_no_queries_give_no_tracks():
    assert track(render(5), np.zeros((0, 3), np.float32)).xy.shape == (5, 0, 2)
