"""Actions, state and timestamps, and streams that are paired by time."""

import datetime
import json

import numpy as np
import pytest
from PIL import Image

from motionshards import open_dataset
from tests.recordings import INTRINSICS, decoded, encode, number_of, numbered_frames, rig_episode
from tests.support import build

TIMES_S = np.array([0, 0.05, 0.1, 0.2, 0.25, 0.3])


def opened(folder, cameras=None, store=("rgb", "depth"), **more):
    if cameras:
        (folder / "episode.json").write_text(json.dumps({"cameras": cameras, **more}))
    return decoded(folder, min_frames=2, store=store)


def write_streams(folder, name, colours, depths, lag=0):
    """Colour n shows n, and depth n is 1 m + n mm."""
    for part in ("rgb", "depth"):
        (folder / part).mkdir()
    for n in colours:
        Image.fromarray(numbered_frames(n + 1)[n]).save(folder / f"rgb/{name(n)}.png")
    for n in depths:
        Image.fromarray(np.full((48, 64), 1000 + n, np.uint16)).save(folder / f"depth/{name(n + lag)}.png")
    return {"frames": "rgb/*", "depth": "depth/*", "depth_scale_m": 0.001}


def date_of(n):
    return datetime.datetime(2024, 5, 1, 11, 59, 59, 800_000) + datetime.timedelta(seconds=n / 20)


def depth_numbers(clip):
    return np.nan_to_num((clip.depth_m[:, 5, 5] - 1) * 1000, nan=-1).round().tolist()


@pytest.mark.parametrize(
    ("name", "lag", "more"),
    [
        (lambda n: f"{1700000000.8 + n / 20:.6f}", 0.1, {}),
        (lambda n: str(round(1700000000.8 + n / 20, 3)), 0, {}),
        (lambda n: f"cam1_{1700000000800 + round(n * 50)}", -0.2, {}),
        (lambda n: f"{round(n):04d}_{1700000000_800000000 + round(n * 5e7)}", 0.3, {"fps": 20}),
        (lambda n: "{}_{}".format(*divmod(1700000000_800000000 + round(n * 5e7), 10**9)), 0, {}),
        (lambda n: str(round(n / 20, 2)), 0, {}),
        (lambda n: f"frame{n:03d}", 0, {"fps": 20}),
        (lambda n: str(round(81_000 + n * 50)), 0.1, {"fps": 20}),
        (lambda n: f"{date_of(n):%Y-%m-%d_%H-%M-%S.%f}", 0, {}),
        (lambda n: f"cam2_{date_of(n):%Y%m%dT%H%M%S_%f}"[:-3], 0.1, {}),
        (lambda n: f"{date_of(n):%Y%m%d%H%M%S%f}", -0.2, {}),
        (lambda n: f"{round(n):05d}_{81_000 + round(n * 50)}", 0.1, {"fps": 20}),
        (lambda n: f"{date_of(n):%Y%m%d_%H%M%S}_{n:03d}", 0, {"fps": 20}),
        (lambda n: f"frame{n:03d}", 0, {"timestamps": [0, 0.05, 0.1, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45]}),
        (lambda n: f"t{round(0.9 + n / 20, 2)}", 0, {"timestamps": "names", "depth_timestamps": "names"}),
    ],
)
def test_streams_that_each_lack_a_frame_are_paired_by_their_names(tmp_path, name, lag, more):
    colours = [0, 1, 2, 4, 5, 6, 7, 8, 9]
    camera = write_streams(tmp_path, name, colours, [0, 1, 2, 3, 4, 5, 6, 8, 9], lag)
    [clip] = opened(tmp_path, {"front": camera | more})
    assert [*map(number_of, clip.rgb)] == colours
    assert depth_numbers(clip) == [0, 1, 2, 4, 5, 6, -1, 8, 9]
    np.testing.assert_allclose(clip.fields["time"], np.divide(colours, 20), atol=1e-6)
    assert (clip.meta["frames_without_depth"], clip.meta["fps_assumed"]) == (1, False)


@pytest.mark.parametrize(
    "name",
    [
        lambda n: f"img_{date_of(n):%H-%M-%S-%f}",
        lambda n: "{}_{}".format(*divmod(81_800_000_000 + round(n * 5e7), 10**9)),
        lambda n: f"frame_{81.8 + n / 20:.6f}",
    ],
)
def test_a_clock_that_is_written_in_parts_pairs_the_streams(tmp_path, name):
    camera = write_streams(tmp_path, name, [0, 1, 2, 4, 5, 6, 7, 8, 9], [0, 1, 2, 3, 4, 5, 6, 8, 9], lag=0.1)
    assert depth_numbers(opened(tmp_path, {"front": camera})[0]) == [0, 1, 2, 4, 5, 6, -1, 8, 9]


