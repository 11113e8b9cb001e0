"""Bags whose messages are not what they seem. Each value must be right, unknown or refused."""

# ruff: noqa: F811
import gzip
import json
import sqlite3
import struct

import av
import cv2
import numpy as np
import pytest

from motionshards.errors import EpisodeError
from motionshards.geometry.camera import rigid
from motionshards.sources.frames.pose_files import AXES
from tests.motionshards.sources.ros.test_ros import (  # noqa: F401
    ALIGNED,
    COLOUR,
    DEPTH_TO_COLOUR,
    FRAMES,
    MOUNT,
    OPTICAL,
    SIZE,
    TIMES,
    WIDE_K,
    K,
    base_at,
    colour,
    depth_of,
    episode,
    flat_depth,
    frames_of,
    motion,
    opened,
    pose,
    slope_depth,
)
from tests.recordings import number_of, numbered_frames
from tests.ros_bags import camera_info, compressed, image, joint_state, stamped_pose, transform, video_packet, write_bag
from tests.support import panning_frames

FAST = np.arange(-5, 60) / 100
BODY = rigid(AXES["ros"], np.zeros(3))


def joints(times=FAST, at=lambda t: 1 + t, ahead_s=0, topic="/joint_states"):
    return [(t, topic, joint_state(t + ahead_s, a=at(t))) for t in times]


def stating(folder, **keys):
    (folder / "rig.json").write_text(json.dumps({"cameras": {"*": keys}}))
    return str(folder / "rig.json")


def still(frame=OPTICAL):
    return [(t, COLOUR, image(t, frame, FRAMES[0], "rgb8")) for t in TIMES] + colour(frame=frame)[-1:]


@pytest.mark.parametrize("second", [FAST[::10] + 0.003, FAST + 0.005, FAST[::5]])
def test_joints_and_transforms_from_two_nodes_are_unknown(episode, second):
    zeros = [(t, "/tf", transform(t, "odom", "base", pose(1, turn=(0, 0, 3)))) for t in second]
    found = episode(colour() + joints() + joints(second, lambda t: 0) + motion(FAST) + zeros)
    assert (found.cameras[0].state, found.cameras[0].cam_to_world) == ({}, None)
    assert "two nodes" in found.absent["topic /joint_states"]
    assert "two nodes" in found.absent[f"poses of {COLOUR}"]


@pytest.mark.parametrize(
    "at",
    [lambda t: np.sin(60 * t), lambda t: 2048 + round(t * 100) % 2, lambda t: t > 0.2, lambda t: 200 * t % (2 * np.pi)],
    ids=["shaking", "noisy ticks", "a switch", "a wheel"],
)
def test_one_lively_publisher_is_not_taken_for_two(episode, at):
    assert "joint_states" in episode(colour() + joints(at=at)).cameras[0].state


def test_a_fixed_transform_with_two_values_is_unknown(episode):
    again = [(0.1, "/tf_static", transform(None, "base", OPTICAL, pose(0.3) @ MOUNT))]
    assert "two nodes" in episode(colour() + motion() + again).absent[f"poses of {COLOUR}"]


def test_two_cameras_on_one_topic_fail(episode):
    with pytest.raises(EpisodeError, match="two cameras publish"):
        episode(colour() + colour(frame="other", times=TIMES + 0.05)[:-1])
    views = panning_frames(14, SIZE), panning_frames(14, SIZE, seed=5)
    [camera] = episode([(n / 60, COLOUR, image(n / 60, OPTICAL, views[n % 2][0], "rgb8")) for n in range(14)]).cameras
    with pytest.raises(EpisodeError, match="two nodes publish"):
        frames_of(camera)


def test_two_cameras_that_name_one_frame_get_no_poses(episode):
    found = episode(colour("/a/color/image_raw") + colour("/b/color/image_raw") + motion())
    assert [camera.cam_to_world for camera in found.cameras] == [None, None]
    assert "names the same frame" in found.absent["poses of /a/color/image_raw"]


