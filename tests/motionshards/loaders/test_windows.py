import collections

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from motionshards.errors import UsageError
from motionshards.loaders import EvalStream, TrainStream, Window
from motionshards.samples.frames import take_frames
from tests.made_datasets import change_record, clips, episodes, only, write_dataset

DENSE = ["frame_index", "time", "rgb", "depth", "flow", "flow_valid", "scene_flow"]


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    """Clips of 5 frames, two to a shard."""
    cameras = {"long": (12, ["front", "left", "right"]), "short": (4, ["front", "left"]), "solo": (6, ["left"])}
    samples = [each for name, (n, names) in cameras.items() for camera in names for each in clips(name, n, camera)]
    return write_dataset(tmp_path_factory.mktemp("rig"), samples, per_shard=2)


def frames_of(stream, view=0):
    return [each["views"][view]["frame_index"].tolist() for each in stream]


@pytest.mark.parametrize(("frames", "stride"), [(1, 1), (5, 1), (12, 1), (4, 3), (2, 10)])
def test_dense_fields_run_on_across_clips_and_shards(rig, frames, stride):
    window = Window(frames, stride=stride, cameras=["right", "front"])
    stream = EvalStream(rig, window=window, fields=DENSE)
    assert len(stream) == 13 - window.span
    for start, sample in enumerate(stream):
        f = start + np.arange(frames) * stride
        moved = np.diff(f * (f - 1) / 2)
        assert [(view["meta"]["view"], view["meta"]["camera"]) for view in sample["views"]] == [
            (0, "right"),
            (1, "front"),
        ]
        for view in sample["views"]:
            assert set(view) == {"meta", *DENSE}
            assert view["frame_index"].tolist() == view["rgb"][:, 0, 0, 0].tolist() == f.tolist()
            np.testing.assert_allclose(view["time"], (f - start) / 10)
            np.testing.assert_allclose(view["depth"][:, 0, 0], f + 1, rtol=1e-3)
            np.testing.assert_allclose(view["flow"][:, 0, 0, 0], moved / 32)
            np.testing.assert_allclose(view["scene_flow"][:, 0, 0, 2], moved / 1000, rtol=1e-5)
            assert view["flow_valid"][:, 0, 0].all()


def test_with_tracks_windows_stay_within_a_clip(rig):
    stream = EvalStream(rig, window=Window(2, stride=2, cameras=["right"]), min_track_variance=0.1)
    assert [f[0] for f in frames_of(stream)] == [0, 1, 2, 4, 5, 6, 8, 9]
    for sample in stream:
        view = sample["views"][0]
        assert view["tracks"][:, 0, 0].tolist() == view["frame_index"].tolist()
        t = view["queries"][:, 0].astype(int)
        assert np.array_equal(view["tracks"][t, [0, 1]], view["queries"][:, 1:])
    with pytest.raises(UsageError, match="--clip-frames 7"):
        EvalStream(rig, window=Window(4, stride=2))


def test_episodes_that_give_no_window_are_counted_and_reported(rig, caplog):
    caplog.set_level("WARNING")
    stream = EvalStream(rig, window=Window(5, step=3, cameras=["front"]), fields=DENSE)
    assert [f[0] for f in frames_of(stream)] == [0, 3, 6]
    assert list(stream.left_out.values()) == [1, 1]
    assert "1 episode too short for a window of 5" in caplog.text
    with pytest.raises(UsageError, match="3 episodes too short"):
        EvalStream(rig, window=Window(13), fields=DENSE)
    with pytest.raises(UsageError, match="seen: front, left, right"):
        EvalStream(rig, window=Window(2, cameras=["wrist"]))


def test_optional_cameras_are_all_taken_or_picked(rig):
    def cameras(**options):
        stream = TrainStream(rig, epoch_samples=36, window=Window(2, by="episode", **options), fields=[])
        return {(each["meta"]["episode"], *each["meta"]["cameras"]) for each in stream}

    others = {("short", "left", "front"), ("solo", "left")}
    named = {"cameras": ["left"], "optional": ["right", "front"]}
    assert cameras(**named) == {("long", "left", "right", "front"), *others}
    assert cameras(**named, pick=1) == {("long", "left", "right"), ("long", "left", "front"), *others}
    assert cameras() == {("long", "front", "left", "right"), ("short", "front", "left"), ("solo", "left")}


def test_sampling_by_window_or_by_episode(rig):
    def drawn(by, count):
        return list(TrainStream(rig, epoch_samples=count, window=Window(3, by=by), fields=["frame_index"]))

    by_window, by_episode = drawn("window", 16), drawn("episode", 60)
    assert len({each["meta"]["key"] for each in by_window}) == 16
    assert collections.Counter(episodes(by_window)) == {"long": 10, "short": 2, "solo": 4}
    assert collections.Counter(episodes(by_episode)) == {"long": 20, "short": 20, "solo": 20}
    assert len({each["meta"]["key"] for each in by_episode}) > 10


def test_cameras_on_other_rates_are_matched_by_time(tmp_path):
    cameras = [*clips("e", 9), *clips("e", 9, "fast", fps=20, delay_s=0.21), *clips("e", 9, "slow", fps=4.9)]
    write_dataset(tmp_path, cameras)
    stream = EvalStream(tmp_path, window=Window(4, cameras=["front", "fast", "slow"]), fields=DENSE)
    assert frames_of(stream) == [[2, 3, 4, 5], [3, 4, 5, 6]]
    assert frames_of(stream, 1) == [[0, 2, 4, 6], [2, 4, 6, 8]]
    _, fast, slow = next(iter(stream))["views"]
    np.testing.assert_allclose(fast["time"], [0.01, 0.11, 0.21, 0.31])
    assert (fast["flow"][:, 0, 0, 0] * 32).tolist() == [1, 5, 9]
    assert slow["frame_index"].tolist() == [1, 1, 2, 2]
    assert (slow["flow"][:, 0, 0, 0] * 32).tolist() == [0, 1, 0]


