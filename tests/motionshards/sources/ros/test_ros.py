import random
import shutil
import struct
import tracemalloc

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from motionshards import open_dataset
from motionshards.building.reading import reading_of
from motionshards.errors import EpisodeError
from motionshards.geometry.camera import lift, pixel_grid, rigid
from motionshards.labels.depth import add_depth
from motionshards.models.table import load_model
from motionshards.schema.episode import FrameRequest
from motionshards.settings import Settings
from motionshards.sources import get_source
from motionshards.sources.ros.layout import recorded_span_s
from motionshards.storage import Entry
from tests.ros_bags import FORMATS, bare_transform, camera_info, compressed, image, joint_state, transform, write_bag
from tests.source_reading import decode, find
from tests.stores import bucket  # noqa: F401
from tests.support import build, failures, panning_frames

SIZE, T = (64, 48), 6
K = np.array([[60.0, 0, 31], [0, 61, 24], [0, 0, 1]])
WIDE_K = np.array([[30.0, 0, 24], [0, 30, 17], [0, 0, 1]])
FRAMES, TIMES = panning_frames(T, SIZE), np.arange(T) / 10
COLOUR, ALIGNED, OPTICAL = "/camera/color/image_raw", "/camera/aligned_depth_to_color/image_raw", "color_optical"


def pose(x=0.0, y=0.0, z=0.0, turn=(0, 0, 0)):
    return rigid(Rotation.from_rotvec(turn).as_matrix(), np.array([x, y, z]))


MOUNT = pose(0.1, 0, 0.2, (-1.2, 1.2, -1.2))
DEPTH_TO_COLOUR = pose(0.05, 0.01, -0.02, (0.02, -0.04, 0.01))


def base_at(time_s):
    """It turns through π, where a quaternion changes its sign."""
    return pose(time_s, -2 * time_s, 0, (0, 0, 3 + time_s))


def colour(topic=COLOUR, frame=OPTICAL, times=TIMES, **info):
    messages = [(n / 10 + 0.03, topic, image(t, frame, FRAMES[n], "rgb8")) for n, t in enumerate(times)]
    return [*messages, (0, f"{topic.rpartition('/')[0]}/camera_info", camera_info(frame, K, SIZE, **info))]


def flat_depth(topic=ALIGNED, frame=OPTICAL, times=TIMES, lag_s=0.16, first_mm=1000):
    """Depth that tells its own time: 1 m, and 1 m more each second."""
    planes = (np.full(SIZE[::-1], first_mm + round(1000 * t), np.uint16) for t in times)
    return [(t + lag_s, topic, image(t, frame, plane, "16UC1")) for t, plane in zip(times, planes, strict=True)]


def motion(times=np.arange(-1, 9) * 0.07):  # noqa: B008
    moving = [(t + 0.2, "/tf", transform(t, "odom", "base", base_at(t))) for t in times]
    return [*moving, (0, "/tf_static", transform(None, "/base", OPTICAL, MOUNT))]


def slope_depth(matrix, size, to_colour, distortion=None):
    """What a camera sees of the plane z + 0.4 x + 0.2 y = 1.5 in the colour camera's axes."""
    rays = lift(pixel_grid(size).astype(float), np.ones(size[::-1]), matrix)
    if distortion:
        rays[..., :2] = cv2.undistortPoints(pixel_grid(size).reshape(-1, 1, 2), matrix, np.array(distortion)).reshape(
            *size[::-1], 2
        )
    normal = np.array([0.4, 0.2, 1])
    return ((1.5 - normal @ to_colour[:3, 3]) / (rays @ to_colour[:3, :3].T @ normal)).astype(np.float32)


def opened(folder, **settings):
    [ref] = find("ros", folder)
    return get_source("ros").open(ref, reading_of(Settings(**settings)))


def frames_of(camera, right=False):
    request = FrameRequest(np.arange(len(camera.time_s)), camera.size, camera.size, right, bool(camera.own_depth))
    return list(camera.read(request))


def depth_of(camera):
    return np.array([frame.depth_m for frame in frames_of(camera)])


@pytest.fixture
def episode(tmp_path):
    """Writes messages as a ROS 1 bag, and opens it."""

    def write_and_open(messages, **settings):
        shutil.rmtree(tmp_path / "in", ignore_errors=True)
        return opened(write_bag(tmp_path / "in/run", messages).parent, **settings)

    return write_and_open