@pytest.mark.parametrize("ahead_s", [0.3, 1.5, -1.5])
def test_joints_on_another_clock_fail_until_the_user_chooses(episode, ahead_s):
    messages = colour() + joints(np.arange(-200, 250) / 100, ahead_s=ahead_s)
    with pytest.raises(EpisodeError, match="clocks that differ"):
        episode(messages)
    by_recording = episode(messages, ros_clock="recorded").cameras[0].state["joint_states"]
    np.testing.assert_allclose(by_recording[:, 0], 1.03 + TIMES)
    assert episode(messages, ros_clock="unchecked").cameras[0].state


def test_a_camera_with_a_clock_of_its_own_is_set_by_the_times_of_recording(episode):
    first, second = episode(colour("/a/image") + colour("/b/image", "b", times=TIMES - 43)).cameras
    np.testing.assert_allclose([first.time_s, second.time_s], [TIMES, TIMES], atol=1e-5)
    assert second.meta["clock_offset_s"] == pytest.approx(-43, abs=1e-5)


def test_the_pictures_tell_a_body_frame_from_an_optical_one(episode):
    """The camera slides to its right, past a wall that is a metre away."""
    for axes, to_camera in (("ros", BODY), ("opencv", np.eye(4))):
        truth = [BODY @ pose(4 * n / 60) for n in range(6)]
        moving = [
            (t, "/tf", transform(t, "odom", "cam_link", each @ to_camera.T))
            for t, each in zip(TIMES, truth, strict=True)
        ]
        wall = [(t, ALIGNED, image(t, "cam_link", np.ones((48, 64), np.float32), "32FC1")) for t in TIMES]
        messages = [
            (t, COLOUR, image(t, "cam_link", np.roll(FRAMES[0], -4 * n, 1), "rgb8")) for n, t in enumerate(TIMES)
        ]
        [camera] = episode(messages + colour(frame="cam_link")[-1:] + moving + wall).cameras
        assert camera.meta["frame_axes"] == axes
        np.testing.assert_allclose(camera.cam_to_world, truth, atol=1e-8)


def test_a_still_camera_whose_frame_may_be_its_body_needs_its_axes_stated(episode, tmp_path):
    messages = [*still("eye"), (0, "/tf_static", transform(None, "world", "eye", pose(1)))]
    assert '"pose_axes"' in episode(messages).absent[f"poses of {COLOUR}"]
    [camera] = episode(messages, calibration=stating(tmp_path, pose_axes="ros", pose_scale_m=2)).cameras
    np.testing.assert_allclose(camera.cam_to_world[0], pose(2) @ BODY, atol=1e-8)


@pytest.mark.parametrize(
    ("link", "pictures", "is_posed"), [("forearm", still, True), ("left_wheel", still, False), ("link7", colour, False)]
)
def test_a_root_is_the_world_only_if_it_stands_still(episode, link, pictures, is_posed):
    turning = [(t, "/tf", transform(t, "base_link", link, pose(turn=(0, t, 0)))) for t in FAST]
    [camera] = episode([*pictures(), *turning, (0, "/tf_static", transform(None, "base_link", OPTICAL, MOUNT))]).cameras
    assert (camera.cam_to_world is not None) == is_posed


def test_odometry_is_read_and_a_pose_topic_once_its_frame_is_named(episode):
    mount, truth = motion()[-1:], [base_at(t) @ MOUNT for t in TIMES]
    odometry = [(t, "/odom", stamped_pose(t, "odom", base_at(t), "base")) for t in FAST]
    np.testing.assert_allclose(episode(colour() + mount + odometry).cameras[0].cam_to_world, truth, atol=1e-8)
    messages = colour() + mount + [(t, "/rig", stamped_pose(t, "vicon", base_at(t))) for t in FAST]
    absent = episode(messages).absent
    assert "--ros-poses /rig=base" in absent[f"poses of {COLOUR}"]
    assert absent["some data"] == "these topics are not read: /rig"
    [camera] = episode(messages, ros_poses="rig=base", ros_joints="rig").cameras
    np.testing.assert_allclose(camera.cam_to_world, truth, atol=1e-8)
    np.testing.assert_allclose(camera.state["rig"][:, 0], TIMES, atol=1e-8)


