import numpy as np
from scipy.spatial.transform import Rotation

from motionshards.geometry.camera import rigid
from motionshards.geometry.worlds import Similarity, chain_worlds

NO_LENGTHS = {"first": [], "last": []}


def walk(scales, seed=0):
    """Ten true poses, and three clips of four frames in worlds of their own, with their landmarks."""
    rng = np.random.default_rng(seed)
    truth = rigid(Rotation.random(10, rng).as_matrix(), rng.normal(size=(10, 3)))
    points = rng.uniform((0, 0, 1), (300, 200, 5), (10, 12, 3))
    poses, landmarks = [], []
    for first, scale in zip((0, 3, 6), scales, strict=True):
        poses.append(Similarity(scale).poses(np.linalg.inv(truth[first]) @ truth[first : first + 4]))
        ends = points[[first, first + 3]] * (1, 1, scale)
        landmarks.append({"first": ends[0, 2:].tolist(), "last": ends[1, ::-1][1:].tolist()})
    return np.linalg.inv(truth[0]) @ truth, poses, landmarks


def test_clips_of_different_scales_come_into_the_first_one_s_world():
    truth, poses, landmarks = walk((1, 0.3, 7))
    chain = chain_worlds(poses, landmarks)
    np.testing.assert_allclose(chain[2].poses(poses[2]), truth[6:], atol=1e-9)
    np.testing.assert_allclose(chain[1].points(poses[1][:, :3, 3]), truth[3:7, :3, 3], atol=1e-9)


def test_clips_in_metres_keep_their_scale():
    truth, poses, _ = walk((1, 1, 1))
    np.testing.assert_allclose(chain_worlds(poses, [None] * 3)[2].poses(poses[2]), truth[6:], atol=1e-9)


def test_the_chain_ends_at_a_shared_frame_without_a_pose():
    _, poses, landmarks = walk((1, 2, 3))
    poses[1][0] = np.nan
    assert chain_worlds(poses, landmarks)[1:] == [None, None]


def test_a_camera_that_stays_in_one_place_joins_anything_but_passes_on_no_scale():
    _, poses, landmarks = walk((1, 2, 3))
    assert all(chain_worlds(poses, [NO_LENGTHS, *landmarks[1:]]))
    assert [bool(each) for each in chain_worlds(poses, [landmarks[0], NO_LENGTHS, landmarks[2]])] == [True, True, False]
