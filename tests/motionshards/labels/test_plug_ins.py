import sys
import types

import numpy as np
import pytest

import motionshards
from motionshards.errors import EpisodeError, UsageError
from tests.support import panning_frames

FRAMES = np.array(panning_frames(4))


@pytest.fixture
def label_with(monkeypatch, request):
    def run(**members):
        usual = {"requires": (), "provides": {"mine": "frame"}, "__init__": lambda self, settings: None}
        usual["label"] = lambda self, sample: {"mine": np.zeros(4)}
        module = f"own_{abs(hash(request.node.name))}"
        monkeypatch.setitem(sys.modules, module, types.SimpleNamespace(Own=type("Own", (), usual | members)))
        return motionshards.label(FRAMES, store="rgb", labeller=f"{module}:Own", random_points=3, grid_size=1)

    return run


def test_what_it_requires_is_computed_and_not_stored(label_with):
    def travel(self, sample):
        return {"mine": sample["tracks"][-1] - sample["tracks"][0]}

    sample = label_with(provides={"mine": ("track", "pixel_vectors")}, label=travel, version=7)
    assert sample.keys() == {"meta", "rgb", "time", "frame_index", "mine"}
    np.testing.assert_allclose(sample["mine"][0], [-3, 0], atol=0.2)
    assert sample["meta"]["added_fields"] == {"mine": ["track", "pixel_vectors"]}
    assert "7" in sample["meta"]["labeller_versions"].values()


@pytest.mark.parametrize(
    ("members", "error", "message"),
    [
        ({"requires": "flow"}, UsageError, "must be a tuple"),
        ({"requires": ("flwo",)}, UsageError, "requires 'flwo'"),
        ({"requires": ("depth",)}, UsageError, "mine cannot be made: .*neither depth"),
        ({"provides": {"tracks": "frame"}}, UsageError, "that name is taken"),
        ({"provides": {"a.b": "frame"}}, UsageError, "small letters"),
        ({"provides": {"mine": "pairs"}}, UsageError, "the axis 'pairs'"),
        ({"provides": {"mine": ("frame", "points")}}, UsageError, "the kind 'points'"),
        ({"provides": {"mine": ("frame", "world_points")}}, EpisodeError, r"must end with \(3,\)"),
        ({"provides": {"mine": "pair"}}, EpisodeError, r"must start with \(3,\)"),
        ({"label": lambda self, sample: {}}, EpisodeError, "expected a dictionary of"),
        ({"label": lambda self, sample: {"mine": [None] * 4}}, EpisodeError, "expected numbers"),
        ({"label": lambda self, sample: sample["rgb"].fill(0)}, ValueError, "read-only"),
        ({"__init__": lambda self: None}, UsageError, "cannot be loaded"),
    ],
)
def test_a_labeller_that_breaks_the_protocol_is_told_how(label_with, members, error, message):
    with pytest.raises(error, match=message):
        label_with(**members)
