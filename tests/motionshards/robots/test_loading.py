"""Robots, built in and from files."""

import numpy as np
import pytest
import trimesh
import yourdfpy

from motionshards.errors import EpisodeError, UsageError
from motionshards.robots.joints import joint_path
from motionshards.robots.loading import describe_robot, load_robot
from motionshards.robots.model import Robot, marker_poses
from motionshards.sources.droid.gripper import fingertips_m

URDF = """<?xml version="1.0"?>
<robot name="arm">
  <link name="foot"/>
  <link name="upper"><collision><origin xyz="0.15 0 0" rpy="0 1.5708 0"/>
    <geometry><cylinder radius="0.03" length="0.3"/></geometry></collision></link>
  <link name="lower"><collision><origin xyz="0.1 0 0"/>
    <geometry><mesh filename="package://arm/meshes/lower.stl" scale="0.001 0.001 0.001"/></geometry></collision></link>
  <link name="palm"/><link name="jaw"/><link name="other_jaw"/><link name="antenna"/>
  <joint name="shoulder" type="revolute"><parent link="foot"/><child link="upper"/><origin xyz="0 0 0.1"/>
    <axis xyz="0 0 1"/><limit lower="-2" upper="2"/></joint>
  <joint name="elbow" type="continuous"><parent link="upper"/><child link="lower"/><origin xyz="0.3 0 0"/>
    <axis xyz="0 2 0"/></joint>
  <joint name="bolts" type="fixed"><parent link="lower"/><child link="palm"/><origin xyz="0.2 0 0"/></joint>
  <joint name="grip" type="prismatic"><parent link="palm"/><child link="jaw"/><axis xyz="0 1 0"/></joint>
  <joint name="other_grip" type="prismatic"><parent link="palm"/><child link="other_jaw"/><axis xyz="0 1 0"/>
    <mimic joint="grip" multiplier="-1"/></joint>
  <joint name="wiggle" type="continuous"><parent link="foot"/><child link="antenna"/></joint>
</robot>"""
ARM = """[[arms]]
urdf = "urdf/arm.urdf"
state = "joints"
unit = "deg"
hand = "palm"
fingertips = { tip = { link = "jaw", xyz_m = [0.05, 0, 0] }, other_tip = { link = "other_jaw", xyz_m = [0.05, 0, 0] } }
joints = { shoulder = 0, elbow = 1, grip = { column = 2, recorded = [0, 100], actual = [0, 0.04] } }
"""


def written(folder, text=ARM, urdf=URDF):
    (folder / "urdf").mkdir(parents=True, exist_ok=True)
    (folder / "urdf/arm.urdf").write_text(urdf, encoding="utf-8")
    (folder / "arm.toml").write_text(text, encoding="utf-8")
    return str(folder / "arm.toml")


def keypoints(robot, **state):
    state = {name: np.tile(row, (2, 1)) for name, row in state.items()}
    poses = marker_poses(robot.keypoints, robot.link_poses(joint_path(robot, state, np.arange(2.0)).positions))
    return {marker.name: pose[:3, 3] for marker, pose in zip(robot.keypoints, poses[0], strict=True)}


def test_the_built_in_arm_agrees_with_a_published_urdf_and_with_the_droid_source(shared):
    urdf = yourdfpy.URDF.load(str(shared("data/droid/franka_panda_robotiq_2f85.urdf")), load_meshes=False)
    angles = [0.3, -0.5, 0.4, -2.0, 0.6, 1.7, -0.8]
    urdf.update_cfg({f"panda_joint{index + 1}": angle for index, angle in enumerate(angles)})
    flange = urdf.get_transform("panda_link8")
    found = keypoints(load_robot("franka-robotiq"), joint_positions=angles, gripper_position=[0.35])
    tips = fingertips_m(np.array([0.35]))[0] @ flange[:3, :3].T + flange[:3, 3]
    np.testing.assert_allclose(list(found.values()), [flange[:3, 3], *tips], atol=1e-4)


def test_units_fixed_joints_and_mimics_lead_to_the_fingertips(tmp_path):
    robot = load_robot(written(tmp_path))
    for each in robot, Robot.from_json(robot.to_json()):
        found = keypoints(each, **{"observation.joints": [90, 90, 50]})
        np.testing.assert_allclose(found["palm"], [0, 0.3, -0.1], atol=1e-6)
        np.testing.assert_allclose(found["tip"], [-0.02, 0.3, -0.15], atol=1e-6)
        np.testing.assert_allclose(found["other_tip"], [0.02, 0.3, -0.15], atol=1e-6)
    assert "antenna" not in [link.name for link in robot.links]


