import hashlib
import json

import cv2
import numpy as np
import pytest

from motionshards.building.job import make_job
from motionshards.building.running.decoding import open_episode
from motionshards.errors import UsageError
from motionshards.geometry.camera import project, rigid, transform
from motionshards.settings import Settings
from tests.recordings import INTRINSICS, decoded, encode, found, rig_episode
from tests.support import panning_video

POSE = rigid(np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]]), np.array([1, 2, 3]))
DISTORTION = [-0.25, 0.05, 0.03, -0.02, 0]


def calibration(folder, **cameras):
    (folder / "rig.json").write_text(json.dumps({"cameras": cameras}))
    return str(folder / "rig.json")


@pytest.mark.parametrize("in_episode_json", [False, True])
@pytest.mark.parametrize(
    "more", [{}, {"rotation": 90}, {"rotation": 180}, {"sar": "4/3"}, {"sar": "4/3", "rotation": 270}]
)
def test_a_point_of_the_world_projects_onto_its_own_pixels(tmp_path, more, in_episode_json):
    point = np.array([[0.35, -0.22, 1]])
    seen = cv2.projectPoints(point, np.zeros(3), np.zeros(3), np.array(INTRINSICS), np.array(DISTORTION))[0][0, 0]
    y, x = np.mgrid[:48, :64]
    spot = np.dstack([255 * np.exp(-((x - seen[0]) ** 2 + (y - seen[1]) ** 2) / 6)] * 3).astype(np.uint8)
    encode(
        tmp_path / "a.mp4", [spot] * 12, options={"crf": "0", "x264-params": f"sar={more.get('sar', '1/1')}"}, **more
    )
    keys = {"intrinsics": INTRINSICS, "distortion": DISTORTION, "cam_to_world": POSE.tolist()}
    if in_episode_json:
        camera = {"frames": "a.mp4", "queries": [[0, *seen]], **keys}
        (tmp_path / "episode.json").write_text(json.dumps({"cameras": {"front": camera}}))
        [clip] = decoded(tmp_path)
    else:
        [clip] = decoded(tmp_path / "a.mp4", calibration=calibration(tmp_path, camera=keys))
    in_camera = transform(np.linalg.inv(clip.fields["cam_to_world"][5]) @ POSE, point)
    [expected], weights = project(in_camera, clip.fields["intrinsics"]), clip.rgb[5, ..., 1] / clip.rgb[5, ..., 1].sum()
    centre = [weights.sum(axis) @ np.arange(weights.shape[1 - axis]) for axis in (0, 1)]
    np.testing.assert_allclose(centre, expected, atol=0.2)
    if in_episode_json:
        np.testing.assert_allclose(clip.fields["queries"][0, 1:], expected, atol=1e-3)


def test_the_file_overrules_the_recording(tmp_path):
    other = {
        "intrinsics": [[99, 0, 30], [0, 99, 20], [0, 0, 1]],
        "world_to_cam": np.linalg.inv(POSE).tolist(),
    }
    rig = rig_episode(tmp_path, intrinsics=INTRINSICS, cam_to_world=np.eye(4).tolist(), pose_axes="opengl")
    [clip] = decoded(rig, calibration=calibration(tmp_path, front=other))
    assert clip.fields["intrinsics"].tolist() == other["intrinsics"]
    np.testing.assert_allclose(clip.fields["cam_to_world"][3], POSE)
    assert sorted(clip.meta["from_calibration_file"]) == ["cam_to_world", "intrinsics"]


@pytest.mark.parametrize(
    ("cameras", "cause"),
    [
        ({"top": {"intrinsics": INTRINSICS}}, "has the cameras top, but the episode has camera"),
        ({"camera": {"intrinsics": [[600, 0, 320], [0, 600, 240], [0, 0, 1]]}}, "the calibration is for another size"),
        ({"camera": {"distortion": DISTORTION}}, "has distortion but no intrinsics"),
    ],
)
def test_a_file_that_does_not_fit_fails_the_episode(tmp_path, cameras, cause):
    assert cause in decoded(panning_video(tmp_path / "a.mp4"), calibration=calibration(tmp_path, **cameras))[0].reason


@pytest.mark.parametrize(
    ("camera", "cause"),
    [
        ({"intrinsic": INTRINSICS}, 'did you mean "intrinsics"'),
        ({"intrinsics": np.transpose(INTRINSICS).tolist()}, r"must be \[\[fx, 0, cx\]"),
        ({"frames": "*.png"}, 'unknown key "frames"'),
        ({"distortion": [0.1, 0.02, 0.01, 0.003]}, "four coefficients"),
        ({"cam_to_world": (2 * POSE).tolist()}, "is not a rotation"),
        ({"cam_to_world": "absent.npy"}, "matches no file"),
    ],
)
def test_a_wrong_file_stops_the_build_before_it_starts(tmp_path, camera, cause):
    with pytest.raises(UsageError, match=cause):
        make_job(tmp_path / "out", "video", Settings(calibration=calibration(tmp_path, camera=camera)))


def test_a_build_records_what_the_file_says_not_how_it_is_written(tmp_path):
    def record(**camera):
        settings = Settings(calibration=calibration(tmp_path, camera=camera))
        return make_job(tmp_path / "out", "video", settings).record["calibration"]

    np.save(tmp_path / "pose.npy", POSE)
    first = record(intrinsics=INTRINSICS, cam_to_world="pose.npy")
    assert first == record(cam_to_world=POSE.tolist(), intrinsics=INTRINSICS)
    np.save(tmp_path / "pose.npy", np.eye(4))
    assert first != record(intrinsics=INTRINSICS, cam_to_world="pose.npy")


def test_a_file_keeps_the_hash_that_datasets_have_recorded(tmp_path):
    camera = {"intrinsics": INTRINSICS, "distortion": DISTORTION, "cam_to_world": POSE.tolist(), "depth_scale_m": 1}
    record = make_job(tmp_path / "out", "video", Settings(calibration=calibration(tmp_path, camera=camera))).record
    lens = "plumb_bob", tuple(map(float, DISTORTION))
    said = [("camera", np.array(INTRINSICS).tolist(), [POSE.tolist()], lens, None, 1)]
    assert record["calibration"]["calibration_file"] == hashlib.sha256(ascii(said).encode()).hexdigest()


def test_what_is_stated_of_the_mount_and_the_robot_reaches_the_camera(tmp_path):
    rig = rig_episode(tmp_path / "in", mount="head", pixel_aspect=1.1)
    file = calibration(tmp_path, front={"mount": "wrist", "link": "hand"})
    job, [ref] = found([rig], tmp_path / "out", Settings(calibration=file))
    [camera] = open_episode(job, ref).cameras
    assert (camera.mount, camera.pixel_aspect, camera.on_robot) == ("wrist", 1.1, {"link": "hand"})


def test_what_is_stated_of_a_robot_is_not_ignored_in_silence_without_one(tmp_path):
    stated = calibration(tmp_path, camera={"time_offset_s": 0.04})
    [clip] = decoded(panning_video(tmp_path / "a.mp4"), calibration=stated, store="rgb")
    assert "needs --robot" in clip.absent["the robot's calibration"]