@pytest.mark.parametrize("format", FORMATS)
def test_every_container_gives_the_same_episode(tmp_path, format):
    joints = [(t + 0.3, "/joint_states", joint_state(t, a=t, b=-t)) for t in (-0.1, 0.25, 0.6)]
    path = write_bag(tmp_path / "run", colour() + flat_depth() + motion() + joints, format)
    path = path.rename(tmp_path / f"take #1?%20{path.suffix}")
    [camera] = opened(path if path.is_dir() else tmp_path).cameras
    assert (camera.name, camera.meta["world_frame"]) == (COLOUR, "odom")
    np.testing.assert_allclose(camera.time_s, TIMES, atol=1e-9)
    np.testing.assert_array_equal(camera.intrinsics, K)
    np.testing.assert_array_equal([frame.rgb for frame in frames_of(camera)], FRAMES)
    np.testing.assert_allclose(depth_of(camera)[:, 5, 5], 1 + TIMES, atol=1e-6)
    np.testing.assert_allclose(camera.cam_to_world, [base_at(t) @ MOUNT for t in TIMES], atol=1e-8)
    np.testing.assert_allclose(camera.state["joint_states"], np.column_stack([TIMES, -TIMES]), atol=1e-8)


def test_the_real_bag_is_undistorted_as_opencv_would(shared):
    [camera] = opened(shared("data/ros")).cameras
    lens, data = camera.meta["distortion"], shared("data/ros/aruco_images.bag").read_bytes()
    recorded = cv2.imdecode(np.frombuffer(data[data.index(b"\xff\xd8\xff") :], np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
    assert (lens["model"], round(lens["intrinsics"][0][0], 1), camera.size) == ("plumb_bob", 1014.3, (1280, 960))
    expected = cv2.undistort(
        recorded, np.array(lens["intrinsics"]), np.array(lens["coefficients"]), None, camera.intrinsics
    )
    error, untouched = (np.abs(each - expected.astype(int)).mean() for each in (frames_of(camera)[0].rgb, recorded))
    assert error < untouched / 3


def test_a_realsense_recording_builds_without_flags_and_a_cut_bag_fails_alone(tmp_path, capsys):
    own_tree = [(0, "/tf_static", transform(None, "camera_link", OPTICAL, MOUNT))]
    joints = [(t, "/joint_states", joint_state(t, a=t)) for t in (0, 0.5)]
    messages = (
        colour() + flat_depth() + flat_depth("/camera/depth/image_rect_raw", "depth", first_mm=7) + own_tree + joints
    )
    whole = write_bag(tmp_path / "in/good", messages).read_bytes()
    (tmp_path / "in/cut.bag").write_bytes(whole[: len(whole) // 2])
    arguments = tmp_path / "in", "--output", tmp_path / "out", "--min-frames", 2, "--store", "rgb,depth,scene_flow"
    assert build(*arguments, "--dry-run") == 0
    assert f"camera {COLOUR}: depth from {ALIGNED} (16UC1), aligned" in capsys.readouterr().out
    assert build(*arguments) == 3
    assert [(each["episode"], "cut short" in each["reason"]) for each in failures(tmp_path / "out")] == [("cut", True)]
    [sample] = open_dataset(tmp_path / "out")
    assert (sample["meta"]["episode"], sample["meta"]["camera"]) == ("good", COLOUR)
    assert "cam_to_world" not in sample
    assert "--ros-world-frame camera_link" in capsys.readouterr().out
    assert np.nanmedian(sample["scene_flow"][..., 2]) == pytest.approx(0.1, abs=0.002)
    np.testing.assert_allclose(sample["state"]["joint_states"][:, 0], TIMES, atol=1e-8)


@pytest.mark.parametrize("appended", [b"", struct.pack("<f", 1e-4)])
def test_a_bag_from_the_realsense_viewer_is_registered_in_its_own_unit(episode, appended):
    depth, rgb = "/device_0/sensor_0/Depth_0", "/device_0/sensor_1/Color_0"
    raw = np.rint(slope_depth(WIDE_K, (48, 36), DEPTH_TO_COLOUR) * 1e4).astype(np.uint16)
    messages = [
        (0, "/device_0/sensor_0/option/Depth Units/value", ("std_msgs/msg/Float32", {"data": 1e-4})),
        (
            0,
            f"{depth}/info/camera_info",
            camera_info("", WIDE_K, (48, 36), distortion_model="Brown Conrady", p=None, r=None),
        ),
        (
            0,
            f"{rgb}/info/camera_info",
            camera_info("", K, SIZE, distortion_model="Inverse Brown Conrady", p=None, r=None),
        ),
        (0, f"{depth}/tf/0", bare_transform(np.eye(4))),
        (0, f"{rgb}/tf/0", bare_transform(DEPTH_TO_COLOUR)),
        *((t, f"{depth}/image/data", image(t + 0.004, "1", raw, "mono16", appended=appended)) for t in TIMES),
        *((t, f"{rgb}/image/data", image(t, "1", FRAMES[0], "rgb8", appended=appended)) for t in TIMES),
    ]
    [camera] = episode(messages).cameras
    assert camera.cam_to_world is None
    np.testing.assert_allclose(depth_of(camera)[-1], slope_depth(K, SIZE, np.eye(4)), atol=2e-4)


@pytest.mark.parametrize("is_aligned", [True, False])
def test_depth_lands_on_the_undistorted_colour_pixels(episode, is_aligned):
    lens = [-0.2, 0.05, 0.002, -0.001, 0]
    frame, matrix, size, to_colour = (
        (OPTICAL, K, SIZE, np.eye(4)) if is_aligned else ("depth", WIDE_K, (48, 36), DEPTH_TO_COLOUR)
    )
    own_lens = lens if is_aligned else [0.05, 0, 0, 0, 0]
    messages = [
        *colour(d=lens),
        *(
            (t, "/camera/depth/image", image(t, frame, slope_depth(matrix, size, to_colour, own_lens), "32FC1"))
            for t in TIMES
        ),
        (0, "/camera/depth/camera_info", camera_info(frame, matrix, size, d=own_lens)),
        (0, "/tf_static", transform(None, "body", OPTICAL, MOUNT)),
        (0, "/tf_static", transform(None, "body", "depth", MOUNT @ DEPTH_TO_COLOUR)),
    ]
    [camera] = episode(messages).cameras
    assert camera.intrinsics[0, 0] < K[0, 0] - 1
    np.testing.assert_allclose(depth_of(camera)[0], slope_depth(camera.intrinsics, SIZE, np.eye(4)), atol=1e-3)


def test_depth_that_no_transform_places_is_left_out_with_the_reason(episode):
    messages = [
        *colour(),
        *flat_depth("/camera/depth/image", "depth"),
        (0, "/camera/depth/camera_info", camera_info("depth", K, SIZE)),
    ]
    [camera] = episode(messages).cameras
    assert camera.own_depth is None
    assert "no transform joins" in camera.why_no_depth
    with pytest.raises(EpisodeError, match="no transform joins"):
        episode(messages, ros_depth=(("", "/camera/depth/image"),))


@pytest.mark.parametrize(
    ("depth_times", "lag_s", "expected"),
    [
        (np.delete(TIMES, 3) + 0.04, 0.1, [1.04, 1.14, 1.24, np.nan, 1.44, 1.54]),
        (TIMES[::2], 30, [1, np.nan, 1.2, np.nan, 1.4, np.nan]),
        (np.delete(np.arange(26) / 50, 10), 0.1, [1, 1.1, np.nan, 1.3, 1.4, 1.5]),
    ],
    ids=["dropped", "slower and recorded much later", "faster and dropped"],
)
def test_a_frame_gets_the_depth_that_was_taken_with_it_or_none(episode, depth_times, lag_s, expected):
    [camera] = episode(colour() + flat_depth(times=depth_times, lag_s=lag_s)).cameras
    np.testing.assert_allclose(depth_of(camera)[:, 9, 9], expected, atol=1e-6)
    assert ALIGNED in camera.meta["warnings"][0]


def test_frames_follow_their_stamps_and_a_repeated_or_empty_stamp_is_left_out(episode):
    opened = episode(colour(times=[None, 0, 0.2, 0.1, 0.2, 0.35]))
    np.testing.assert_allclose(opened.cameras[0].time_s, [0, 0.1, 0.2, 0.35])
    np.testing.assert_array_equal([frame.rgb for frame in frames_of(opened.cameras[0])], np.array(FRAMES)[[1, 3, 2, 5]])
    assert f"frames of {COLOUR}" in opened.absent


@pytest.mark.parametrize("times", [[None] * T, [5, 5.1, 5.2, 0, 0.1, 0.2]], ids=["unstamped", "clock reset"])
def test_stamps_that_cannot_order_the_frames_name_the_topic_and_the_way_out(episode, times):
    with pytest.raises(EpisodeError, match=f"{COLOUR}.*--ros-clock recorded"):
        episode(colour(times=times))
    np.testing.assert_allclose(episode(colour(times=times), ros_clock="recorded").cameras[0].time_s, TIMES, atol=1e-9)


def test_float_depth_in_millimetres_needs_its_scale(episode):
    messages = colour() + [(t, ALIGNED, image(t, OPTICAL, np.full((48, 64), 1500, np.float32), "32FC1")) for t in TIMES]
    with pytest.raises(EpisodeError, match="--ros-depth-scale"):
        depth_of(episode(messages).cameras[0])
    np.testing.assert_allclose(depth_of(episode(messages, ros_depth_scale=0.001).cameras[0]), 1.5, rtol=1e-6)


def test_each_camera_keeps_its_own_depth_time_and_joints_even_when_their_frames_share_a_name(episode):
    messages = [
        *colour("/a/color/image_raw"),
        *(
            (t, "/a/color/image_raw/compressed", compressed(t, OPTICAL, cv2.imencode(".jpg", FRAMES[0])[1], "jpeg"))
            for t in TIMES
        ),
        *(
            (t, "/a/color/image_raw/compressedDepth", compressed(t, OPTICAL, b"", "rgb8; compressedDepth"))
            for t in TIMES
        ),
        *((t, "/a/depth/colorized", image(t, OPTICAL, FRAMES[0], "rgb8")) for t in TIMES),
        *colour("/b/color/image_raw", times=TIMES[:4] + 0.05),
        *flat_depth("/b/aligned_depth_to_color/image_raw", times=TIMES + 0.05),
        *((t, "/joint_states", joint_state(t, a=t)) for t in (0, 0.5)),
    ]
    a, b = episode(messages).cameras
    assert (a.name, a.own_depth, b.name) == ("/a/color/image_raw", None, "/b/color/image_raw")
    for values in (b.time_s, b.state["joint_states"][:, 0], depth_of(b)[:, 0, 0] - 1):
        np.testing.assert_allclose(values, TIMES[:4] + 0.05, atol=1e-6)
    [chosen] = episode(messages, cameras=("a/color/image_raw/compressed",)).cameras
    assert (chosen.name, chosen.own_depth) == ("/a/color/image_raw/compressed", None)


def test_a_flag_settles_a_choice_of_depth(episode):
    messages = colour() + flat_depth("/camera/depth/measured") + flat_depth("/camera/depth/filled", first_mm=2000)
    with pytest.raises(EpisodeError, match="filled or /camera/depth/measured; choose with --ros-depth"):
        episode(messages)
    assert depth_of(episode(messages, ros_depth=((COLOUR, "/camera/depth/filled"),)).cameras[0])[0, 0, 0] == 2
    assert episode(messages, ros_depth=(("", "none"),)).cameras[0].own_depth is None


def stereo(name):
    raw = {"k": K * [[0.8, 1, 1], [1, 0.8, 1], [1, 1, 1]], "d": [0.1, 0, 0, 0, 0], "r": pose(turn=(0, 0.02, 0))[:3, :3]}
    right = colour(f"/stereo/right/{name}", baseline_m=0.12, **raw)
    shifted = [
        (t, right[0][1], image(t, OPTICAL, np.roll(FRAMES[n], -4, axis=1), "rgb8"))
        for n, t in enumerate(TIMES)
        if n != 2
    ]
    return [*colour(f"/stereo/left/{name}", **raw), *shifted, right[-1], *motion()]


def test_a_rectified_pair_is_one_camera_and_a_frame_without_a_right_eye_has_no_depth(tmp_path):
    write_bag(tmp_path / "in/run", stereo("image_rect_color"))
    [clip], settings = decode("ros", tmp_path / "in", store=("depth",)), Settings(store=("depth",))
    sample = add_depth(clip, load_model("depth", settings), settings).fields
    np.testing.assert_allclose(sample["intrinsics"], K)
    np.testing.assert_allclose(sample["cam_to_world"][0], base_at(0) @ MOUNT @ pose(turn=(0, -0.02, 0)), atol=1e-8)
    assert np.isnan(sample["depth"][2]).all()
    assert np.nanmedian(sample["depth"][3]) == pytest.approx(60 * 0.12 / 4, rel=0.03)
    left, right = opened(
        tmp_path / "in", cameras=("stereo/left/image_rect_color", "stereo/right/image_rect_color")
    ).cameras
    np.testing.assert_allclose(right.cam_to_world[0], left.cam_to_world[0] @ pose(0.12), atol=1e-8)


def test_a_pair_that_is_not_rectified_is_two_cameras(episode):
    cameras = episode(stereo("image_raw")).cameras
    assert [(camera.baseline_m, "distortion" in camera.meta) for camera in cameras] == [(None, True)] * 2


@pytest.mark.parametrize(
    ("info", "expected"),
    [
        ({"k": np.zeros(9)}, None),
        ({"k": [120, 0, 62.5, 0, 122, 48.5, 0, 0, 1], "width": 128, "height": 96, "binning_x": 2, "binning_y": 2}, K),
        (
            {
                "k": [60, 0, 61, 0, 61, 44, 0, 0, 1],
                "width": 128,
                "height": 96,
                "roi": {"x_offset": 30, "y_offset": 20, "width": 64, "height": 48},
            },
            K,
        ),
    ],
    ids=["uncalibrated", "binned", "region"],
)
def test_intrinsics_are_those_of_the_published_image(episode, info, expected):
    np.testing.assert_equal(episode(colour(**info)).cameras[0].intrinsics, expected)


def test_a_calibration_that_cannot_be_the_images_names_its_topic(episode):
    zoomed = (0.3, "/camera/color/camera_info", camera_info(OPTICAL, K * [[1.1], [1.1], [1]], SIZE))
    for messages in (colour(width=85), [*colour(), zoomed]):
        with pytest.raises(EpisodeError, match=r"/camera/color/camera_info.*--ros-camera-info"):
            episode(messages)
        assert episode(messages, ros_camera_info=(("", "none"),)).cameras[0].intrinsics is None


def test_poses_are_unknown_outside_the_transforms_and_across_a_long_silence(episode):
    messages = colour(times=[0, 0.1, 0.5, 1.0, 1.1, 1.2]) + motion([0.05, 0.1, 0.15, 0.95, 1.05, 1.15])
    [camera] = episode(messages, ros_clock="unchecked").cameras
    assert np.isnan(camera.cam_to_world).all(axis=(1, 2)).tolist() == [True, False, True, False, False, True]


def test_the_world_frame_is_the_root_unless_a_flag_names_another(episode):
    table, origin = pose(1, 2, 3, (0.3, 0, 0)), pose(5, turn=(0, 0, 1))
    messages = [
        *colour(),
        *motion(),
        *((t, "/tf", transform(t + 60, "map", "odom", origin)) for t in (0, 0.1)),
        (0, "/tf_static", transform(None, "odom", "table", table)),
    ]
    in_odom = base_at(0.1) @ MOUNT
    for world, expected in ((None, origin @ in_odom), ("odom", in_odom), ("table", np.linalg.inv(table) @ in_odom)):
        np.testing.assert_allclose(
            episode(messages, ros_world_frame=world).cameras[0].cam_to_world[1], expected, atol=1e-8
        )
    with pytest.raises(EpisodeError, match="no frame moon"):
        episode(messages, ros_world_frame="moon")
    messages.append((0, "/tf_static", transform(None, "utm", "odom", table)))
    with pytest.raises(EpisodeError, match="odom is placed twice"):
        episode(messages)
    np.testing.assert_allclose(episode(messages, ros_world_frame="odom").cameras[0].cam_to_world[1], in_odom, atol=1e-8)


def test_an_image_that_names_the_cameras_body_gets_the_optical_frames_pose(episode):
    links = [("world", "camera_link", pose(1)), ("camera_link", OPTICAL, MOUNT)]
    [camera] = episode(
        colour(frame="camera_link") + [(0, "/tf_static", transform(None, *link)) for link in links]
    ).cameras
    np.testing.assert_allclose(camera.cam_to_world[0], pose(1) @ MOUNT, atol=1e-9)


def test_joints_are_matched_by_name_across_publishers_and_never_swing_through_a_wrap(episode):
    states = [
        joint_state(0, elbow=0, wheel=3.0),
        joint_state(0.25, wheel=-3.0, elbow=0.25),
        joint_state(0.5, elbow=0.5, wheel=-2.5),
        joint_state(0.15, finger=0),
        joint_state(0.35, finger=2),
    ]
    unstamped = [(t, "/head/joint_states", joint_state(None, pan=t)) for t in TIMES]
    opened = episode(colour() + unstamped + [(n, "/joint_states", state) for n, state in enumerate(states)])
    [camera] = opened.cameras
    assert camera.meta["joint_names"] == {"joint_states": ["elbow", "wheel", "finger"]}
    expected = [TIMES, [3, 3, -3, -2.9, -2.7, -2.5], [np.nan, np.nan, 0.5, 1.5, np.nan, np.nan]]
    np.testing.assert_allclose(camera.state["joint_states"].T, expected, atol=1e-8)
    assert "topic /head/joint_states" in opened.absent


def test_a_long_topic_of_joints_is_interpolated_from_its_file(episode):
    joints = [
        (t, "/joint_states", joint_state(t, **{f"j{n}": n * t for n in range(100)})) for t in np.arange(400) / 700
    ]
    np.testing.assert_allclose(
        episode(colour() + joints).cameras[0].state["joint_states"], np.outer(TIMES, range(100)), atol=1e-6
    )


@pytest.mark.parametrize("names", [("run_0", "run_1"), ("run_2024-05-01-10-00-00_0", "run_2024-05-01-10-05-00_1")])
def test_the_parts_of_a_split_bag_are_one_episode_and_numbered_recordings_are_not(tmp_path, names):
    messages = colour() + flat_depth() + motion()
    write_bag(tmp_path / names[0], [each for each in messages if each[0] < 0.3])
    write_bag(tmp_path / names[1], [each for each in messages if each[0] >= 0.3])
    [camera] = opened(tmp_path).cameras
    np.testing.assert_allclose(depth_of(camera)[:, 0, 0], 1 + TIMES, atol=1e-6)
    assert np.isfinite(camera.cam_to_world).all()
    for number, start_s in enumerate([0, 0, 60]):
        write_bag(tmp_path / f"demos/demo_{number}", [(start_s + t, *rest) for t, *rest in colour()])
    assert [len(ref.files) for ref in find("ros", tmp_path / "demos")] == [1, 1, 1]


def split_bag(folder, count):
    return [
        write_bag(
            folder / f"run_{n}",
            [(0.6 * n + t, COLOUR, image(0.6 * n + t, OPTICAL, FRAMES[0], "rgb8")) for t in TIMES],
        )
        for n in range(count)
    ]


@pytest.mark.parametrize(("lost", "deleted"), [(0, True), (1, True), (1, False)])
def test_losing_a_part_of_a_built_split_bag_stores_no_frame_twice(tmp_path, capsys, lost, deleted):
    part = split_bag(tmp_path / "in", 4)[lost]
    arguments = [tmp_path / "in", "--output", tmp_path / "out", "--min-frames", 2]
    assert build(*arguments) == 0
    if deleted:
        part.unlink()
    else:
        part.write_bytes(part.read_bytes()[:5000])
    assert build(*arguments) == 0
    assert [len(sample["time"]) for sample in open_dataset(tmp_path / "out")] == [4 * T]
    assert capsys.readouterr().err.count("the source of run has gone") == 1


def test_mending_a_part_of_a_split_bag_stores_no_frame_twice(tmp_path, capsys):
    parts = split_bag(tmp_path / "in", 3)
    arguments, sound = [tmp_path / "in", "--output", tmp_path / "out", "--min-frames", 2], parts[1].read_bytes()
    parts[1].write_bytes(sound[:5000])
    assert build(*arguments) == 3
    parts[1].write_bytes(sound)
    assert build(*arguments) == 0
    assert "changed   run" in capsys.readouterr().out
    assert [len(sample["time"]) for sample in open_dataset(tmp_path / "out")] == [3 * T]


@pytest.mark.parametrize("format", ["db3", "mcap"])
def test_a_split_ros2_bag_is_read_whole_or_names_what_is_missing(tmp_path, format):
    messages = colour() + flat_depth()
    folder = write_bag(tmp_path / "run", messages, format)
    (folder / f"run.{format}").unlink()
    for number in range(2):
        part = write_bag(tmp_path / f"part{number}", [each for each in messages if (each[0] > 0.3) == number], format)
        next(part.glob(f"*.{format}")).rename(folder / f"run_{number}.{format}")
    metadata = folder / "metadata.yaml"
    stated = metadata.read_text()
    metadata.write_text(stated.replace(f"- run.{format}", f"- run_0.{format}\n  - run_1.{format}"))
    np.testing.assert_allclose(depth_of(opened(folder).cameras[0])[:, 0, 0], 1 + TIMES, atol=1e-6)
    (folder / f"run_1.{format}").unlink()
    with pytest.raises(EpisodeError, match=f"run_1.{format} is missing"):
        opened(folder)
    metadata.write_text(stated.replace(f"- run.{format}", f"- run_0.{format}"))
    with pytest.raises(EpisodeError, match="cut short: it has 3 messages"):
        opened(folder)


@pytest.mark.parametrize("format", ["lz4", "db3", "mcap", "zstd files", "unindexed mcap"])
def test_a_file_that_is_cut_short_fails_by_name(tmp_path, format):
    path = write_bag(tmp_path / "run", colour() + flat_depth(), format)
    file = next(path.glob("run*")) if path.is_dir() else path
    whole = file.read_bytes()
    for length in (0, len(whole) // 2, len(whole) - 20):
        file.write_bytes(whole[:length])
        with pytest.raises(EpisodeError, match=f"{file.name} is cut short or damaged"):
            opened(file.parent)


def test_what_a_crashed_recorder_leaves_fails_with_the_repair(tmp_path):
    write_bag(tmp_path / "one/run", colour()).rename(tmp_path / "one/run.bag.active")
    folder = write_bag(tmp_path / "run", colour(), "db3")
    (folder / "run.db3").rename(folder / "run_0.db3")
    (folder / "metadata.yaml").unlink()
    for crashed in (tmp_path / "one", folder):
        with pytest.raises(EpisodeError, match="bag reindex"):
            opened(crashed)


def test_bags_are_read_from_a_store(tmp_path, bucket):  # noqa: F811
    write_bag(tmp_path / "in/two", colour(), "db3")
    for number in range(2):
        write_bag(tmp_path / f"in/one_{number}", [each for each in colour() if (each[0] > 0.3) == number])
    uri = bucket.upload(tmp_path / "in", "bags")
    for folder in (uri, f"{uri}/two"):
        np.testing.assert_array_equal([frame.rgb for frame in frames_of(opened(folder).cameras[0])], FRAMES)


@pytest.mark.parametrize(("format", "lag_s"), [("bag", 100), ("ros1 mcap", 0.1), ("unindexed mcap", 0.1)])
def test_memory_does_not_grow_with_the_bag(tmp_path, format, lag_s):
    rgb, depth, times = np.full((240, 320, 3), 99, np.uint8), np.full((240, 320), 900, np.uint16), np.arange(100) / 30
    messages = [(t, COLOUR, image(t, OPTICAL, rgb, "rgb8")) for t in times]
    write_bag(
        tmp_path / "run", messages + [(t + lag_s, ALIGNED, image(t, OPTICAL, depth, "16UC1")) for t in times], format
    )
    opened(tmp_path)
    tracemalloc.start()
    frames = opened(tmp_path).cameras[0].read(FrameRequest(np.arange(100), (320, 240), (320, 240), depth=True))
    count, peak = sum(frame.depth_m[0, 0] > 0 for frame in frames), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 100
    assert peak < 100 * (rgb.nbytes + depth.nbytes) / 4


@pytest.mark.parametrize("format", ["bag", "unindexed mcap"])
def test_fuzzed_bags_are_read_or_refused(tmp_path, format):
    small = [(t, COLOUR, image(t, OPTICAL, FRAMES[0][:18, :24, 0], "mono8")) for t in TIMES[:3]]
    path = write_bag(tmp_path / "run", small + colour()[-1:] + motion(TIMES[:3]), format)
    whole, rng, refused = path.read_bytes(), random.Random(0), 0
    for _ in range(150):
        data = bytearray(whole)
        for at in rng.sample(range(len(whole)), 4):
            data[at] = rng.randrange(256)
        path.write_bytes(data)
        span = recorded_span_s(Entry(str(path), len(data)))
        assert span is None or span[0] <= span[1]
        try:
            assert all(frames_of(camera) for camera in opened(tmp_path).cameras)
        except EpisodeError as error:
            refused += str(path) in str(error)
    assert 10 < refused < 140
