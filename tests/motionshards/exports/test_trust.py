"""What a policy is trained on, through the exports, the statistics and the loaders."""

import io
import json

import numpy as np
import pytest

from motionshards.errors import UsageError
from motionshards.loaders import EvalStream, Window
from motionshards.statistics import dataset_statistics
from tests.labelled_clips import robot_clips
from tests.made_datasets import only, write_dataset
from tests.motionshards.exports.test_camera_tars import read_tar
from tests.motionshards.exports.test_lerobot import columns, meta, pictures


def timed(samples, time_of):
    return [each | {"time": time_of(each["frame_index"])} for each in samples]


@pytest.mark.parametrize("layout", ["lerobot", "camera-tars"])
def test_only_the_training_split_is_taken_unless_another_is_named(export, tmp_path, capsys, layout):
    dataset = write_dataset(tmp_path / "in", robot_clips("a", 5))
    write_dataset(dataset, robot_clips("b", 7), split="val")

    def exported(*flags):
        out = tmp_path / f"out{flags}"
        assert export(dataset, layout, out, *flags) == 0
        if layout == "lerobot":
            return [each["episode"] for each in json.loads((out / "episodes.json").read_text())]
        return list(json.loads((out / "manifest.json").read_text())["sequences"])

    assert exported() == ["a"]
    assert "only the split train is taken, not val" in capsys.readouterr().out
    assert (exported("--split", "val"), exported("--split", "all")) == (["b"], ["a", "b"])
    counts = [dataset_statistics(dataset, each)["rig"]["state"]["reward"]["count"] for each in (None, "val", "all")]
    assert counts == [5, 7, 12]


def posture(episode, names):
    values = {"a": 1.0, "b": 2.0, "c": 3.0, "d": 4.0}
    for each in only(robot_clips(episode, 5, joint_names={"/joints": list(names)}), "rgb"):
        yield each | {"state": {"/joints": np.tile([values[name] for name in names], (5, 1))}}


def test_columns_are_matched_by_name(export, tmp_path):
    dataset = write_dataset(tmp_path / "in", [*posture("1", "bac"), *posture("2", "cab")])
    write_dataset(dataset, posture("3", "abc"), split="val")
    assert export(dataset, "lerobot", tmp_path / "out") == 0
    assert [columns(tmp_path / "out", n)["observation.state"][0].tolist() for n in (0, 1)] == [[2, 1, 3]] * 2
    assert meta(tmp_path / "out")["features"]["observation.state"]["names"] == ["b", "a", "c"]
    statistics = dataset_statistics(dataset)
    found = statistics["rig"]["state"]["/joints"]
    assert (found["mean"], found["std"], found["names"]) == ([2, 1, 3], [0, 0, 0], ["b", "a", "c"])
    (window,) = EvalStream(dataset, split="val", window=Window(5))
    assert window["views"][0]["state"]["/joints"][0].tolist() == [2, 1, 3]
    assert window["views"][0]["meta"]["joint_names"] == {"/joints": ["b", "a", "c"]}
    with pytest.raises(UsageError, match="the columns of state / /joints are"):
        list(EvalStream(write_dataset(tmp_path / "other", posture("4", "abc")), normalize=statistics))


def test_other_joints_are_not_mixed_in(export, tmp_path, capsys):
    dataset = write_dataset(tmp_path / "in", [*posture("1", "abc"), *posture("2", "cab"), *posture("3", "abd")])
    assert export(dataset, "lerobot", tmp_path / "out") == 0
    assert "1 episode: its actions or state differ" in capsys.readouterr().out
    with pytest.raises(UsageError, match=r"has the columns .* in episode '3'"):
        dataset_statistics(dataset)


def test_unknown_actions_and_states_reach_no_policy(export, tmp_path, capsys):
    samples = list(robot_clips("e", 9))
    samples[0]["state"]["joint_positions"][0, 1] = np.nan
    for sample in samples:
        sample["action"] = {"arm": np.where(sample["frame_index"] < 8, sample["frame_index"] + 1.0, np.nan)}
        sample["action"]["mode"] = (sample["frame_index"] < 8).astype(int)
    dataset = write_dataset(tmp_path / "in", samples)
    assert export(dataset, "lerobot", tmp_path / "out") == 0
    rows = columns(tmp_path / "out")
    assert rows["action"].tolist() == [[f + 1, 1] for f in range(1, 8)]
    assert np.isfinite(rows["observation.state"]).all()
    np.testing.assert_allclose(
        pictures(tmp_path / "out", "observation.images.front")[:, 0, 0, 0], np.arange(1, 8) * 20, atol=3
    )
    assert "left out 2 frames: their action or state is unknown" in capsys.readouterr().out
    found = dataset_statistics(dataset)["rig"]["action"]
    assert (found["arm"]["count"], found["arm"]["min"], found["mode"]["min"]) == (8, [1], [1])
    (chunk,) = list(EvalStream(dataset, window=Window(1, action_frames=4), fields=["action"]))[6]["views"]
    assert (chunk["action"]["arm"].tolist(), chunk["action_mask"].tolist()) == (
        [7, 8, 8, 8],
        [True, True, False, False],
    )
    assert list(EvalStream(dataset))[1]["action_mask"].tolist() == [True] * 4 + [False]


