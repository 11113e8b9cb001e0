"""The calibration pass: what becomes of a camera's pose, and what is never accepted."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from motionshards.errors import EpisodeError, UsageError
from motionshards.geometry.camera import rigid
from motionshards.labels.calibration import amend, look
from motionshards.robots.model import marker_poses
from motionshards.robots.search import difference
from motionshards.schema.findings import Findings
from motionshards.settings import Settings
from tests import robot_scenes as scenes
from tests.robot_scenes import FIXED, FRANKA, INTRINSICS, LAG_S, MOUNT, footage_of, recording

WRONG = rigid(Rotation.from_euler("y", 5, degrees=True).as_matrix(), np.array([0, 0.05, 0]))


def calibrated(rgb, state, settings=None, robot=None, **camera):
    footage = footage_of(rgb, state, robot, **camera)
    findings = look(footage, None, settings or Settings(robot="franka-robotiq"))
    return amend(footage.camera, Findings.from_bytes(findings.to_bytes()))


def assert_near(found, truth, metres=0.015, degrees=1.0):
    distance_m, angle_deg = difference(found, truth)
    assert distance_m < metres
    assert angle_deg < degrees


def test_a_fixed_camera_gets_its_pose_focal_length_and_keypoints_in_step():
    rgb, state, _ = recording()
    camera = calibrated(rgb, state, intrinsics=None)
    report = camera.meta["pose_check"]
    assert (report["outcome"], camera.mount, camera.meta["pose_source"]) == ("found", "fixed", "calibrated")
    assert_near(camera.cam_to_world[0], FIXED, report["uncertainty_m"] * 2, report["uncertainty_deg"] * 2)
    np.testing.assert_allclose(camera.intrinsics, INTRINSICS, rtol=0.02)
    assert report["time_offset_s"] == pytest.approx(-LAG_S, abs=0.01)
    truth = marker_poses(FRANKA.keypoints, scenes.link_poses(camera.time_s))
    np.testing.assert_allclose(camera.keypoints.poses[1:, :, :3, 3], truth[1:, :, :3, 3], atol=0.004)


def test_a_wrist_camera_gets_its_mount_and_a_pose_in_every_frame():
    rgb, state, truth = recording(on_wrist=True)
    camera = calibrated(rgb, state)
    assert camera.mount == "wrist"
    assert_near(np.array(camera.meta["pose_check"]["cam_to_link"]), MOUNT)
    for found, true in zip(camera.cam_to_world[1:], truth[1:], strict=True):
        assert_near(found, true)


def test_a_right_pose_is_kept_exactly_and_a_wrong_one_is_replaced():
    rgb, state, truth = recording()
    kept = calibrated(rgb, state, Settings(), "franka-robotiq", cam_to_world=truth)
    assert kept.meta["outcomes"] == {"poses": "kept"}
    assert "pose_source" not in kept.meta
    np.testing.assert_array_equal(kept.cam_to_world, truth)

    replaced = calibrated(rgb, state, cam_to_world=truth @ WRONG)
    assert replaced.meta["pose_check"]["outcome"] == "replaced"
    assert replaced.meta["pose_check"]["recorded_error_px"] > 10
    assert_near(replaced.cam_to_world[0], FIXED)


def test_recorded_wrist_poses_keep_their_mount_and_their_gaps_and_are_moved_in_time():
    rgb, state, truth = recording(on_wrist=True)
    early = marker_poses(FRANKA.hands, scenes.link_poses(np.arange(len(rgb)) / scenes.RATE_HZ + LAG_S))[:, 0] @ MOUNT
    early[9] = np.nan
    camera = calibrated(rgb, state, cam_to_world=early)
    assert camera.meta["pose_check"]["outcome"] == "kept"
    np.testing.assert_allclose(camera.meta["pose_check"]["cam_to_link"], MOUNT, atol=1e-5)
    assert np.isnan(camera.cam_to_world[9]).all()
    assert np.abs(camera.cam_to_world - truth)[10:].max() < 0.25 * np.abs(early - truth)[10:].max()


def test_poses_given_takes_a_wrong_pose_unchecked():
    rgb, state, truth = recording()
    camera = calibrated(rgb, state, Settings(robot="franka-robotiq", poses="given"), cam_to_world=truth @ WRONG)
    assert camera.meta["pose_check"]["outcome"] == "unchecked"
    np.testing.assert_array_equal(camera.cam_to_world, truth @ WRONG)
    assert camera.keypoints.names == ("flange", "left_fingertip", "right_fingertip")


def test_the_joints_of_another_episode_leave_the_pose_unknown():
    rgb, _, truth = recording()
    camera = calibrated(rgb, scenes.franka_state(np.arange(len(rgb)) / scenes.RATE_HZ, seed=5), cam_to_world=truth)
    assert camera.meta["pose_check"]["outcome"] == "rejected"
    assert camera.cam_to_world is None
    assert camera.keypoints is None


def test_a_wrist_video_that_is_called_fixed_is_not_accepted():
    rgb, state, _ = recording(on_wrist=True)
    assert calibrated(rgb, state, mount="fixed").cam_to_world is None


def test_a_camera_that_is_bumped_midway_loses_its_pose():
    rgb, state, truth = recording()
    bumped = np.concatenate([rgb[:40], np.roll(rgb[40:], 6, axis=2)])
    report = calibrated(bumped, state, cam_to_world=truth).meta["pose_check"]
    assert report == {"outcome": "rejected", "reason": "the camera moves, but not with the robot"}


def test_an_arm_that_hardly_moves_gives_no_pose_and_takes_none_away():
    rgb, state, truth = recording(reach=0.01, frames=24)
    assert calibrated(rgb, state).meta["pose_check"]["outcome"] == "not_found"
    camera = calibrated(rgb, state, cam_to_world=truth)
    assert camera.meta["pose_check"]["outcome"] == "unchecked"
    np.testing.assert_array_equal(camera.cam_to_world, truth)
    assert camera.keypoints is None, "nothing shows that this pose is in the robot's own frame"


def test_a_wrong_focal_length_is_not_made_up_for_by_the_pose():
    rgb, state, _ = recording()
    camera = calibrated(rgb, state, mount="fixed", intrinsics=INTRINSICS @ np.diag([1.25, 1.25, 1]))
    assert camera.cam_to_world is None


def test_joints_in_degrees_fail_a_named_robot_and_only_go_unchecked_for_an_assumed_one():
    rgb, state, truth = recording(reach=0.01, frames=24)
    state = state | {"joint_position": np.degrees(state["joint_position"])}
    with pytest.raises(EpisodeError, match=r"column 1 of joint_position .* another unit"):
        calibrated(rgb, state)
    camera = calibrated(rgb, state, Settings(), "franka-robotiq", cam_to_world=truth)
    assert camera.meta["pose_check"]["outcome"] == "unchecked"


def test_a_robot_cannot_be_combined_with_estimated_poses():
    with pytest.raises(UsageError, match="--robot and --poses estimate"):
        Settings(robot="franka-robotiq", poses="estimate")
