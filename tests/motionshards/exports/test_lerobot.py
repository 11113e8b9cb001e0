import json
import shutil

import av
import numpy as np
import pyarrow.parquet as pq
import pytest

from motionshards import open_dataset
from tests.labelled_clips import robot_clips
from tests.lerobot_datasets import CAMERAS, TASKS, lerobot_dataset, numbers_in
from tests.made_datasets import only, write_dataset
from tests.support import build

SMALL = ("--track-count", 4, "--track-horizon", 3)


def columns(folder, episode=0):
    table = pq.read_table(folder / f"data/chunk-000/file-{episode:03d}.parquet")
    return {name: np.array(values) for name, values in table.to_pydict().items()}


def pictures(folder, key, episode=0):
    with av.open(str(folder / f"videos/{key}/chunk-000/file-{episode:03d}.mp4")) as container:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])


def meta(folder, name="info"):
    return json.loads((folder / f"meta/{name}.json").read_text())


@pytest.fixture
def exported(export, tmp_path):
    def run(samples, *flags):
        assert export(write_dataset(tmp_path / "in", samples), "lerobot", tmp_path / "out", *SMALL, *flags) == 0
        return tmp_path / "out"

    return run


def test_each_frame_is_there_once_with_its_values(exported, capsys):
    out = exported([*robot_clips("e", 11), *robot_clips("e", 9, "/wrist/rgb")])
    rows, f = columns(out), np.arange(9)
    for key in ("observation.images.front", "observation.images.wrist_rgb"):
        np.testing.assert_allclose(pictures(out, key).mean(axis=(1, 2, 3)), 20 * f, atol=3)
    np.testing.assert_array_equal(rows["action.joint_position"], np.outer(f, [1, -1]))
    np.testing.assert_array_equal(rows["action"], np.column_stack([f, -f, f % 2]))
    np.testing.assert_array_equal(rows["observation.state.joint_positions"], np.outer(f, [0.1, 0.2]))
    np.testing.assert_allclose(rows["timestamp"], f / 10, atol=1e-6)
    np.testing.assert_allclose(rows["labels.front.depth"][:, 0, 0], f + 1, rtol=0.001)
    assert rows["labels.front.masks"][:, 0, :2].tolist() == [[1, 0]] * 9
    features = meta(out)["features"]
    assert features["action"]["names"] == ["joint_position.0", "joint_position.1", "gripper_position"]
    assert (features["action.joint_position"]["dtype"], features["state.reward"]["dtype"]) == ("float64", "bool")
    assert features["observation.state"]["shape"] == [2]
    assert meta(out, "stats")["action"]["q99"] == pytest.approx([7.92, -0.08, 1])
    assert json.loads((out / "episodes.json").read_text())[0]["object_names"]["labels.front"] == ["cup"]
    assert "left out 2 frames: another camera ends sooner" in capsys.readouterr().out


def test_moving_tracks_come_first_and_linked_ones_cross_clips(exported):
    rows = {name.removeprefix("labels.front."): each for name, each in columns(exported(robot_clips("e", 9))).items()}
    assert rows["tracks"].shape == (9, 4, 4, 2)
    assert all(sorted(roles[:2]) == [1, 2] and roles[2:] == [0, -1] for roles in rows["tracks_role"].tolist())
    # At frame 3 the first clip has one step left, and only the agent's track is linked to the second.
    assert rows["tracks_role"][3].tolist() == [1, 2, 0, -1]
    assert rows["tracks_object"][3].tolist() == [0, 1, 0, 0]
    assert rows["tracks"][3, :, :, 0].T.tolist() == [[3, 4, 5, 6], [6, 8, 0, 0], [0] * 4, [0] * 4]
    np.testing.assert_allclose(rows["tracks_3d"][3, :, 0, 0], [0.3, 0.4, 0.5, 0.6], atol=1e-6)
    for name in ("tracks_known", "tracks_visible", "tracks_3d_valid"):
        assert rows[name][3].sum(axis=0).tolist() == [4, 2, 2, 0]
        assert rows[name][8].sum(axis=0).tolist() == [1, 1, 1, 0]


