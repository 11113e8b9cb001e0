import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest

from motionshards.building.running.camera_plan import plan_cameras
from motionshards.errors import EpisodeError
from motionshards.schema import limits
from motionshards.schema.episode import Camera, Episode
from motionshards.settings import Settings

CAMERA = Camera("front", (64, 48), np.arange(10) / 30, read=None)


def plan(camera, **settings):
    return plan_cameras(Episode((camera,)), Settings(**settings))[0]


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [("MAX_TRACK_POINTS", 2740, "276 queries over 10 frames are past"), ("MAX_QUERIES", 274, "276 queries are past")],
)
def test_keypoints_count_towards_the_limits_on_tracks(monkeypatch, limit, value, cause):
    monkeypatch.setattr(limits, limit, value)
    with_hands = dataclasses.replace(CAMERA, keypoints=SimpleNamespace(names=("left", "right")))
    plan(CAMERA)
    plan(with_hands, store=("rgb",))
    with pytest.raises(EpisodeError, match=cause):
        plan(with_hands)
