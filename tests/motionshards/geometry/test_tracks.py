import numpy as np

from motionshards.geometry.tracks import track_variance


def test_variance_counts_only_visible_frames():
    rng = np.random.default_rng(0)
    tracks, visible = rng.normal(500, 3, (20, 9, 2)).astype(np.float32), rng.random((20, 9)) < 0.6
    expected = [tracks[visible[:, n], n].astype(float).var(axis=0).sum() for n in range(9)]
    tracks[~visible] = np.nan
    np.testing.assert_allclose(track_variance(tracks, visible), expected)


def test_a_track_never_seen_has_no_variance():
    assert track_variance(np.arange(8.0).reshape(4, 1, 2), np.zeros((4, 1), bool)).tolist() == [0]
