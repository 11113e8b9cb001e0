from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from motionshards.geometry.camera import rigid
from motionshards.rendering.droid_episode import SERIALS, write_droid_episode
from motionshards.sources.droid.gripper import fingertips_m, keypoints
from motionshards.sources.droid.trajectory import poses_from_vectors

FLANGE, GRIPPER = (f"observation/robot_state/{name}_position" for name in ("cartesian", "gripper"))


@pytest.fixture(scope="module")
def link_to_base(shared):
    """Forward kinematics by the published URDF: a link's (T,4,4) poses, from (T,) angles by joint name."""
    urdf = ElementTree.parse(shared("data/droid/franka_panda_robotiq_2f85.urdf"))
    joints = {joint.find("child").get("link"): joint for joint in urdf.findall("joint")}

    def numbers(element, name):
        return np.array(element.get(name, "0 0 0").split(), float)

    def walk(link, angles):
        if link not in joints:
            return np.eye(4)
        joint = joints[link]
        origin, mimic = joint.find("origin"), joint.find("mimic")
        step = rigid(Rotation.from_euler("xyz", numbers(origin, "rpy")).as_matrix(), numbers(origin, "xyz"))
        if joint.get("type") == "revolute":
            angle = (
                angles[joint.get("name")]
                if mimic is None
                else angles[mimic.get("joint")] * numbers(mimic, "multiplier")
            )
            turn = Rotation.from_rotvec(np.outer(angle, numbers(joint.find("axis"), "xyz")))
            step = step @ rigid(turn.as_matrix(), np.zeros(3))
        return walk(joint.find("parent").get("link"), angles) @ step

    return walk


@pytest.mark.parametrize("episode", ["1", "2", "3", "5"])
def test_real_poses_give_the_keypoints_that_real_joint_angles_do(shared, link_to_base, episode):
    with np.load(shared(f"data/droid/episodes/{episode}/steps.npz")) as steps:
        vectors, joints, position = (
            steps[f"observation.state.{name}_position"] for name in ("cartesian", "joint", "gripper")
        )
    found = keypoints(poses_from_vectors(vectors), position).poses
    angles = {f"panda_joint{number}": column for number, column in enumerate(joints.T, 1)}
    np.testing.assert_allclose(found[:, 0], link_to_base("panda_link8", angles), atol=1e-4)

    # The angle at which the URDF's fingers have closed by the recorded share of 85 mm.
    sweep = np.linspace(0, 0.9, 200)
    still = dict.fromkeys(angles, np.zeros(1)) | {"finger_joint": sweep}
    left, right = (link_to_base(f"{side}_inner_finger", still)[:, :3, 3] for side in ("left", "right"))
    apart_m = np.abs((left - right)[:, 1])
    angles["finger_joint"] = np.interp(0.085 * position, apart_m[0] - apart_m, sweep)
    pad = [0.0425 - apart_m[0] / 2, 0, 0.0375, 1]
    for slot, side in enumerate(("left", "right"), 1):
        tip = link_to_base(f"{side}_inner_finger", angles) @ pad
        np.testing.assert_allclose(found[:, slot, :3, 3], tip[:, :3], atol=1e-3)


def test_the_tips_are_85_mm_apart_when_open_and_meet_when_closed():
    tips = fingertips_m(np.array([0, 0.5, 1, 1.01]))
    np.testing.assert_allclose(np.linalg.norm(tips[:, 0] - tips[:, 1], axis=-1), [0.085, 0.0425, 0, 0])
    np.testing.assert_allclose(tips[[0, 2], 0, 2], [0.152, 0.163], atol=5e-4)


def test_keypoints_fall_on_a_drawn_gripper_in_every_camera(rig):
    drawn = write_droid_episode(rig.raw.parent, 12, (128, 72), gripper=True)
    for name, clip in rig.clips().items():
        assert clip.meta["keypoint_names"] == ("flange", "left_fingertip", "right_fingertip")
        np.testing.assert_allclose(clip.fields["keypoint_poses"][:, 0, :3, 3], rig.rows(FLANGE)[:12, :3], atol=1e-6)
        assert clip.fields["keypoints_visible"].all(axis=0).tolist() == [name != "wrist", True, True]
        slots = [1, 2] if name == "wrist" else [0]
        for t in (0, 11):
            cards, _ = drawn.views[name].hit(t, clip.fields["keypoints"][t, slots])
            assert (cards - 3).tolist() == slots


def test_a_gripper_that_is_not_drawn_is_out_of_view(rig):
    assert not any(clip.fields["keypoints_visible"].any() for clip in rig.clips().values())


def test_unknown_rows_give_no_keypoint(rig):
    write_droid_episode(rig.raw.parent, 12, (128, 72), gripper=True)
    flange, position = rig.rows(FLANGE), rig.rows(GRIPPER)
    flange[2], position[4], position[5] = 0, np.nan, 255
    rig.change_rows(FLANGE, flange)
    rig.change_rows(GRIPPER, position[:, None])
    fields = rig.clips()["left"].fields
    unknown = np.isnan(fields["keypoint_poses"]).all(axis=(2, 3))
    assert np.argwhere(unknown).tolist() == [[2, 0], [2, 1], [2, 2], [4, 1], [4, 2], [5, 1], [5, 2]]
    np.testing.assert_array_equal(fields["keypoints_visible"], ~unknown)
    rig.change_rows(GRIPPER, None)
    assert rig.clips()["left"].fields["keypoints_visible"][0].tolist() == [True, False, False]


def test_keypoints_need_the_arms_pose_and_the_cameras_calibration(rig):
    assert not any("keypoints" in clip.fields for clip in rig.clips(droid_calibration=None).values())
    rig.change_rows(f"observation/camera_extrinsics/{SERIALS['left']}_left", None)
    assert ["keypoints" in clip.fields for clip in rig.clips().values()] == [False, True, True]
    rig.change_rows(FLANGE, None)
    assert not any("keypoints" in clip.fields for clip in rig.clips().values())
