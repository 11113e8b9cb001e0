from types import SimpleNamespace

import numpy as np
import pytest

from motionshards.labels.flow import add_flow
from motionshards.labels.quality import add_quality
from motionshards.models.interfaces import Flow
from motionshards.schema.clip import Clip, EpisodeTag
from motionshards.settings import Settings

RGB, LABEL_RGB = np.zeros((4, 20, 40, 3), np.uint8), np.zeros((4, 80, 160, 3), np.uint8)
CLIP = Clip(EpisodeTag("e"), "key", "c", {"quality": {}, "size": (40, 20)}, {}, RGB, LABEL_RGB)


@pytest.mark.parametrize("store", ["flow", "tracks"])
def test_valid_flow_is_judged_at_the_stored_size(store):
    forward = np.zeros((3, 80, 160, 2), np.float32)
    # The round trip misses by 1.4 px at the label size, and by 0.35 px at the stored one.
    model = SimpleNamespace(flow=lambda rgb: Flow(forward, forward + 1))
    clip = add_flow(CLIP, model, Settings(store=(store,)))
    assert add_quality(clip).meta["quality"]["valid_flow"] == 1


@pytest.mark.parametrize(("frames_seen", "share"), [([4, 0, 2], 0.75), ([0, 0, 0], None)])
def test_tracks_that_are_never_visible_do_not_count(frames_seen, share):
    clip = CLIP.with_fields(tracks=np.zeros((4, 3, 2)), tracks_visible=np.arange(4)[:, None] < frames_seen)
    assert add_quality(clip).meta["quality"]["visible_tracks"] == share
