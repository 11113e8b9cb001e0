import dataclasses

import numpy as np
import pytest

from motionshards.building.job import make_job
from motionshards.labels.inputs import inputs_of_camera
from motionshards.labels.table import labellers, plan_labels
from motionshards.models.table import MODELS, ModelEntry
from motionshards.schema.declare import flags_of
from motionshards.schema.episode import Camera, Episode
from motionshards.settings import Settings

PLAIN = Camera("front", (64, 48), np.arange(10) / 30, read=None)
CALIBRATED = dataclasses.replace(PLAIN, intrinsics=np.eye(3))
STEREO = dataclasses.replace(CALIBRATED, baseline_m=0.1)
DEPTH = "examples.plug_ins:Tabletop"


def plan(camera, **settings):
    return plan_labels(Settings(**settings), inputs_of_camera(Episode((camera,)), camera))


@pytest.mark.parametrize(
    ("camera", "settings", "expected"),
    [
        (STEREO, {}, "depth flow manipulation tracks scene_flow object_motion"),
        (dataclasses.replace(STEREO, why_no_depth=""), {"store": "depth", "depth": "stereo"}, "depth"),
        (dataclasses.replace(CALIBRATED, why_no_depth=""), {"store": "depth"}, ""),
        (STEREO, {"store": "rgb"}, ""),
        (STEREO, {"store": "depth"}, "depth"),
        (STEREO, {"store": "scene_flow"}, "depth flow scene_flow"),
        (STEREO, {"depth": "none"}, "flow manipulation tracks"),
        (PLAIN, {"depth": DEPTH}, "flow manipulation tracks"),
        (PLAIN, {"depth": DEPTH, "store": "depth"}, "depth"),
        (CALIBRATED, {"depth": DEPTH, "store": "rgb"}, ""),
        (PLAIN, {"tracker": "cotracker"}, "manipulation tracks"),
        (PLAIN, {"store": "rgb", "labeller": "examples.speed:Speed"}, "flow examples.speed:Speed"),
    ],
)
def test_only_what_a_stored_field_needs_is_run(camera, settings, expected):
    assert [name for name in plan(camera, **settings).labellers if name != "quality"] == expected.split()


def test_a_field_that_cannot_be_made_has_the_first_reason():
    assert plan(PLAIN).absent == {"scene_flow": PLAIN.why_no_depth}
    assert plan(PLAIN, depth=DEPTH).absent == {"scene_flow": PLAIN.why_no_intrinsics}
    assert plan(STEREO, depth="none").absent == {"scene_flow": "--depth is none"}


def test_every_row_names_real_settings():
    assert {name for row in labellers(Settings()).values() for name in row.settings} <= flags_of(Settings).keys()


def test_a_depth_model_added_to_the_table_is_chosen(tmp_path, monkeypatch):
    monkeypatch.setitem(MODELS["depth"], "tabletop", ModelEntry(DEPTH, "MIT", True))
    job = make_job(tmp_path, "video", Settings(depth="tabletop", store="depth"))
    assert job.record["models"]["depth"]["name"] == "tabletop"
