import itertools

import numpy as np
import pytest

from motionshards import open_dataset
from tests.support import build, panning_video


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("links")
    video = panning_video(folder / "pan.mp4", 25)
    flags = "--link-points", 6, "--clip-frames", 5, "--frame-stride", 2, "--min-track-variance", 1e6
    assert build(video, "--output", folder / "out", *flags) == 0
    return sorted(open_dataset(str(folder / "out")), key=lambda sample: sample["frame_index"][0])


def test_links_come_last_and_only_where_a_clip_has_a_neighbour(samples):
    assert [sample["meta"]["query_counts"]["link"] for sample in samples] == [6, 12, 6]
    ids = samples[1]["tracks_id"]
    assert ids.dtype == np.int64
    assert ids.tolist() == [-1] * 25 + [frame * 65_536 + k for frame in (8, 16) for k in range(6)]


def test_both_halves_of_a_link_meet_on_the_shared_frame(samples):
    for earlier, later in itertools.pairwise(samples):
        ids, ours, theirs = np.intersect1d(earlier["tracks_id"], later["tracks_id"], return_indices=True)
        ours, theirs = ours[ids >= 0], theirs[ids >= 0]
        assert len(np.unique(earlier["tracks"][-1, ours], axis=0)) == 6
        np.testing.assert_array_equal(earlier["tracks"][-1, ours], later["tracks"][0, theirs])
        assert earlier["tracks_visible"][-1, ours].all()
        assert later["tracks_visible"][0, theirs].all()
