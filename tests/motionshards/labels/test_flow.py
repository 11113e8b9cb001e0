import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest

from motionshards.clip import Clip, EpisodeTag
from motionshards.errors import EpisodeError
from motionshards.labels.flow import LABELLER, add_flow
from motionshards.labels.running import apply_labeller
from motionshards.labels.table import plan_labels
from motionshards.models.interfaces import Flow
from motionshards.settings import Settings

CLIP = Clip(EpisodeTag("e"), "k", "c", {}, {}, np.zeros((3, 16, 24, 3), "u1"), np.zeros((3, 64, 48, 3), "u1"))
STEP = np.full((2, 64, 48, 2), 4, np.float32)


def giving(result):
    return SimpleNamespace(flow=lambda rgb: result)


def test_flow_that_nothing_reads_is_not_computed():
    settings = Settings(store=("rgb",))
    clip = dataclasses.replace(CLIP, plan=plan_labels(settings, {"rgb": ""}))
    assert apply_labeller(LABELLER, clip, None, settings) is clip


def test_flow_for_the_tracker_is_not_stored():
    clip = apply_labeller(
        LABELLER,
        dataclasses.replace(CLIP, plan=plan_labels(Settings(), {"rgb": ""})),
        giving(Flow(STEP, -STEP)),
        Settings(),
    )
    np.testing.assert_array_equal(clip.flow.backward, -STEP)
    assert not clip.fields


def test_stored_flow_is_in_stored_pixels():
    fields = add_flow(CLIP, giving(Flow(STEP.astype(float), -STEP)), Settings(store=("flow",))).fields
    np.testing.assert_array_equal(fields["flow"], np.full((2, 16, 24, 2), (2, 1), np.float32), strict=True)
    assert fields["flow_valid"][:, :15, :22].all()
    assert fields["flow_valid"].sum() == 2 * 15 * 22


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (Flow(STEP[:1], STEP), r"`forward` of shape \(1, 64, 48, 2\)"),
        (Flow(STEP, STEP * np.nan), "`backward` with values that are not finite"),
        (Flow(STEP.astype(float) * 1e300, STEP), "not finite"),
        (Flow(STEP > 0, STEP), "of type bool"),
        ((STEP, STEP), "returned tuple"),
    ],
)
def test_a_wrong_result_names_the_model(result, cause):
    with pytest.raises(EpisodeError, match=f"--flow my.module:Model.*{cause}"):
        add_flow(CLIP, giving(result), Settings(flow="my.module:Model"))