def test_without_roles_the_fastest_visible_track_comes_first(exported):
    samples = only(robot_clips("e", 5), "rgb", "tracks", "tracks_visible")
    samples[0]["tracks_visible"][1, 2] = False
    rows = columns(exported(samples))
    assert rows["labels.front.tracks"][:3, 0, :2, 0].tolist() == [[0, 0], [0, 1], [4, 2]]
    assert rows["labels.front.tracks_visible"][0, :, 0].tolist() == [True, False, True, True]
    assert rows["labels.front.tracks_known"][0, :, 0].all()
    assert (rows["labels.front.tracks_role"] == -1).all()
    assert "labels.front.tracks_3d" not in rows


def test_episodes_that_do_not_fit_are_counted_and_missing_labels_are_unknown(exported, capsys):
    bare = only(robot_clips("b", 5), "rgb", "action", "state")
    odd = [*robot_clips("c", 5, "side"), *robot_clips("d", 5, fps=30)]
    out = exported([*robot_clips("a", 5), *bare, *odd])
    assert (meta(out)["total_episodes"], meta(out)["fps"]) == (2, 10)
    rows = columns(out, 1)
    assert rows["index"].tolist() == [5, 6, 7, 8, 9]
    assert not any(rows[f"labels.front.{name}"].any() for name in ("tracks_known", "tracks_3d_valid", "depth"))
    assert len({pq.read_schema(path) for path in out.glob("data/*/*")}) == 1
    said = capsys.readouterr().out
    assert all(reason in said for reason in ("1 episode: its cameras differ", "1 episode: its rate is far"))


def test_keypoints_keep_their_slots_by_name(exported):
    (a,), (b,) = robot_clips("a", 5, keypoint_names=["wrist", "thumb"]), robot_clips("b", 5, keypoint_names=["thumb"])
    a["keypoint_poses"], b["keypoint_poses"] = np.ones((5, 2, 4, 4)), b["cam_to_world"][:, None]
    out = exported([a, b])
    assert meta(out)["features"]["labels.front.keypoint_poses"]["names"] == ["wrist", "thumb"]
    np.testing.assert_array_equal(columns(out, 1)["labels.front.keypoint_poses"][3, :, 0, 3], [np.nan, 3])


def test_an_odd_size_and_rate_are_kept(exported):
    samples = [each | {"rgb": each["rgb"][:, :5, :15].copy()} for each in only(robot_clips("e", 5, fps=7.5), "rgb")]
    samples[0]["meta"]["size"], samples[0]["rgb"][:] = [15, 5], (200, 90, 30)
    out = exported(samples)
    assert meta(out)["fps"] == 7.5
    np.testing.assert_allclose(pictures(out, "observation.images.front"), samples[0]["rgb"], atol=4)


def test_wrong_calls_write_nothing(export, tmp_path, capsys):
    dataset = write_dataset(tmp_path / "in", robot_clips("a", 5))
    write_dataset(dataset, robot_clips("a", 5, "side"), component="other")
    for flags, advice in {(): "with --components", ("--components", "rig", "--action", "x"): "joint_position"}.items():
        assert export(dataset, "lerobot", tmp_path / "out", *flags) == 2
        assert advice in capsys.readouterr().err
        assert not (tmp_path / "out").exists()
    assert export(dataset, "lerobot", tmp_path / "out", "--components", "rig", "--action", "gripper_position") == 0
    assert columns(tmp_path / "out")["action"].tolist() == [0, 1, 0, 1, 0]


def test_a_stopped_export_ends_in_the_same_bytes(exported, export, tmp_path):
    out = exported([*robot_clips("a", 5), *robot_clips("b", 7)])
    whole = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}
    shutil.rmtree(out / "meta")
    (out / "data/chunk-000/file-001.parquet").unlink()
    assert export(tmp_path / "in", "lerobot", out, *SMALL) == 0
    assert {path: path.read_bytes() for path in out.rglob("*") if path.is_file()} == whole