def test_a_command_holds_until_the_next_and_is_not_state(episode):
    twists = [(t, "/cmd_vel", ("geometry_msgs/msg/Twist", {"linear": {"x": t}})) for t in (-1, 0.25)]
    goals = [
        (
            0.35,
            "/goal",
            (
                "trajectory_msgs/msg/JointTrajectory",
                {
                    "joint_names": ["a"],
                    "points": [{"positions": [7], "velocities": [], "accelerations": [], "effort": []}],
                },
            ),
        )
    ]
    messages = colour() + joints() + joints([0.15, 0.35], topic="/leader") + twists + goals
    [camera] = episode(messages, ros_action="leader,cmd_vel,goal").cameras
    assert list(camera.state) == ["joint_states"]
    np.testing.assert_allclose(camera.action["leader"][:, 0], [np.nan, np.nan, 1.15, 1.15, 1.35, 1.35])
    np.testing.assert_allclose(camera.action["cmd_vel"][:, 0], [-1, -1, -1, 0.25, 0.25, 0.25])
    np.testing.assert_allclose(camera.action["goal"][:, 0], [np.nan] * 4 + [7, 7])
    assert camera.meta["joint_names"]["cmd_vel"][0] == "linear.x"
    with pytest.raises(EpisodeError, match="no topic /absent"):
        episode(messages, ros_action="absent")


def test_a_fisheye_that_is_labelled_plumb_bob_has_no_intrinsics_until_its_model_is_stated(episode, tmp_path):
    lens = [-0.004, 0.041, -0.039, 0.007]
    messages = colour(k=K * [[0.5, 1, 1], [1, 0.5, 1], [1, 1, 1]], d=[*lens, 0])
    [camera] = episode(messages).cameras
    assert camera.intrinsics is None
    assert "fisheye" in camera.why_no_intrinsics
    file = stating(tmp_path, distortion={"model": "equidistant", "coefficients": lens})
    assert episode(messages, calibration=file).cameras[0].meta["distortion"]["model"] == "equidistant"


def test_pictures_that_fit_only_the_rectified_matrix_are_asked_about(episode, tmp_path):
    messages = colour(k=[80, 0, 36, 0, 80, 29, 0, 0, 1], d=[-0.3, 0.1, 0, 0, 0])
    with pytest.raises(EpisodeError, match='"rectified"'):
        episode(messages)
    [camera] = episode(messages, calibration=stating(tmp_path, rectified=True)).cameras
    np.testing.assert_array_equal(camera.intrinsics, K)
    np.testing.assert_array_equal(frames_of(camera)[0].rgb, FRAMES[0])
    assert "distortion" in episode(messages, calibration=stating(tmp_path, rectified=False)).cameras[0].meta


def test_colour_that_is_only_named_as_rectified_is_undistorted_with_its_depth(episode):
    lens = [-0.2, 0.05, 0, 0, 0]
    depth = [(t, ALIGNED, image(t, OPTICAL, slope_depth(K, SIZE, np.eye(4), lens), "32FC1")) for t in TIMES]
    info = [(0, "/camera/aligned_depth_to_color/camera_info", camera_info(OPTICAL, K, SIZE, d=lens))]
    [camera] = episode(colour("/camera/color/image_rect_raw", d=lens) + depth + info).cameras
    assert "distortion" in camera.meta
    np.testing.assert_allclose(depth_of(camera)[0], slope_depth(camera.intrinsics, SIZE, np.eye(4)), atol=1e-3)


def test_a_rectification_that_is_no_rotation_leaves_the_poses_unknown(episode):
    found = episode(colour("/camera/color/image_rect", r=np.eye(3) * 2) + motion())
    assert found.cameras[0].cam_to_world is None
    assert "not a rotation" in found.absent["poses of /camera/color/image_rect"]


