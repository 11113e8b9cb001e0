"""Against the fake in fake_sdk: the real SDK has never run these."""

import contextlib
import dataclasses

import fsspec
import numpy as np
import pytest

from motionshards.building.job import check_machine
from motionshards.building.planning.search import Finder, Search
from motionshards.building.reading import reading_of
from motionshards.building.running.decoding import decode_episode, decode_isolated
from motionshards.errors import UsageError
from motionshards.processes.isolation import ChildProcess
from motionshards.rendering.droid_episode import SERIALS
from motionshards.rendering.video_file import write_video
from motionshards.settings import Settings
from motionshards.settings.run import RunOptions
from motionshards.sources.droid import gpu_slots

WRIST = {"cameras": ("wrist",)}
ZED = WRIST | {"depth": "zed"}


def write_svo(rig, suffix=".svo", **changes):
    view, serial = rig.views["wrist"], SERIALS["wrist"]
    svo = {
        "left": np.stack([view.rgb(t) for t in range(13)]),
        "right": np.stack([view.right_eye(0.0629).rgb(t) for t in range(13)]),
        "depth_m": np.stack([view.depth_m(t) for t in range(13)]),
        "stamps_ms": rig.rows(f"observation/timestamp/cameras/{serial}_frame_received"),
        "intrinsics": view.intrinsics * [[1.01], [1.01], [1]],
        "baseline_m": 0.0629,
        "statuses": ["SUCCESS"] * 13,
        "opening": "SUCCESS",
        "serial": serial,
    } | changes
    path = rig.folder / "recordings" / "SVO" / f"{serial}{suffix}"
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        np.savez(file, **svo)
    return svo | {"path": path}


@pytest.mark.parametrize("suffix", [".svo", ".svo2"])
def test_pixels_depth_and_calibration_all_come_from_the_sdk(rig, sl, suffix):
    svo = write_svo(rig, suffix)
    clip = rig.clips(**ZED)["wrist"]
    np.testing.assert_array_equal(clip.rgb, svo["left"][:12])
    np.testing.assert_array_equal(clip.depth_m, svo["depth_m"][:12])
    np.testing.assert_array_equal(clip.fields["intrinsics"], svo["intrinsics"])
    assert clip.baseline_m == 0.0629
    assert clip.meta["calibration"] == {"intrinsics": "ZED SDK", "extrinsics": "trajectory.h5", "baseline": "ZED SDK"}
    assert all(camera.closed for camera in sl.cameras)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ("NEURAL", 100, -1, 2, 60, 100)),
        (
            {"zed_mode": "ULTRA", "zed_stabilization": 0, "min_depth": 0.1, "max_depth": 5}
            | {"zed_confidence": 90, "zed_texture_confidence": 80},
            ("ULTRA", 0, 0.1, 5, 90, 80),
        ),
    ],
)
def test_the_settings_reach_the_sdk(rig, sl, settings, expected):
    write_svo(rig)
    rig.clips(**ZED, **settings)
    given, runtime = sl.cameras[-1].parameters, sl.cameras[-1].runtime
    assert expected == (
        given.depth_mode.name,
        given.depth_stabilization,
        given.depth_minimum_distance,
        given.depth_maximum_distance,
        *dataclasses.astuple(runtime),
    )


def test_unknown_far_and_doubted_depth_is_nan(rig, sl):
    depth_m = np.ones((13, 72, 128), np.float32)
    depth_m[:, 0, :4] = np.nan, np.inf, -np.inf, 2.5
    write_svo(rig, depth_m=depth_m, statuses=["CORRUPTED_FRAME"] + ["SUCCESS"] * 12)
    unknown = np.isnan(rig.clips(**ZED)["wrist"].depth_m)
    assert unknown[0].all()
    assert unknown[1:, 0, :4].all()
    assert unknown[1:].sum() == 11 * 4


def test_a_stride_still_grabs_every_frame_in_order(rig, sl):
    svo = write_svo(rig)
    clip = rig.clips(**ZED, frame_stride=3, size="36", label_size="native")["wrist"]
    np.testing.assert_array_equal(clip.label_rgb, svo["left"][:12:3])
    assert clip.rgb.shape == (4, 36, 64, 3)
    assert sl.cameras[-1].grabs == 10