def test_two_arms_stand_where_they_are_told_and_read_their_own_columns(tmp_path):
    second = ARM.replace("shoulder = 0", "shoulder = 3")
    second += 'name = "right"\nbase_xyz_m = [1, 0, 0]\nbase_rpy_deg = [0, 0, 180]\n'
    found = keypoints(load_robot(written(tmp_path, f'{ARM}name = "left"\n{second}')), joints=[0, 0, 0, 90])
    np.testing.assert_allclose(found["left_palm"], [0.5, 0, 0.1], atol=1e-9)
    np.testing.assert_allclose(found["right_palm"], [1, -0.5, 0.1], atol=1e-9)


def test_shapes_come_from_the_collision_geometry_or_else_from_the_joints(tmp_path):
    links = {link.name: link for link in load_robot(written(tmp_path / "bare", ARM + "radius_m = 0.02")).links}
    np.testing.assert_allclose(links["upper"].capsules[:, 6].max(), 0.03, atol=0.003)
    np.testing.assert_allclose(links["lower"].capsules[0], [0, 0, 0, 0.2, 0, 0, 0.02])

    (tmp_path / "whole/meshes").mkdir(parents=True)
    trimesh.creation.icosphere(2, 50).export(tmp_path / "whole/meshes/lower.stl")
    [ball] = next(link for link in load_robot(written(tmp_path / "whole")).links if link.name == "lower").capsules
    np.testing.assert_allclose(ball, [0.1, 0, 0, 0.1, 0, 0, 0.05], atol=0.008)


def test_the_hash_follows_the_robot_and_not_its_folder_or_how_it_was_saved(tmp_path):
    first = describe_robot(written(tmp_path / "a"))
    saved_on_windows = ("\ufeff" + text.replace("\n", "\r\n") for text in (ARM, URDF))
    assert describe_robot(written(tmp_path / "b", *saved_on_windows)) == first
    assert describe_robot(written(tmp_path / "c", urdf=URDF.replace("0.3 0 0", "0.31 0 0"))) != first


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("hand =", "hands =", "there is no key arms.0.hands"),
        ('"deg"', '"degrees"', "arms.0.unit: Input should be 'rad', 'deg'"),
        ('unit = "deg"', "", "the unit of shoulder must be rad or deg"),
        ("elbow = 1", "elbo = 1", "has no moving joint elbo; it has shoulder, elbow"),
        ("elbow = 1, ", "", "must list every moving joint between the base and palm"),
        ('"palm"', '"hand"', "has no link hand"),
        ("[0, 100]", "[100, 0]", "recorded must increase"),
        ("arm.urdf", "gone.urdf", "gone.urdf cannot be read"),
        ("[[arms]]", "[[arms]", "arm.toml cannot be read"),
    ],
)
def test_a_wrong_description_is_refused_with_its_cause(tmp_path, old, new, message):
    with pytest.raises(UsageError, match=message):
        load_robot(written(tmp_path, ARM.replace(old, new)))


@pytest.mark.parametrize(
    ("urdf", "message"),
    [
        (URDF[:-200], "cannot be read as a URDF"),
        (URDF.replace("0.3 0 0", "${length} 0 0"), "expand them with xacro"),
        (URDF.replace('<link name="foot"/>', '<link name="foot"/><link name="stray"/>'), "must form one tree"),
        (URDF.replace('radius="0.03"', 'radius="30"'), "upper is over 5 m long"),
    ],
    ids=["cut", "xacro", "two roots", "millimetres"],
)
def test_a_wrong_urdf_is_refused_with_its_cause(tmp_path, urdf, message):
    with pytest.raises(UsageError, match=message):
        load_robot(written(tmp_path, urdf=urdf))


def test_a_state_that_does_not_hold_the_joints_names_what_it_has(tmp_path):
    robot = load_robot(written(tmp_path))
    with pytest.raises(EpisodeError, match="has no joints; it has qpos"):
        keypoints(robot, qpos=[0, 0, 0])
    with pytest.raises(EpisodeError, match="grip is column 2 of joints, which has 2 columns"):
        keypoints(robot, joints=[0, 0])