def test_tiff_and_zstd_transports_keep_their_colours(episode):
    packed = struct.pack("<IIBII", 48, 64, 0, 192, 4) + b"rgb8" + gzip.compress(FRAMES[0].tobytes())
    for data, format in ((cv2.imencode(".tiff", FRAMES[0])[1], "rgb8; tiff compressed "), (packed, "zstd")):
        [camera] = episode([(t, f"{COLOUR}/zstd", compressed(t, OPTICAL, data, format)) for t in TIMES]).cameras
        np.testing.assert_array_equal(frames_of(camera)[0].rgb, FRAMES[0])


def test_a_faulty_topic_fails_only_those_who_ask_for_it(episode):
    faulty = [(t, "/rear/compressed", compressed(t, "rear", b"\xff\xd8\xff", "jpeg")) for t in TIMES]
    assert len(episode(colour() + faulty, cameras=COLOUR).cameras) == 1
    with pytest.raises(EpisodeError, match="/rear/compressed"):
        episode(colour() + faulty)


@pytest.mark.parametrize("wrap", [video_packet, compressed])
def test_video_packets_give_the_frames_that_can_be_decoded_whole(tmp_path, wrap):
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.framerate = 64, 48, "yuv420p", 10
    encoder.options = {"x264-params": "keyint=4:min-keyint=4:scenecut=0:bframes=0"}
    frames = [av.VideoFrame.from_ndarray(rgb, "rgb24") for rgb in numbered_frames(16)]
    packets = [bytes(packet) for frame in (*frames, None) for packet in encoder.encode(frame)]
    messages = [
        (n / 10, "/video", wrap(n / 10, OPTICAL, data, "h264")) for n, data in enumerate(packets) if n not in (0, 9)
    ]
    [camera] = opened(write_bag(tmp_path / "run", messages, "mcap")).cameras
    whole = [4, 5, 6, 7, 8, 12, 13, 14, 15]
    assert [number_of(frame.rgb) for frame in frames_of(camera)] == whole
    np.testing.assert_allclose(camera.time_s, np.subtract(whole, 4) / 10, atol=1e-8)


def test_a_database_of_the_realsense_viewer_is_registered_in_its_own_unit(tmp_path):
    depth, rgb = "/device_0/sensor_0/Depth_0", "/device_0/sensor_1/Color_0"
    raw = np.rint(slope_depth(WIDE_K, (48, 36), DEPTH_TO_COLOUR) * 1e4).astype(np.uint16)
    rotation, translation = (
        ",".join(map(str, part)) for part in (DEPTH_TO_COLOUR[:3, :3].T.ravel(), DEPTH_TO_COLOUR[:3, 3])
    )
    texts = {
        "/device_0/sensor_0/option/Depth_Units/value": "0.000100",
        f"{depth}/camera_info": "width=48;height=36;fx=30;ppx=24;fy=30;ppy=17;model=Brown Conrady;coeffs=0,0,0,0,0",
        f"{rgb}/camera_info": "width=64;height=48;fx=60;ppx=31;fy=61;ppy=24;model=None;coeffs=0,0,0,0,0",
        f"{depth}/tf/ref_0": "rotation=1,0,0,0,1,0,0,0,1;translation=0,0,0",
        f"{rgb}/tf/ref_0": f"rotation={rotation};translation={translation}",
    }
    messages = [(0, topic, ("std_msgs/msg/String", {"data": text})) for topic, text in texts.items()]
    messages += [(t, f"{depth}/image/data", image(t, "Depth", raw, "mono16")) for t in TIMES]
    messages += [(t, f"{rgb}/image/data", image(t, "Color", FRAMES[0], "rgb8")) for t in TIMES]
    folder = write_bag(tmp_path / "run", messages, "db3")
    database = sqlite3.connect(folder / "run.db3", isolation_level=None)
    database.execute("UPDATE message_definitions SET encoding = 'unknown', encoded_message_definition = ''")
    database.close()
    [camera] = opened(folder).cameras
    np.testing.assert_allclose(depth_of(camera)[-1], slope_depth(K, SIZE, np.eye(4)), atol=2e-4)
