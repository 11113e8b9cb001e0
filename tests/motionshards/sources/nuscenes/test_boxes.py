import numpy as np
import pytest

from motionshards.sources.nuscenes.boxes import Annotations, displacements, image_bounds
from tests.nuscenes_release import level_pose, pose_fields

KEYFRAME_S = np.array([0, 0.5, 1.0, 1.5])


def track(name, poses):
    """A box 4 m long, 2 m wide and 2 m high, at the keyframes that `poses` has."""
    return [
        {"sample_token": str(keyframe), "instance_token": name, "size": [2, 4, 2], **pose_fields(pose)}
        for keyframe, pose in poses.items()
    ]


def moved(records, points, from_s, to_s):
    annotations = Annotations(records, "0123")
    return displacements(np.array(points, float), *(annotations.at(each, KEYFRAME_S) for each in (from_s, to_s)))


def test_a_point_turns_with_its_box_the_short_way():
    records = track("car", {0: level_pose(0, 0, 1, 135), 1: level_pose(10, 0, 1, -135)})
    np.testing.assert_allclose(moved(records, [(-1, 1, 1)], 0, 0.5), [(10, -2, 0)], atol=1e-9)
    np.testing.assert_allclose(moved(records, [(-1, 1, 1)], 0, 0.25), [(6 - 2**0.5, -1, 0)], atol=1e-9)


def test_what_belongs_to_a_box():
    records = track("car", {0: level_pose(0, 0, 1, 0), 1: level_pose(3, 0, 1, 0)})
    on_its_nose, beside_it, on_its_floor = (2.05, 0, 1), (0, 1.5, 1), (0, 0, 0.02)
    result = moved(records, [on_its_nose, beside_it, on_its_floor], 0, 0.5)
    np.testing.assert_allclose(result[:, 0], [3, 0, np.nan])


def test_overlapping_boxes_share_points_by_depth():
    records = track("a", {0: level_pose(0, 0, 1, 0), 1: level_pose(1, 0, 1, 0)})
    records += track("b", {0: level_pose(0, 1.5, 1, 0), 1: level_pose(2, 1.5, 1, 0)})
    np.testing.assert_allclose(moved(records, [(0, 0.6, 1), (0, 0.9, 1)], 0, 0.5)[:, 0], [1, 2])


@pytest.mark.parametrize(("from_s", "to_s"), [(0, 0.5), (0.1, 0.2), (0.4, 0.5), (1.0, 1.1), (1.0, 1.5), (1.4, 1.5)])
def test_an_object_is_not_called_still_just_beyond_its_annotations(from_s, to_s):
    records = track("car", {1: level_pose(10, 0, 1, 0), 2: level_pose(20, 0, 1, 0)})
    assert np.isnan(moved(records, [(20 * from_s, 0, 1)], from_s, to_s)).all()


def test_a_scene_without_objects_is_still():
    assert not moved([], [(1, 2, 3)], 0.1, 0.6).any()


@pytest.mark.parametrize(
    ("centre", "expected"),
    [
        ((0, 0, 6), (29.5, 29.5, 69.5, 69.5)),
        ((3, 0, 6), (49.5 + 200 / 7, 29.5, 99.5, 69.5)),
        ((0, 0, 1.5), (-0.5, -0.5, 99.5, 99.5)),
        ((1.25, 0, 0), (74.5, -0.5, 99.5, 99.5)),
        ((0, 0, -6), [np.nan] * 4),
        ((9, 0, 6), [np.nan] * 4),
    ],
    ids=["whole", "cut by the edge", "fills the view", "reaches behind", "behind", "beside"],
)
def test_image_bounds_of_a_cube(centre, expected):
    intrinsics = np.array([[100, 0, 49.5], [0, 100, 49.5], [0, 0, 1]])
    bounds = image_bounds(level_pose(*centre, 0)[None], np.full((1, 3), 2.0), intrinsics, (100, 100))
    np.testing.assert_allclose(bounds[0], expected, atol=1e-6)
