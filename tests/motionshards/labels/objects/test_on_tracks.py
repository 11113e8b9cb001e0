import numpy as np
import pytest

from motionshards.labels.objects.on_tracks import (
    names_the_agent,
    object_queries,
    objects_under,
    roles_by_object,
)
from motionshards.labels.tracking import held_to_masks


@pytest.fixture
def masks():
    masks = np.zeros((4, 60, 80), np.uint8)
    masks[:, 10:50, 10:50] = 1
    masks[2, 0, 78:] = 7
    return masks


def test_a_tiny_object_in_one_frame_gets_as_many_queries_as_a_large_one(masks):
    queries = object_queries(masks, 20, np.random.default_rng(0))
    objects = objects_under(masks, queries)
    assert np.bincount(objects)[[0, 1, 7]].tolist() == [0, 10, 10]
    assert (np.abs(queries[objects == 1, 1:] - 29.5) < 18).all()
    assert ((queries[:, 1:] >= 0) & (queries[:, 1:] <= (79, 59))).all()


def test_empty_masks_give_no_queries(masks):
    assert object_queries(0 * masks, 20, np.random.default_rng(0)).shape == (0, 3)


def test_a_track_loses_confidence_as_it_leaves_its_mask(masks):
    x = np.array([[45, 49, 52, 60], [60, 52, 47, 30], [45, 45, 45, 45], [78, 78, 78, 78]], float).T
    xy = np.stack([x, np.tile([30, 30, 30, 0], (4, 1))], axis=-1)
    visible, confidence = held_to_masks(masks, np.array([1, 0, 1, 7]), xy, np.ones((4, 4), bool), np.full((4, 4), 0.8))
    for leaving in 0, 1:
        assert confidence[:, leaving] == pytest.approx([0.8, 0.8, 0.35, 0], abs=0.05)
        assert visible[:, leaving].tolist() == [True, True, True, False]
    assert (confidence[:, 2] == 0.8).all()
    assert visible[:, 3].tolist() == [False, False, True, False]


def test_the_tracks_of_an_object_share_one_role():
    objects = np.repeat([0, 1, 2, 3], 4).astype(np.uint8)
    role = np.array([0, 1, 2, 0, 0, 0, 2, 2, 0, 0, 0, 2, 1, 1, 1, 2], np.uint8)
    assert roles_by_object(role, objects, ["dog", "cup", "it"]).tolist() == [0, 1, 2, 0] + [2] * 4 + [0] * 4 + [1] * 4
    assert roles_by_object(role, objects, ["dog", "left hand", "held"])[4:].tolist() == [2] * 4 + [1] * 4 + [2] * 4


def test_only_a_name_made_of_the_agents_words_is_the_agent():
    assert all(map(names_the_agent, ["left hand", "robot_arm", "Gripper 2"]))
    assert not any(map(names_the_agent, ["hand towel", "toy robot", "handle", "left", "12"]))