@pytest.mark.parametrize(
    ("files", "depth", "read", "depth_source", "why_not"),
    [
        ("stereo svo", "auto", ".mp4", "stereo", ""),
        ("stereo svo", "zed", ".svo", "zed", ""),
        ("stereo", "zed", ".mp4", None, "needs an SVO file"),
        ("mono svo", "auto", ".mp4", None, "--depth zed reads the SVO"),
        ("mono svo", "stereo", ".mp4", None, "--depth zed reads the SVO"),
        ("mono svo", "zed", ".svo", "zed", ""),
        ("svo", "auto", ".svo", "zed", ""),
        ("svo", "stereo", ".svo", "stereo", ""),
        ("svo", "none", ".svo", None, "--depth is none"),
    ],
)
def test_which_file_is_read(rig, sl, files, depth, read, depth_source, why_not):
    svo = write_svo(rig) if "svo" in files else None
    if "stereo" not in files:
        rig.mp4("wrist").unlink()
    if "mono" in files:
        write_video(rig.mp4("wrist", ""), svo["left"][:12])
    clip = rig.clips(**WRIST, depth=depth)["wrist"]
    assert clip.meta["recording"].endswith(read)
    assert why_not in clip.absent.get("scene_flow", "")
    assert (clip.right is not None, clip.depth_m is not None) == (depth_source == "stereo", depth_source == "zed")
    if (read, depth_source) == (".svo", "stereo"):
        np.testing.assert_array_equal(clip.right, svo["right"][:12])


def test_without_the_sdk_the_error_says_what_to_install(rig, no_sdk):
    write_svo(rig)
    check_machine(rig.job())
    assert rig.clips(**WRIST)["wrist"].right is not None
    with pytest.raises(UsageError, match="ZED SDK, then run its get_python_api"):
        check_machine(rig.job(**ZED))
    rig.mp4("wrist").unlink()
    assert "ZED SDK, then run its get_python_api" in rig.failure(**WRIST)


def test_a_near_limit_past_the_default_far_one_is_refused(rig, sl):
    check_machine(rig.job(**ZED, min_depth=2.5, max_depth=5))
    with pytest.raises(UsageError, match="give --max-depth"):
        check_machine(rig.job(**ZED, min_depth=2.5))


def test_with_auto_depth_such_a_limit_fails_only_the_episodes_that_need_the_sdk(rig, sl):
    write_svo(rig)
    rig.mp4("wrist").unlink()
    assert rig.failure(**WRIST, min_depth=2.5).endswith("give --max-depth")


def test_a_bad_file_fails_and_its_camera_is_closed(rig, sl):
    write_svo(rig, statuses=["SUCCESS"] * 6 + ["FAILURE"] * 7)
    assert "cannot read frame 6 of 12: FAILURE" in rig.failure(**ZED)
    stamps_ms = write_svo(rig)["stamps_ms"]
    write_svo(rig, stamps_ms=stamps_ms + 67 * (np.arange(13) >= 8))
    assert "has the stamp of row 8" in rig.failure(**ZED)
    write_svo(rig)["path"].write_text("not a recording")
    assert "cannot open it: INVALID_SVO_FILE" in rig.failure(**ZED)
    assert [camera.closed for camera in sl.cameras] == [True] * 3


def test_a_recording_that_starts_late_is_paired_by_its_stamps(rig, sl):
    svo = write_svo(rig, stamps_ms=write_svo(rig)["stamps_ms"] + 67)
    clip = rig.clips(**ZED)["wrist"]
    assert clip.fields["frame_index"].tolist() == list(range(1, 13))
    np.testing.assert_array_equal(clip.rgb, svo["left"][:12])


@pytest.mark.parametrize(("recorded", "missing"), [(12, 0), (11, 1)])
def test_an_svo_is_usually_two_frames_short(rig, sl, recorded, missing):
    write_svo(rig, left=write_svo(rig)["left"][:recorded])
    assert rig.clips(**ZED)["wrist"].meta["missing_frames"] == missing


