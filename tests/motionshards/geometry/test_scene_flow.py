import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from motionshards.geometry.camera import lift, rigid, transform
from motionshards.geometry.depth import DepthImage
from motionshards.geometry.scene_flow import Points, departure, depth_under, if_still, place_tracks

INTRINSICS = np.array([[150.0, 0.5, 81], [0, 140, 57], [0, 0, 1]])


def random_pose(rng):
    return rigid(Rotation.from_rotvec(rng.uniform(-1, 1, 3)).as_matrix(), rng.uniform(-0.3, 0.3, 3))


@pytest.mark.parametrize("shape", [(1, 1), (4, 1), (1, 4), (9, 13)])
def test_displacement_is_the_difference_of_the_lifted_points(shape):
    rng = np.random.default_rng(0)
    xy, depth_m = rng.uniform(0, 160, (2, *shape, 2)), rng.uniform(0.3, 3, (2, *shape))
    start, end = (Points(*np.float32([xy[t, ..., 0], xy[t, ..., 1], depth_m[t]])) for t in (0, 1))
    next_to_cam, lifted = random_pose(rng), lift(xy, depth_m, INTRINSICS)
    expected = transform(next_to_cam, lifted[1]) - lifted[0]
    np.testing.assert_allclose(
        departure(if_still(start, INTRINSICS, next_to_cam), end, INTRINSICS, next_to_cam), expected, atol=1e-5
    )


def test_tracks_are_lifted_into_the_world_where_they_are_visible():
    rng = np.random.default_rng(0)
    xy, poses = rng.uniform(1, 18, (2, 5, 2)), np.stack([random_pose(rng) for _ in range(2)])
    visible, depth_m = np.arange(10).reshape(2, 5) != 7, np.float32([[0.5], [2]])
    images = map(DepthImage, np.tile(depth_m[..., None], (1, 20, 20)))
    found = place_tracks(xy, np.stack(list(map(depth_under, images, xy, visible))), INTRINSICS, poses)
    np.testing.assert_allclose(found, transform(poses, lift(xy, np.where(visible, depth_m, np.nan), INTRINSICS)), 1e-5)
