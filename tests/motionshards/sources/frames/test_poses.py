"""Poses in other layouts and conventions."""

import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from motionshards.geometry.camera import rigid
from tests.recordings import INTRINSICS, decoded, rig_episode

OPENGL, UNITY = np.diag([1.0, -1, -1, 1]), np.diag([1.0, -1, 1, 1])
ROS = rigid(np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]]), np.zeros(3))


def turning(t):
    return rigid(
        Rotation.from_rotvec(np.outer(t + 1, [0.02, 0.05, -0.03])).as_matrix(), np.outer(t, [1, 2, 3]) / 100 + 1
    )


def quaternion_rows(poses, roll=0):
    return np.column_stack([poses[:, :3, 3], np.roll(Rotation.from_matrix(poses[:, :3, :3]).as_quat(), roll, axis=1)])


POSES = turning(np.arange(12))
AS_TEXT_SORTS = np.array(sorted(range(12), key=str))
EUROC = "time, p_R_x [m], p_R_y [m], p_R_z [m], q_w [], q_x [], q_y [], q_z [], v_R_x [m/s], v_R_y [m/s], v_R_z [m/s]"


@pytest.mark.parametrize(
    ("values", "keys", "heading"),
    [
        (POSES[:, :3], {}, None),
        (POSES.swapaxes(1, 2), {}, None),
        (POSES[:, :3].reshape(12, 12), {}, ""),
        (POSES[:, :3].reshape(12, 12), {}, " ".join(f"m{n + 1}" for n in range(12))),
        (POSES.reshape(12, 16), {}, ""),
        (POSES.reshape(48, 4), {}, ""),
        (POSES[:, :3].reshape(36, 4), {}, ""),
        (quaternion_rows(POSES), {}, ""),
        (quaternion_rows(POSES, 1), {}, "x y z qw qx qy qz"),
        (quaternion_rows(POSES, 1), {"quaternion_order": "wxyz"}, None),
        (quaternion_rows(POSES)[:, [5, 2, 6, 0, 4, 1, 3]], {}, "qz tz qw tx qy ty qx"),
        (quaternion_rows(POSES), {}, "x y z x y z w"),
        (np.roll(quaternion_rows(POSES), 4, axis=1), {}, "qx qy qz qw x y z"),
        (np.roll(quaternion_rows(POSES, 1), 4, axis=1), {}, "rot.w rot.x rot.y rot.z pos.x pos.y pos.z"),
        (quaternion_rows(POSES, 1), {"quaternion_order": "wxyz"}, "x y z q0 q1 q2 q3"),
        (np.column_stack([np.arange(12) / 30, quaternion_rows(POSES, 1), np.ones((12, 3))]), {}, EUROC),
        (np.column_stack([AS_TEXT_SORTS + 1, quaternion_rows(POSES)[AS_TEXT_SORTS]]), {}, ""),
        (np.column_stack([quaternion_rows(POSES)[AS_TEXT_SORTS], AS_TEXT_SORTS]), {}, "x y z qx qy qz qw frame"),
        (
            np.column_stack([AS_TEXT_SORTS / 10, quaternion_rows(POSES)[AS_TEXT_SORTS]]),
            {"timestamps": (np.arange(12) / 10).tolist()},
            "",
        ),
        (POSES @ OPENGL, {"pose_axes": "opengl"}, None),
        (POSES @ ROS, {"pose_axes": "ros"}, None),
        (UNITY @ POSES @ UNITY, {"pose_axes": "unity"}, None),
        (np.linalg.inv(POSES @ OPENGL), {"world_to_cam": "p.*", "cam_to_world": None, "pose_axes": "opengl"}, None),
        (rigid(POSES[:, :3, :3], POSES[:, :3, 3] * 1000), {"pose_scale_m": 0.001}, None),
    ],
)
def test_layouts_and_stated_conventions(tmp_path, values, keys, heading):
    rig_episode(tmp_path, **{"cam_to_world": "p.*", **keys})
    np.save(tmp_path / "p.npy", values) if heading is None else np.savetxt(tmp_path / "p.txt", values, header=heading)
    np.testing.assert_allclose(decoded(tmp_path)[0].fields["cam_to_world"], POSES, atol=1e-9)


@pytest.mark.parametrize(
    ("values", "heading", "cause"),
    [
        (np.column_stack([AS_TEXT_SORTS / 10, quaternion_rows(POSES)]), "", "goes back at pose 4"),
        (quaternion_rows(POSES), "x y z q0 q1 q2 q3", '"quaternion_order"'),
        (np.column_stack([quaternion_rows(POSES)[:, 3:], POSES[:, :3, 3] / 10 - 0.1]), "", "start with the quaternion"),
    ],
)
def test_poses_that_could_be_read_in_two_ways(tmp_path, values, heading, cause):
    np.savetxt(rig_episode(tmp_path, cam_to_world="p.txt") / "p.txt", values, header=heading)
    assert cause in decoded(tmp_path)[0].reason