def test_warnings_are_recorded_and_fail_nothing(rig, sl):
    warnings = sorted(code.name for code in sl.ERROR_CODE if code.value < 0 and code.name != "CORRUPTED_FRAME")
    svo = write_svo(rig, opening=warnings[0], statuses=(warnings[1:] + ["SUCCESS"] * 13)[:13])
    clip = rig.clips(**ZED)["wrist"]
    assert clip.meta["zed_warnings"] == warnings
    np.testing.assert_array_equal(clip.depth_m, svo["depth_m"][:12])


def test_a_machine_without_internet_is_given_the_factory_file(rig, sl, tmp_path):
    write_svo(rig)
    (tmp_path / "offline").touch()
    assert f"put SN{SERIALS['wrist']}.conf in --droid-calibration" in rig.failure(**ZED, zed_mode="ULTRA")
    (rig.calibration / "zed").mkdir()
    (rig.calibration / "zed" / f"sn{SERIALS['wrist']}.CONF").write_text("[STEREO]\nBaseline=63\n", "utf-8-sig")
    remote = f"memory://{tmp_path.name}-calibration"
    fsspec.filesystem("memory").put(str(rig.calibration), remote, recursive=True)
    rig.clips(**ZED, zed_mode="ULTRA", droid_calibration=remote)
    assert sl.cameras[-1].factory_text == "[STEREO]\nBaseline=63\n"


def test_the_first_check_optimises_the_model_once(rig, sl, tmp_path):
    (tmp_path / "offline").touch()
    with pytest.raises(UsageError, match="cannot optimise its NEURAL_PLUS model for GPU 0: FAILURE"):
        check_machine(rig.job(**ZED, zed_mode="NEURAL_PLUS"))
    (tmp_path / "offline").unlink()
    check_machine(rig.job(**ZED))
    assert (tmp_path / "optimised").read_text() == "NEURAL_DEPTH 0\n"
    write_svo(rig)
    rig.clips(**ZED)
    assert (tmp_path / "optimised").read_text() == "NEURAL_DEPTH 0\n"


def test_on_a_worker_that_was_not_checked_optimising_may_outlast_the_time_limit(rig, sl, tmp_path):
    write_svo(rig)
    (tmp_path / "slow").write_text("4")
    job = dataclasses.replace(rig.job(**ZED), options=RunOptions(decode_timeout=3))
    with contextlib.closing(ChildProcess()) as child:
        (clip,) = decode_isolated(job, rig.ref(), child)
    assert clip.meta["depth_source"] == "zed"


def test_a_remote_file_is_copied_for_the_sdk(rig, sl, tmp_path):
    svo, remote = write_svo(rig), f"memory://{tmp_path.name}"
    fsspec.filesystem("memory").put(str(rig.raw), remote, recursive=True)
    (ref,) = Finder(Settings()).expand("droid", [Search(remote, remote, "", "")])
    (clip,) = decode_episode(rig.job(**ZED), ref)
    np.testing.assert_array_equal(clip.rgb, svo["left"][:12])


def test_a_decoder_waits_for_a_slot_that_another_process_holds_and_stays_alive(rig, sl, monkeypatch):
    write_svo(rig)
    # Without any pass, since one would have the whole camera read, and closed, before the first clip.
    job = rig.job(**ZED | {"store": "rgb,depth", "poses": "given"}, zed_cameras_per_gpu=1, clip_frames=2)
    child, ticks = ChildProcess(), []

    def close_the_child_at_the_second_tick():
        ticks.append(None)
        if len(ticks) == 2:
            child.close()

    monkeypatch.setattr(gpu_slots, "still_working", close_the_child_at_the_second_tick)
    # The clips still to come fill the pipe, so the child keeps its camera open until it is read or ended.
    with contextlib.closing(child), contextlib.closing(decode_isolated(job, rig.ref(), child)) as clips:
        assert next(clips).meta["depth_source"] == "zed"
        with gpu_slots.gpu_slot(reading_of(job.settings)) as gpu:
            assert (gpu, len(ticks) >= 2) == (0, True)


def test_cameras_are_spread_over_the_gpus(sl):
    reading = dataclasses.replace(reading_of(Settings()), devices=lambda: ["cuda:0", "cuda:1"])
    with contextlib.ExitStack() as held:
        assert [held.enter_context(gpu_slots.gpu_slot(reading)) for _ in range(4)] == [0, 1, 0, 1]
