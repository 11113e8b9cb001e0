import json

import numpy as np
import pytest
import torch

from motionshards.errors import UsageError
from motionshards.loaders import Augment, EvalStream, Normalizer, TrainStream, Window, collate
from tests.made_datasets import clips, episodes, numbered, only, write_dataset

ROLES = np.uint8([1, 1, 0, 0, 0, 0, 0, 0, 2, 2, 2, 1])


def with_roles(episode, roles=ROLES):
    """Track n stands at x = n, with a confidence of n / 16. The last one is never visible."""
    (sample,), count = only(clips(episode, 3)), len(roles)
    x = np.tile(np.arange(count, dtype=np.float32), (3, 1))
    sample["meta"]["query_counts"] = {"keypoints": 2, "grid": 0, "random": 0, "given": count - 2}
    sample["meta"]["query_index"] = list(range(102, 100 + count))
    tracks = {"tracks": np.stack([x, x * 0 + 1], -1), "tracks_visible": x < count - 1, "tracks_confidence": x / 16}
    return sample | tracks | {"tracks_role": roles, "tracks_object": np.arange(count, dtype=np.uint8)}


@pytest.fixture(scope="module")
def roles(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("roles"), [with_roles("e")])


def chosen(sample):
    assert sample["tracks_object"].tolist() == sample["meta"]["track_index"]
    return sample["meta"]["track_index"]


def test_tracks_are_selected_by_role_and_confidence(roles):
    (sample,) = EvalStream(roles, roles=["agent", 2], min_confidence=1 / 16, fields=["tracks_object"])
    assert chosen(sample) == [1, 8, 9, 10]
    assert set(sample) == {"meta", "tracks_object"}
    assert sample["meta"]["query_counts"] == {"keypoints": 1, "grid": 0, "random": 0, "given": 3}
    assert sample["meta"]["query_index"] == [108, 109, 110]
    (window,) = EvalStream(roles, roles="background", window=Window(3))
    assert chosen(window["views"][0]) == [2, 3, 4, 5, 6, 7]


@pytest.mark.parametrize(
    ("count", "by_role"),
    [(6, [2, 2, 2]), ({"agent": 1, "background": 3}, [3, 1, 0]), ({"agent": 4}, [0, 2, 2]), (22, [12, 4, 6])],
)
def test_a_fixed_number_is_drawn_by_role_and_follows_the_position(roles, count, by_role):
    drawn = list(map(chosen, TrainStream(roles, epoch_samples=8, track_count=count)))
    assert all(np.bincount(ROLES[each], minlength=3).tolist() == by_role and 11 not in each for each in drawn)
    assert list(map(chosen, TrainStream(roles, epoch_samples=8, start=5, track_count=count))) == drawn[5:]
    assert len(set(map(tuple, drawn))) > 1 or count == 22


def test_tracks_are_drawn_among_those_that_the_crop_leaves(roles):
    (sample,) = EvalStream(roles, augment=Augment(6), track_count=6)
    assert chosen(sample) == [5, 6, 7, 8, 9, 10]


def test_a_sample_without_the_role_gets_invisible_tracks_of_the_same_shape(tmp_path):
    write_dataset(tmp_path, [with_roles("a"), with_roles("b", ROLES * 0)])
    batch = collate(list(EvalStream(tmp_path, roles="object", track_count=2)))
    assert batch["tracks_visible"].sum((1, 2)).tolist() == [6, 0]
    assert batch["track_mask"].all()


def test_older_samples_are_left_out_by_role_but_can_give_a_fixed_number(tmp_path):
    write_dataset(tmp_path, [*numbered(2), with_roles("new")])
    stream = EvalStream(tmp_path, roles="agent")
    assert episodes(stream) == ["new"]
    assert stream.left_out == {"samples without tracks_role": 2}
    assert [each["tracks"].shape[1] for each in EvalStream(tmp_path, track_count=2)] == [2, 2, 2]