def test_cameras_that_share_a_table_of_actions_keep_their_rows(tmp_path):
    samples = only([*clips("e", 7, stride=2), *clips("e", 6, "late", delay_s=0.15, stride=2)])
    write_dataset(tmp_path, [each | {"action": {"grip": each["frame_index"]}} for each in samples])
    (sample,) = EvalStream(tmp_path, window=Window(6, cameras=["front", "late"]))
    assert [view["action"]["grip"].tolist() for view in sample["views"]] == [[0, 2, 4, 6, 8, 10]] * 2


def test_no_window_crosses_a_filtered_clip(tmp_path):
    samples = list(clips("e", 13))
    for sample, share in zip(samples, [1, 0, 1], strict=True):
        sample["meta"]["quality"] = {"valid_flow": share}
    write_dataset(tmp_path, samples)
    stream = EvalStream(tmp_path, window=Window(4), fields=DENSE, quality=["valid_flow>0.5"])
    assert [f[0] for f in frames_of(stream)] == [0, 1, 8, 9]


def test_scene_flow_over_a_stride_needs_stored_flow(tmp_path):
    write_dataset(tmp_path, only(clips("e", 5), "scene_flow"))
    with pytest.raises(UsageError, match="flow in --store"):
        EvalStream(tmp_path, window=Window(2, stride=2))


def test_chaining_follows_the_pixel_and_turns_scene_flow_into_the_first_axes():
    flow, valid = np.full((1, 4, 2), [1, 0], np.float32), np.ones((1, 4), bool)
    moved_m = np.arange(4, dtype=np.float32)[None, :, None] * np.float32([1, 0, 0])
    turned = np.eye(4)
    turned[:3, :3] = Rotation.from_euler("z", 90, degrees=True).as_matrix()
    step = {"flow": flow, "flow_valid": valid, "scene_flow": moved_m}
    sample = {name: np.stack([value, value]) for name, value in step.items()}
    sample |= {"meta": {}, "cam_to_world": np.stack([np.eye(4), turned, turned])}
    total = {name: values[0] for name, values in take_frames(sample, np.array([0, 2])).items() if name != "meta"}
    np.testing.assert_allclose(total["scene_flow"][0], [[0, 1, 0], [1, 2, 0], [2, 3, 0], [np.nan] * 3], atol=1e-6)
    assert total["scene_flow"].dtype == np.float32
    assert total["flow_valid"].tolist() == [[True, True, True, False]]
    assert (total["flow"] == [2, 0]).all()


@pytest.mark.parametrize(
    "options", [{"stride": 0}, {"by": "clip"}, {"cameras": "a", "optional": "a"}, {"cameras": "a", "pick": 1}]
)
def test_a_wrong_window_is_refused(options):
    with pytest.raises(UsageError):
        Window(2, **options)


def test_scene_flow_of_a_camera_that_skips_frames_needs_stored_flow(tmp_path):
    write_dataset(tmp_path, only([*clips("e", 5), *clips("e", 9, "fast", fps=20)], "scene_flow"))
    with pytest.raises(UsageError, match=r"fast skips frames.*flow in --store"):
        EvalStream(tmp_path, window=Window(3, cameras=["front", "fast"]))
    without = EvalStream(tmp_path, window=Window(3, step=9, cameras=["front", "fast"]), fields=["frame_index"])
    assert frames_of(without, 1) == [[0, 2, 4]]
    (sample,) = EvalStream(tmp_path, window=Window(9, cameras=["fast", "front"]))
    assert all(np.isfinite(view["scene_flow"]).all() for view in sample["views"])
    np.testing.assert_allclose(sample["views"][1]["scene_flow"][:, 0, 0, 2].sum(), 0.006, rtol=1e-5)


def test_nuscenes_cameras_keep_the_rows_that_the_source_matched(tmp_path):
    write_dataset(tmp_path, only([*clips("e", 7), *clips("e", 7, "back", delay_s=0.06)]))
    change_record(tmp_path, "rig", source="nuscenes")
    stream = EvalStream(tmp_path, window=Window(7, cameras=["front", "back"]))
    assert frames_of(stream) == frames_of(stream, 1) == [list(range(7))]


@pytest.mark.parametrize(("frames", "step", "starts"), [(5, 5, [0, 4]), (2, 3, [0, 3, 4, 7, 8]), (1, 4, [0, 4, 8])])
def test_with_tracks_the_steps_start_anew_in_each_clip(rig, frames, step, starts):
    assert [f[0] for f in frames_of(EvalStream(rig, window=Window(frames, step=step, cameras=["right"])))] == starts


@pytest.mark.parametrize("fields", [["frame_index"], ["frame_index", "tracks"]])
@pytest.mark.parametrize("delay_s", [0, 0.01])
def test_a_short_optional_camera_does_not_bound_the_windows(tmp_path, fields, delay_s):
    write_dataset(tmp_path, [*clips("e", 5, "a", delay_s=delay_s), *clips("e", 9, "b")])
    stream = EvalStream(tmp_path, window=Window(3, step=2), fields=fields)
    assert frames_of(stream, -1) == [[0, 1, 2], [2, 3, 4], [4, 5, 6], [6, 7, 8]]
    assert [each["meta"]["cameras"] for each in stream] == [["a", "b"], ["a", "b"], ["b"], ["b"]]