@pytest.mark.parametrize("version", ["2.1", "3.0"])
def test_a_lerobot_dataset_keeps_its_names_and_builds_again(export, tmp_path, version):
    flags = ("--clip-frames", 4, "--size", "native", "--grid-size", 2, "--random-points", 4, "--min-frames", 2)
    assert build(lerobot_dataset(tmp_path / "raw"), "--output", tmp_path / "first", *flags) == 0
    out = tmp_path / "export"
    assert export(tmp_path / "first", "lerobot", out, *SMALL, "--split", "all", "--lerobot-version", version) == 0
    info = meta(out)
    assert {*CAMERAS, "action", "observation.state", "next.done", "labels.top.tracks"} < info["features"].keys()
    assert (info["splits"], info["robot_type"], info["fps"]) == ({"train": "0:2", "val": "2:3"}, "so100", 30)
    assert info["total_tasks"] == len(TASKS)
    assert build(out, "--output", tmp_path / "second", "--store", "rgb", *flags) == 0
    for first, second in zip(open_dataset(tmp_path / "first"), open_dataset(tmp_path / "second"), strict=True):
        assert numbers_in(second["rgb"]) == numbers_in(first["rgb"])
        np.testing.assert_equal(second["action"], first["action"])
        np.testing.assert_equal({name: second["state"][name] for name in first["state"]}, first["state"])
        for name in ("episode", "camera", "split", "tasks", "language"):
            assert second["meta"][name] == first["meta"][name]


def test_slots_are_shared_between_the_things_and_keep_their_points(exported):
    """Sixty tracks stand at x = their number. The agent has forty, and shows only from frame 2."""
    (clip,) = only(robot_clips("e", 30, clip_frames=30, moved_objects=[2, 3], object_names=list("abc")), "rgb")
    things = np.repeat(np.uint8([1, 2, 3, 0]), [40, 12, 3, 5])
    visible = np.random.default_rng(0).random((30, 60)) < 0.9
    visible[:2, things == 1] = False
    clip |= {"tracks_object": things, "tracks_role": things.clip(max=2), "tracks_visible": visible}
    clip["tracks"] = np.tile(np.arange(60, dtype=np.float32)[:, None], (30, 1, 2))
    clip["object_moving"] = np.arange(30)[:, None] > [10, 20]
    rows = columns(exported([clip], "--track-count", 8))
    points = np.where(rows["labels.front.tracks_known"][:, 0], rows["labels.front.tracks"][:, 0, :, 0], -1).astype(int)
    for t in range(1, 30):
        stays = (points[t - 1] >= 0) & visible[t, points[t - 1]]
        assert np.array_equal(points[t, stays], points[t - 1, stays])
        assert visible[t, points[t][points[t] >= 0]].all()
        assert len(set(points[t][points[t] >= 0])) == (points[t] >= 0).sum()
    shares = [(rows["labels.front.tracks_object"][2:] == thing).mean() for thing in (1, 2, 3)]
    assert shares == pytest.approx([0.5, 0.25, 0.25], abs=0.03)
    np.testing.assert_array_equal(rows["labels.front.object_moving"], clip["object_moving"])


def test_version_2_1_has_what_gr00t_reads(exported):
    samples = [*robot_clips("a", 7, "image", language="pour"), *robot_clips("b", 5, "image", language="wipe")]
    out = exported(samples, "--lerobot-version", "2.1")
    info, modality, statistics = meta(out), meta(out, "modality"), meta(out, "stats")
    assert info["codebase_version"] == "v2.1"
    rows = pq.read_table(out / info["data_path"].format(episode_chunk=0, episode_index=1)).to_pydict()
    tasks = [json.loads(line)["task"] for line in (out / "meta/tasks.jsonl").read_text().splitlines()]
    assert tasks[rows[modality["annotation"]["human.task_description"]["original_key"]][0]] == "wipe"
    groups = {name: rows["action"][3][each["start"] : each["end"]] for name, each in modality["action"].items()}
    assert groups == {"joint_position": [3, -3], "gripper_position": [1]}
    assert modality["video"] == {"image": {"original_key": "observation.images.image"}}
    for key in (key for key, feature in info["features"].items() if "float" in feature["dtype"]):
        assert statistics[key].keys() == {"mean", "std", "min", "max", "q01", "q99"}
