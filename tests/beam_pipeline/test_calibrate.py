"""`motionshards calibrate`, and a build from the file that it writes."""

import json

import numpy as np
import pytest

from beam_pipeline.cli import main
from motionshards import open_dataset
from motionshards.rendering.video_file import write_video
from motionshards.robots.search import difference
from tests import robot_scenes as scenes
from tests.support import build

OFFSETS = np.radians([0, 4, 0, -4, 4, -4, 0])
TIME_S = np.arange(40) / scenes.RATE_HZ


def write_episodes(folder, poses, offsets=0.0):
    for seed, pose in enumerate(poses):
        episode, state = folder / str(seed), scenes.franka_state(TIME_S, seed)
        episode.mkdir(parents=True)
        rgb = scenes.film(scenes.link_poses(TIME_S, seed, offsets=offsets), np.tile(pose, (len(TIME_S), 1, 1)), 600)
        write_video(episode / "side.mp4", rgb, scenes.RATE_HZ)
        description = {"cameras": {"side": {"frames": "side.mp4"}}, "state": {k: v.tolist() for k, v in state.items()}}
        (episode / "episode.json").write_text(json.dumps(description))
    return folder


def calibrate(*arguments):
    return main(["calibrate", "--robot", "franka-robotiq", *map(str, arguments)])


def test_short_episodes_give_a_file_with_the_camera_and_the_offsets_that_a_build_uses(tmp_path, capsys):
    episodes, rig = write_episodes(tmp_path / "episodes", [scenes.FIXED] * 3, OFFSETS), tmp_path / "rig.json"
    (tmp_path / "lens.json").write_text(json.dumps({"cameras": {"side": {"intrinsics": scenes.INTRINSICS.tolist()}}}))
    assert calibrate(episodes, "--output", rig, "--joint-offsets", "--calibration", tmp_path / "lens.json") == 0
    entry = json.loads(rig.read_text())["cameras"]["side"]
    distance_m, angle_deg = difference(np.array(entry["cam_to_world"]), scenes.FIXED)
    assert distance_m < 0.015
    assert angle_deg < 1
    found = [entry["joint_offsets"][f"joint{number}"] for number in range(2, 7)]
    np.testing.assert_allclose(found, OFFSETS[1:6], atol=np.radians(1.2))
    assert (tmp_path / "rig.png").stat().st_size > 10_000

    flags = "--robot", "franka-robotiq", "--calibration", rig, "--store", "rgb"
    assert build(episodes / "0", "--output", tmp_path / "out", *flags) == 0
    [sample] = open_dataset(tmp_path / "out")
    np.testing.assert_array_equal(sample["cam_to_world"][0], entry["cam_to_world"])
    flange = scenes.link_poses(TIME_S, offsets=OFFSETS)[:, 7] @ scenes.FRANKA.hands[0].to_link
    np.testing.assert_allclose(sample["keypoint_poses"][1:, 0, :3, 3], flange[1:, :3, 3], atol=0.015)
    assert "kept in 1 episode" in capsys.readouterr().out


def test_a_camera_that_was_moved_between_episodes_is_named_and_not_written(tmp_path, capsys):
    moved = scenes.looking((0.95, 0.75, 0.7), (0.35, 0.03, 0.45))
    episodes = write_episodes(tmp_path / "episodes", [scenes.FIXED, scenes.FIXED, moved])
    assert calibrate(episodes, "--output", tmp_path / "rig.json") == 1
    assert "it was moved. In 2 it is not" in capsys.readouterr().out
    assert not (tmp_path / "rig.json").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [(("--output", "rig.png"), "must end in .json"), (("--robot", "ur5"), "expected franka-robotiq")],
)
def test_a_wrong_call_is_refused_before_any_work(tmp_path, capsys, flags, message):
    assert calibrate(tmp_path, "--output", tmp_path / "rig.json", *flags) == 2
    assert message in capsys.readouterr().err