@pytest.mark.parametrize(
    ("time_of", "front", "side"),
    [
        (lambda f: (f + 2) / 10, range(2, 12), range(10)),
        (lambda f: (f + (f > 4)) / 10, range(12), [0, 1, 2, 3, 4, 4, 5, 6, 7, 8, 9, 10]),
    ],
    ids=["late", "dropped"],
)
def test_cameras_are_paired_by_time(export, tmp_path, time_of, front, side):
    dataset = write_dataset(tmp_path / "in", [*robot_clips("e", 12), *timed(robot_clips("e", 11, "side"), time_of)])
    assert export(dataset, "lerobot", tmp_path / "out") == 0
    rows = columns(tmp_path / "out")
    assert rows["action"][:, 0].tolist() == list(front)
    np.testing.assert_allclose(rows["labels.side.depth"][:, 0, 0], np.add(side, 1), rtol=0.001)
    shown = pictures(tmp_path / "out", "observation.images.side").mean(axis=(1, 2, 3))
    np.testing.assert_allclose(shown, np.multiply(side, 20), atol=3)
    assert export(dataset, "camera-tars", tmp_path / "tars") == 0
    lowdim = np.load(io.BytesIO(read_tar(tmp_path / "tars/e/side/0004_0009.tar")["lowdim.(3,1).7.npz"]))
    assert lowdim["time"] == pytest.approx(0.7)


def test_a_bags_cameras_are_paired_by_time_in_windows_though_they_have_states(tmp_path):
    samples = [*robot_clips("e", 5), *robot_clips("e", 5, "late", delay_s=0.2)]
    dataset = write_dataset(tmp_path, samples, source="ros")
    (window,) = EvalStream(dataset, window=Window(3, cameras=["front", "late"]))
    assert [view["frame_index"].tolist() for view in window["views"]] == [[2, 3, 4], [0, 1, 2]]


def test_rows_lie_on_the_stated_rate_and_a_long_gap_begins_a_new_episode(export, tmp_path, capsys):
    samples = timed(robot_clips("e", 40, stated_fps=20), lambda f: f / 18.5 + 3 * (f >= 30))
    assert export(write_dataset(tmp_path / "in", samples), "lerobot", tmp_path / "out") == 0
    assert (meta(tmp_path / "out")["fps"], meta(tmp_path / "out")["total_episodes"]) == (20, 2)
    for number, frames in enumerate([range(30), range(30, 40)]):
        rows = columns(tmp_path / "out", number)
        assert set(rows["labels.source_frame"]) == set(frames)
        late_s = rows["labels.source_time"] - rows["labels.source_time"][0] - rows["timestamp"]
        assert np.abs(late_s).max() <= 0.5 / 18.5
        agent = rows["labels.front.tracks_role"][0].tolist().index(1)
        assert rows["labels.front.tracks"][-4, :4, agent, 0].tolist() == rows["labels.source_frame"][-4:].tolist()
    assert "gaps cut 1 episode into several" in capsys.readouterr().out


@pytest.mark.parametrize("options", [{"fps": np.nan}, {"fps_assumed": True}])
def test_an_unknown_rate_is_asked_for(export, tmp_path, capsys, options):
    dataset = write_dataset(
        tmp_path / "in", [*robot_clips("e", 10, clip_frames=10, **options), *robot_clips("e", 7, "side", **options)]
    )
    assert export(dataset, "lerobot", tmp_path / "out") == 2
    assert "--rlds-fps" in capsys.readouterr().err
    for layout in ("camera-tars", "pointzero"):
        assert export(dataset, layout, tmp_path / layout) == 0
    assert len(EvalStream(dataset, window=Window(2, cameras=["front", "side"]), fields=["rgb"])) == 6
