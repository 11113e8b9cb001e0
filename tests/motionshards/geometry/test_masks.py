import numpy as np
import pytest

from motionshards.geometry.masks import carry_ids, ids_in, overlay, pixels_at, resize_ids


def test_resizing_invents_no_id_and_shifts_no_edge():
    ids = np.zeros((40, 60), np.uint8)
    ids[8:24, 12:28], ids[8:24, 28:44] = 1, 9
    small = resize_ids(ids, (15, 10))
    assert np.array_equal(small, ids[2::4, 2::4])
    large = resize_ids(ids, (180, 120))
    assert ids_in(large) == [1, 9]
    assert np.argwhere(large == 9).mean(axis=0) == pytest.approx([47.5, 107.5], abs=0.05)


def test_a_point_reads_its_nearest_pixel_and_nothing_off_the_image():
    images = np.arange(1, 13, dtype=np.uint8).reshape(2, 2, 3)
    xy = np.array([[0.49, 0], [0.5, 0], [2.4, 1.4], [-0.6, 0], [np.nan, 0]])
    assert pixels_at(images, np.array([0, 0, 1, 0, 0]), xy).tolist() == [1, 2, 12, 0, 0]


def test_the_smaller_object_lies_on_top():
    large, small = np.zeros((2, 8, 8), np.uint8)
    large[:6], small[5:7, :2] = 1, 2
    expected = np.where(small, small, large)
    assert np.array_equal(overlay(large, small), expected)
    assert np.array_equal(overlay(small, large), expected)


def moving_square(lefts):
    rng = np.random.default_rng(0)
    rgb = np.tile(rng.integers(0, 256, (48, 80, 3), np.uint8), (len(lefts), 1, 1, 1))
    ids, face = np.zeros(rgb.shape[:3], np.uint8), rng.integers(0, 256, (16, 16, 3), np.uint8)
    for t, left in enumerate(lefts):
        rgb[t, 16:32, left : left + 16], ids[t, 16:32, left : left + 16] = face, 3
    steps = np.diff(lefts)[:, None, None, None] * np.float32([1, 0])
    forward, backward = (steps * (ids[:-1, ..., None] > 0), -steps * (ids[1:, ..., None] > 0))
    return rgb, ids, forward.astype(np.float32), backward.astype(np.float32)


def lowest_iou(found, ids):
    return (((found == 3) & (ids == 3)).sum(axis=(1, 2)) / ((found > 0) | (ids > 0)).sum(axis=(1, 2))).min()


def test_masks_follow_the_flow_of_an_object_that_changes_speed():
    rgb, ids, forward, backward = moving_square([4, 24, 26, 30, 52])
    assert lowest_iou(carry_ids(ids[0], ids[-1], rgb, forward, backward), ids) > 0.9


def test_masks_follow_the_straight_path_where_the_flow_misses_the_object():
    rgb, ids, forward, backward = moving_square([4, 14, 24, 34, 44])
    assert lowest_iou(carry_ids(ids[0], ids[-1], rgb, 0 * forward, 0 * backward), ids) > 0.9


def test_an_object_that_only_one_end_shows_lasts_until_the_middle():
    rgb, ids, forward, backward = moving_square([10] * 6)
    found = carry_ids(ids[0], 0 * ids[0], rgb, forward, backward)
    assert found[:, 24, 18].tolist() == [3, 3, 3, 0, 0, 0]