def test_a_clock_in_the_names_shows_the_frames_that_their_counters_hide(tmp_path):
    camera = write_streams(tmp_path, str, [0, 1, 2, 4, 5, 6], [0, 1, 2, 3, 4, 6])
    for part in ("rgb", "depth"):
        for count, path in enumerate(sorted((tmp_path / part).iterdir())):
            path.rename(path.with_stem(f"{count}_{900 + 50 * int(path.stem)}"))
    assert depth_numbers(opened(tmp_path, {"front": camera})[0]) == [0, 1, 2, 4, -1, 6]


def test_a_table_that_names_the_files_gives_each_its_time(tmp_path):
    names = ["k", "a", "z", "c", "b", "m"]
    camera = write_streams(tmp_path, names.__getitem__, range(6), range(6))
    (tmp_path / "t.csv").write_text("".join(f"{TIMES_S[n]},rgb\\{names[n]}.png\n" for n in (1, 0, 2, 5, 3, 4)))
    [clip] = opened(tmp_path, {"front": camera | {"timestamps": "t.csv", "depth_timestamps": "t.csv"}})
    assert [*map(number_of, clip.rgb)] == depth_numbers(clip) == [*range(6)]
    np.testing.assert_allclose(clip.fields["time"], TIMES_S)
    (tmp_path / "rgb/z.png").rename(tmp_path / "rgb/y.png")
    assert opened(tmp_path)[0].reason.endswith(f"has no time for {tmp_path}/rgb/y.png")


def test_depth_that_counts_from_one_goes_with_colour_that_counts_from_zero(tmp_path):
    [clip] = opened(tmp_path, {"front": write_streams(tmp_path, str, range(5), range(5), lag=1)})
    assert depth_numbers(clip) == [*range(5)]


def test_counters_that_start_apart_and_have_different_gaps_are_not_guessed_at(tmp_path):
    camera = write_streams(tmp_path, str, [0, 1, 2, 4, 5, 6], [0, 1, 2, 3, 5, 6], lag=1)
    assert "is numbered from 1 to 7 and the frames from 0 to 6" in opened(tmp_path, {"front": camera})[0].reason


def test_depth_on_a_clock_of_its_own_is_paired_from_the_first_frames(tmp_path):
    camera = write_streams(tmp_path, lambda n: f"{1700000000 + n / 20:.3f}", range(6), [0, 1, 3, 4, 5], lag=72_000)
    assert depth_numbers(opened(tmp_path, {"front": camera})[0]) == [0, 1, -1, 3, 4, 5]


def test_a_right_eye_is_paired_by_time_or_fails(tmp_path):
    encode(tmp_path / "left.mp4", numbered_frames(6))
    encode(tmp_path / "right.mp4", numbered_frames(8))
    camera = {"frames": "left.mp4", "right": "right.mp4", "baseline_m": 0.1, "intrinsics": INTRINSICS}
    camera |= {"timestamps": TIMES_S.tolist(), "right_timestamps": (np.arange(-1, 7) / 20).tolist()}
    assert [*map(number_of, opened(tmp_path, {"front": camera})[0].right)] == [1, 2, 3, 5, 6, 7]
    camera["right_timestamps"] = (np.arange(1, 9) / 20).tolist()
    assert "no partner for 1 of the 6 frames, starting at frame 0" in opened(tmp_path, {"front": camera})[0].reason