def test_samples_are_selected_by_their_poses_and_scale(tmp_path):
    estimated = {"pose_source": "estimated"}
    metas = {
        "old": {},
        "refined": {"pose_source": "refined"},
        "rgbd": estimated,
        "mono": estimated | {"metric_scale": False},
    }
    posed = [next(clips(name, 3, **meta)) | {"cam_to_world": np.zeros((3, 4, 4))} for name, meta in metas.items()]
    write_dataset(tmp_path, [*posed, *clips("none", 3)])
    assert episodes(EvalStream(tmp_path, poses=["given", "refined"])) == ["old", "refined"]
    assert episodes(EvalStream(tmp_path, poses="estimated", metric=True)) == ["rgbd"]
    assert episodes(EvalStream(tmp_path, metric=False, window=Window(3))) == ["mono"]


def test_lists_keep_and_exclude_samples_and_episodes(tmp_path, caplog):
    data = write_dataset(tmp_path / "data", only(each for name in "abc" for each in clips(name, 9)))
    keys = [each["meta"]["key"] for each in EvalStream(data)]
    (tmp_path / "bad.txt").write_text(f"b\n{keys[0]}\nmistyped\n")
    stream = TrainStream(data, epoch_samples=3, exclude=tmp_path / "bad.txt")
    assert sorted(episodes(stream)) == ["a", "c", "c"]
    assert "matches no sample that was looked at: 'mistyped'" in caplog.text
    windows = EvalStream(data, keep=["b", keys[1]], window=Window(5, step=2))
    assert [each["views"][0]["frame_index"][0] for each in windows] == [4, 0, 2, 4]


STATISTICS = {"mean": [1, 5, None], "std": [2, 0, None], "q01": [0, 5, None], "q99": [4, 5, None]}


@pytest.fixture(scope="module")
def robots(tmp_path_factory):
    folder = tmp_path_factory.mktemp("robots")
    action = {"joints": np.array([[1, 5, 7], [3, 5, 7], [5, 6, 7]]), "word": np.array(["a", "b", "c"])}
    for component in ("a", "b"):
        write_dataset(folder, [each | {"action": action} for each in only(clips("e", 3))], component=component)
    both = {"a": {"action": {"joints": STATISTICS}}, "b": {"action": {"joints": STATISTICS | {"mean": [3, 5, 0]}}}}
    (folder / "stats.json").write_text(json.dumps(both))
    return folder


def test_each_component_is_normalised_by_its_own_statistics(robots):
    a, b = EvalStream(robots, normalize=robots / "stats.json")
    assert a["action"]["joints"].tolist() == [[0, 0, 7], [1, 0, 7], [2, 1, 7]]
    assert b["action"]["joints"][:, 0].tolist() == [-1, 0, 1]
    assert (a["action"]["joints"].dtype, a["action"]["word"].tolist()) == (np.float32, ["a", "b", "c"])
    normalizer = Normalizer(robots / "stats.json", "quantile")
    (view,) = collate(list(EvalStream(robots, normalize=normalizer, window=Window(3))))["views"]
    assert view["action"]["joints"][0, :, 0].tolist() == [-0.5, 0.5, 1.5]
    restored = normalizer.restore(view["action"]["joints"], "a", "action", "joints")
    torch.testing.assert_close(restored[0], torch.tensor([[1.0, 5, 7], [3, 5, 7], [5, 6, 7]]))


def test_statistics_of_another_dataset_are_refused(robots):
    with pytest.raises(UsageError, match=r"there is no b \(found: a\)"):
        EvalStream(robots, normalize={"a": {"action": {}}})
    short = {"a": {"action": {"joints": {"mean": [0, 0], "std": [1, 1]}}}}
    with pytest.raises(UsageError, match=r"a / action / joints do not fit.*\(2,\)"):
        list(EvalStream(robots, components="a", normalize=short))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"roles": "hand"}, "no role 'hand'"),
        ({"roles": []}, "roles is empty"),
        ({"roles": "agent", "track_count": {"object": 2}}, "which roles leaves out"),
        ({"track_count": 0}, "track_count"),
        ({"min_confidence": 50}, "min_confidence"),
        ({"poses": "estimate"}, "no source of poses estimate"),
        ({"metric": "yes"}, "metric"),
        ({"augment": True}, "augment must be"),
        ({"normalize": "absent.json"}, "absent.json"),
    ],
)
def test_a_wrong_choice_raises_at_once(roles, options, message):
    with pytest.raises(UsageError, match=message):
        EvalStream(roles, **options)
