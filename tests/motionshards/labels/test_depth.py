import dataclasses
import types

import numpy as np
import pytest

from motionshards.clip import Clip, EpisodeTag
from motionshards.errors import EpisodeError
from motionshards.labels.depth import add_depth
from motionshards.settings import Settings

UNCALIBRATED = Clip(
    EpisodeTag("e"), "k", "c", {}, {}, np.zeros((2, 2, 3, 3), np.uint8), np.zeros((2, 4, 6, 3), np.uint8)
)
CLIP = dataclasses.replace(UNCALIBRATED, label_intrinsics=np.eye(3))
PLUG_IN = Settings(depth="tests.rooms:TrueDepth")


def model_giving(result):
    return types.SimpleNamespace(depth=lambda views: result)


def test_a_plug_in_needs_no_intrinsics():
    clip = add_depth(
        UNCALIBRATED, model_giving(np.full((2, 4, 6), 2)), Settings(depth="tests.rooms:TrueDepth", store=("depth",))
    )
    np.testing.assert_array_equal(clip.fields["depth"], np.full((2, 2, 3), 2))


def test_a_plug_in_runs_without_a_right_eye_and_its_impossible_values_become_unknown():
    result = np.broadcast_to([2, 0, -1, np.inf, 1e300, np.nan], (2, 4, 6))
    clip = add_depth(CLIP, model_giving(result), PLUG_IN)
    assert clip.depth_m.dtype == np.float32
    np.testing.assert_array_equal(clip.depth_m[1, 2], [2] + [np.nan] * 5)
    assert "depth" not in clip.fields


@pytest.mark.parametrize("result", [np.ones((2, 2, 3)), np.ones((2, 4, 6), bool), None])
def test_a_wrong_result_names_the_model(result):
    with pytest.raises(EpisodeError, match=r"rooms:TrueDepth .* \(2, 4, 6\)"):
        add_depth(CLIP, model_giving(result), PLUG_IN)


def test_the_sources_own_depth_is_limited_and_stored_at_the_stored_size():
    own = np.tile(np.float32([0.1, 0.1, 1, 1, 9, 9]), (2, 4, 1))
    settings = Settings(min_depth=0.5, max_depth=2, store=("depth",))
    clip = add_depth(dataclasses.replace(CLIP, depth_m=own, right=CLIP.label_rgb), None, settings)
    np.testing.assert_array_equal(np.isfinite(clip.depth_m), own == 1)
    np.testing.assert_array_equal(clip.fields["depth"], np.tile([np.nan, 1, np.nan], (2, 2, 1)))