@pytest.mark.parametrize(
    ("text", "more"),
    [
        ("\n".join(map(str, TIMES_S + 12)), {}),
        ("n,time\n-,s\n" + "".join(f"1,{t}\n" for t in TIMES_S), {}),
        (json.dumps((TIMES_S + 1.7e9).tolist()), {}),
        ("file,time\n" + "".join(f"{n}.png,{t}\n" for n, t in enumerate(TIMES_S)), {}),
        ("# timestamp filename\n" + "".join(f"{1.7e9 + t:.6f} rgb/{t}.png\n" for t in TIMES_S), {}),
        (
            "frame,Timestamp [ns]\n" + "".join(f"{n},{17 * 10**17 + round(t * 1e9)}\n" for n, t in enumerate(TIMES_S)),
            {},
        ),
        ("\ufeffRun 3\r\n\r\nn;time\r\n" + "".join(f"1;{t}\r\n".replace(".", ",") for t in TIMES_S) + ";\r\n", {}),
        ("\n".join(f"{t:g}".replace(".", ",") for t in TIMES_S), {}),
        ("\n".join(map(str, TIMES_S * 1000)), {"time_unit": "ms"}),
        ("\n".join(map(str, TIMES_S * 1e6)), {"fps": 20}),
    ],
)
def test_timestamps_as_people_save_them(tmp_path, text, more):
    (rig_episode(tmp_path, 6, timestamps="times.txt", **more) / "times.txt").write_bytes(text.encode())
    np.testing.assert_allclose(opened(tmp_path)[0].fields["time"], TIMES_S, atol=1e-9)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0\n1\n2", "has 3 times for 6 frames"),
        ("0 33 66 100 133 166", 'state "time_unit"'),
        ("0 .1 .3 .2 .4 .5", "must increase, but time 3"),
        ("1 1 1 1 1 2", "too few digits"),
        ("frame\n0\n1\n2\n3\n4\n5", 'the heading "timestamp"'),
        ("frame,time\n0,\n1,\n2,\n3,\n4,\n5,", "the column 'time' is empty"),
        ("0,0.1\n" * 6, 'the heading "timestamp"'),
        ("0,0\n0,1\n0,2\n0,3\n0,4\n0,5", "two columns or one number with a decimal comma"),
        ("1,000 2,000 3,000 4,000 5,000 6,000", "may group thousands"),
        ("n;time\n1;0\n1;0.1\n1;0,2\n1;0.3\n1;0.4\n1;0.5", "may group thousands"),
        ("n,time\n1,0.0\n1;0.1\n1,0.2", "the same separator"),
        ("time,n\nn/a,0\n0.1,1\n0.2,2\n0.3,3\n0.4,4\n0.5,5\n0.6,6", "line 2 has 'n/a'"),
        ("0\n.1\nlost\n.3\n.4\n.5", "line 3 has 'lost'"),
    ],
)
def test_timestamps_that_cannot_be_used(tmp_path, text, cause):
    (rig_episode(tmp_path, 6, timestamps="times.txt") / "times.txt").write_text(text)
    assert cause in opened(tmp_path)[0].reason


def test_cameras_share_a_clock_and_rows_of_action_and_state(tmp_path):
    rig_episode(tmp_path, 6)
    joints = np.arange(42, dtype=np.float32).reshape(6, 7)
    np.save(tmp_path / "joints.npy", np.asfortranarray(joints))
    np.save(tmp_path / "late.npy", (17 * 10**17 + (TIMES_S + 0.01) * 1e9).astype(np.int64))
    (tmp_path / "force.csv").write_text(",fx,fy\n" + "".join(f"{n},{n}.5,-1\n" for n in range(6)))
    times = {"a": "late.npy", "b": (1.7e9 + TIMES_S).tolist()}
    cameras = {name: {"frames": "left/*", "timestamps": each} for name, each in times.items()}
    values = {"action": {"joint position": "joints.npy"}, "state": {"force": "force.csv", "shut": [False] * 5 + [True]}}
    late, early = opened(tmp_path, cameras, **values)
    np.testing.assert_allclose([late.fields["time"], early.fields["time"]], [TIMES_S + 0.01, TIMES_S], atol=1e-6)
    np.testing.assert_array_equal(late.fields["action"]["joint position"], joints, strict=True)
    assert late.fields["state"]["force"][2].tolist() == [2.5, -1]
    assert early.fields["state"]["shut"].tolist() == [False] * 5 + [True]
    np.save(tmp_path / "joints.npy", joints[:5])
    assert 'action "joint position" has 5 rows, but camera "a" has 6 frames' in opened(tmp_path)[0].reason
    assert "must be a file for each name" in opened(tmp_path, cameras, action="joints.npy")[0].reason


def test_images_without_a_rate_get_their_2d_labels_and_no_times(tmp_path, capsys):
    rig = rig_episode(tmp_path / "in", fps=None)
    assert build(rig, "--output", tmp_path / "out") == 0
    [sample] = open_dataset(tmp_path / "out")
    assert np.isnan(sample["time"]).all()
    assert sample["tracks_visible"].any()
    assert 'does not say its rate; state "fps"' in capsys.readouterr().out
    assert "--fps needs the rate" in decoded(rig, fps=10)[0].reason
    (tmp_path / "rig.json").write_text('{"cameras": {"*": {"fps": 20}}}')
    [clip] = decoded(rig, fps=10, calibration=str(tmp_path / "rig.json"))
    np.testing.assert_allclose(clip.fields["time"], np.arange(6) / 10)