@pytest.mark.parametrize("posed", [[0, 1, 2, 3, 5, 6, 7, 8, 9, 10, 11], [0, 5, 10]])
def test_numbered_rows_go_to_the_frames_of_their_numbers(tmp_path, posed):
    (rig_episode(tmp_path, cam_to_world="p.txt") / "left/8.png").unlink()
    np.savetxt(tmp_path / "p.txt", np.column_stack([posed, POSES[posed].reshape(-1, 16)]))
    expected = np.where(np.isin(np.arange(12), posed)[:, None, None], POSES, np.nan)
    np.testing.assert_allclose(decoded(tmp_path)[0].fields["cam_to_world"], np.delete(expected, 8, axis=0))


def test_a_trajectory_is_interpolated_to_the_frames_but_not_across_a_gap(tmp_path):
    t = np.arange(-0.1, 10.5, 0.3)
    t = t[(t < 4.5) | (t > 6.5)]
    rig_episode(tmp_path, timestamps=(1.7e9 + np.arange(12) / 10).tolist(), cam_to_world="p.txt")
    np.savetxt(tmp_path / "p.txt", np.column_stack([1.7e9 + t / 10, quaternion_rows(turning(t))]))
    expected = np.where(np.isin(np.arange(12), [5, 6, 11])[:, None, None], np.nan, POSES)
    np.testing.assert_allclose(decoded(tmp_path)[0].fields["cam_to_world"], expected, atol=1e-6)
    rig_episode(tmp_path, cam_to_world="p.txt")
    assert 'the frames need "timestamps"' in decoded(tmp_path)[0].reason


def test_a_missing_or_lost_pose_is_unknown_and_one_pose_is_fixed(tmp_path):
    rig_episode(tmp_path, cam_to_world="p*.txt")
    for t in {*range(12)} - {4}:
        np.savetxt(tmp_path / f"p{t}.txt", POSES[t] * (t != 7))
    expected = np.where(np.isin(np.arange(12), [4, 7])[:, None, None], np.nan, POSES)
    np.testing.assert_allclose(decoded(tmp_path)[0].fields["cam_to_world"], expected)
    for fixed in ("p2.txt", POSES[2].tolist()):
        rig_episode(tmp_path, cam_to_world=fixed)
        np.testing.assert_allclose(decoded(tmp_path)[0].fields["cam_to_world"], [POSES[2]] * 12)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda poses: poses, None),
        (lambda poses: poses @ OPENGL, '"pose_axes": "opengl"'),
        (np.linalg.inv, '"pose_inverted": true'),
        (lambda poses: poses @ ROS, '"pose_axes": "ros"'),
        (lambda poses: rigid(poses[:, :3, :3], poses[:, :3, 3] * 1000), '"pose_scale_m": 0.001'),
    ],
)
def test_an_unstated_convention_is_named_on_a_real_recording(tmp_path, shared, change, named):
    folder = shared("data/walks") / "desk"
    [camera] = json.loads((folder / "episode.json").read_text())["cameras"].values()
    np.save(tmp_path / "poses.npy", change(np.load(folder / "poses.npy")))
    camera |= {key: str(folder / camera[key]) for key in ("frames", "depth")}
    (tmp_path / "episode.json").write_text(json.dumps({"cameras": {"main": camera}}))
    item = decoded(tmp_path, frame_stride=60, size="32")[0]
    if named is None:
        assert "warnings" not in item.meta
    else:
        assert named in item.reason


def test_a_camera_that_slides_past_a_wall_with_inverted_poses_fails_until_the_user_says_which(tmp_path):
    rig_episode(tmp_path, intrinsics=INTRINSICS, depth="d.npy", cam_to_world="p.npy")
    np.save(tmp_path / "d.npy", np.ones((12, 48, 64)))
    poses = rigid(np.tile(np.eye(3), (12, 1, 1)), np.outer(np.arange(12), [1 / 60, 0, 0]))
    np.save(tmp_path / "p.npy", poses)
    assert "warnings" not in decoded(tmp_path)[0].meta
    np.save(tmp_path / "p.npy", np.linalg.inv(poses))
    problem, as_given = decoded(tmp_path)[0].reason.split("; to keep them as they are, state ")
    assert '"pose_inverted": true' in problem
    camera = {"intrinsics": INTRINSICS, "depth": "d.npy", "cam_to_world": "p.npy"}
    rig_episode(tmp_path, **camera, pose_inverted=True)
    np.testing.assert_allclose(decoded(tmp_path)[0].fields["cam_to_world"], poses)
    rig_episode(tmp_path, **camera, **json.loads("{" + as_given.replace(" and ", ", ") + "}"))
    np.testing.assert_allclose(decoded(tmp_path)[0].fields["cam_to_world"], np.linalg.inv(poses))
