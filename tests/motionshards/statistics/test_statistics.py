import json
import tracemalloc

import numpy as np
import pytest

from beam_pipeline.cli import main
from motionshards import open_dataset
from motionshards.errors import DatasetError, UsageError
from motionshards.statistics import dataset_statistics
from motionshards.statistics.running import RunningStatistics
from tests.labelled_clips import robot_clips
from tests.made_datasets import HEIGHT, WIDTH, write_dataset


def exact(values):
    found = {name: getattr(np, name)(values, axis=0) for name in ("mean", "std", "min", "max")}
    return found | {"q01": np.quantile(values, 0.01, axis=0), "q99": np.quantile(values, 0.99, axis=0)}


def assert_describes(found, values, **tolerance):
    assert found["count"] == len(values)
    for name, expected in exact(values).items():
        np.testing.assert_allclose(found[name], expected, err_msg=name, **tolerance)


def test_each_frame_counts_once(tmp_path, capsys):
    samples = [*robot_clips("a", 11), *robot_clips("a", 7, "side"), *robot_clips("b", 4, stride=3)]
    assert main(["stats", str(write_dataset(tmp_path, samples, per_shard=2))]) == 0
    found, f = json.loads(capsys.readouterr().out)["rig"], np.r_[:11, 0:12:3]
    assert_describes(found["action"]["joint_position"], np.outer(f, [1, -1]))
    assert_describes(found["action"]["gripper_position"], f[:, None] % 2)
    assert_describes(found["state"]["joint_positions"], np.outer(f, [0.1, 0.2]))
    assert_describes(found["depth"], np.r_[f, :7].repeat(HEIGHT * WIDTH)[:, None] + 1, rtol=0.002)
    steps = np.outer(np.r_[[0, 1, 2] * 16, [0, 3, 6] * 3], [1, 0])
    assert_describes(found["track_steps"], steps)
    assert found["track_steps_3d"]["max"] == pytest.approx([0.6, 0, 0])
    assert found["scene_flow"]["count"] == 19 * HEIGHT * WIDTH


def test_filters_choose_the_frames_and_other_scales_stay_out_of_metres(tmp_path):
    good = list(robot_clips("a", 9, quality={"valid_flow": 1}))
    good[0]["meta"]["quality"], good[1]["tracks_visible"][1] = {"valid_flow": 0}, False
    write_dataset(tmp_path, good)
    write_dataset(tmp_path, robot_clips("b", 3, metric_scale=False), split="val")
    found = dataset_statistics(tmp_path, "train", ["valid_flow>0.5"])["rig"]
    assert_describes(found["action"]["joint_position"], np.outer(range(4, 9), [1, -1]))
    assert found["track_steps"]["count"] == 2 * 3
    assert dataset_statistics(tmp_path, "all", exclude=["a"])["rig"].keys() == {"action", "state", "track_steps"}
    with pytest.raises(UsageError, match="no sample of"):
        dataset_statistics(tmp_path, quality=["valid_flow>2"])


def test_only_the_members_that_are_needed_are_read(tmp_path):
    shard, entry = open_dataset(write_dataset(tmp_path, robot_clips("a", 5))).entry(0)
    data = bytearray((tmp_path / shard.path).read_bytes())
    for name, (offset, *_) in entry["members"].items():
        data[offset] ^= name not in ("json", "action.npz")
    (tmp_path / shard.path).write_bytes(data)
    assert dataset_statistics(tmp_path, only=["action"])["rig"].keys() == {"action"}
    with pytest.raises(DatasetError):
        dataset_statistics(tmp_path)


def test_two_robots_in_one_component_are_named(tmp_path):
    first, second = *robot_clips("a", 3), *robot_clips("b", 3)
    second["action"]["joint_position"] = np.zeros((3, 7))
    with pytest.raises(UsageError, match=r"'joint_position' has the shape \(7,\) in episode 'b'"):
        dataset_statistics(write_dataset(tmp_path, [first, second]))


def test_a_long_stream_has_close_quantiles_in_little_memory():
    rng, count = np.random.default_rng(0), 1_500_000
    drifting = np.sort(rng.standard_cauchy(count))
    values = np.column_stack([1e6 + rng.normal(size=count) / 100, drifting, rng.random(count) < 0.3, [0.1] * count])
    running = RunningStatistics((4,))
    tracemalloc.start()
    for rows in np.array_split(values, 500):
        running.add(rows.copy())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    found = running.described()
    assert peak < values.nbytes / 4
    assert_describes(found, values, rtol=0.002, atol=1e-9)
    for name, share in (("q01", 0.01), ("q99", 0.99)):
        assert (values[:, :2] < found[name][:2]).mean(axis=0) == pytest.approx(share, abs=1e-4)
    assert found["std"][3] == 0


def test_unknown_values_are_passed_over():
    running = RunningStatistics((2,))
    running.add(np.array([[1, np.nan], [np.inf, np.nan], [3, np.nan]]))
    assert (running.described()["mean"], running.described()["std"]) == ([2, None], [1, None])


def test_the_command_says_when_an_excluded_name_matches_nothing(tmp_path, capsys):
    dataset = write_dataset(tmp_path / "data", robot_clips("a", 9))
    (tmp_path / "bad.txt").write_text("mistyped\n")
    assert main(["stats", str(dataset), "--exclude", str(tmp_path / "bad.txt")]) == 0
    assert "matches no sample that was looked at: 'mistyped'" in capsys.readouterr().err
