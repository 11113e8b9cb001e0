import numpy as np
import pytest

from motionshards.dataset.filters import SampleFilter
from motionshards.errors import UsageError
from motionshards.samples.tracks import drop_still_tracks


@pytest.mark.parametrize(
    ("conditions", "kept"),
    [
        ([], [0.5, 2, 3, None]),
        (["pose_error_px<2"], [0.5]),
        ("pose_error_px <= 2", [0.5, 2]),
        (["pose_error_px>2e0"], [3]),
        (["pose_error_px>=.6", "pose_error_px<3"], [2]),
        (["pose_error_px<2 or unknown"], [0.5, None]),
        (["valid_flow>0"], []),
    ],
)
def test_conditions(conditions, kept):
    why_not = SampleFilter.of(quality=conditions).why_not
    assert [value for value in (0.5, 2, 3, None) if not why_not({"quality": {"pose_error_px": value}})] == kept


@pytest.mark.parametrize("text", ["pose_eror_px<2", "valid_flow", "valid_flow=1", "valid_flow<nan", "1<2<3"])
def test_a_wrong_condition_is_quoted(text):
    with pytest.raises(UsageError, match=text):
        SampleFilter.of(quality=[text])


def test_only_still_random_tracks_are_dropped():
    tracks = np.zeros((2, 5, 2), np.float32)
    tracks[1, 3:, 0] = 4
    visible = np.ones((2, 5), bool)
    visible[1, 4] = False
    counts = {"keypoints": 1, "grid": 1, "random": 3, "given": 0}
    sample = {
        "meta": {"query_counts": counts},
        "queries": np.arange(15).reshape(5, 3),
        "tracks": tracks,
        "tracks_visible": visible,
        "tracks_3d": np.zeros((2, 5, 3)),
    }
    kept = drop_still_tracks(sample, 4)
    assert kept["queries"][:, 0].tolist() == [0, 3, 9]
    assert {kept[name].shape[1] for name in ("tracks", "tracks_visible", "tracks_3d")} == {3}
    assert (kept["meta"]["query_counts"]["random"], counts["random"]) == (1, 3)
    assert len(drop_still_tracks(sample, 4.1)["queries"]) == 2
