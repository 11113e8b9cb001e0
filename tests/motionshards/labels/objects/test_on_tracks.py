import numpy as np
import pytest

from motionshards.geometry.masks import pixels_at
from motionshards.labels.aim import Targets
from motionshards.labels.tracking import held_to_masks


@pytest.fixture
def masks():
    masks = np.zeros((4, 60, 80), np.uint8)
    masks[:, 10:50, 10:50] = 1
    masks[2, 0, 78:] = 7
    return masks


def test_a_tiny_object_in_one_frame_gets_as_many_queries_as_a_large_one(masks):
    queries = Targets(masks, np.full(8, 2)).queries(60, np.random.default_rng(0))
    objects = pixels_at(masks, queries[:, 0], queries[:, 1:])
    assert np.bincount(objects)[[0, 1, 7]].tolist() == [0, 10, 10]
    assert (np.abs(queries[objects == 1, 1:] - 29.5) < 19.5).all()
    assert ((queries[:, 1:] >= 0) & (queries[:, 1:] <= (79, 59))).all()


def test_empty_masks_give_no_queries(masks):
    assert Targets(0 * masks, np.full(8, 2)).queries(20, np.random.default_rng(0)).shape == (0, 3)


def test_a_track_loses_confidence_as_it_leaves_its_mask(masks):
    x = np.array([[45, 49, 52, 60], [60, 52, 47, 30], [45, 45, 45, 45], [78, 78, 78, 78]], float).T
    xy = np.stack([x, np.tile([30, 30, 30, 0], (4, 1))], axis=-1)
    visible, confidence = held_to_masks(masks, np.array([1, 0, 1, 7]), xy, np.ones((4, 4), bool), np.full((4, 4), 0.8))
    for leaving in 0, 1:
        assert confidence[:, leaving] == pytest.approx([0.8, 0.8, 0.35, 0], abs=0.05)
        assert visible[:, leaving].tolist() == [True, True, True, False]
    assert (confidence[:, 2] == 0.8).all()
    assert visible[:, 3].tolist() == [False, False, True, False]
