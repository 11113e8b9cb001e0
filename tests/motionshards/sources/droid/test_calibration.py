import json
import shutil

import numpy as np
import pytest

from motionshards.errors import UsageError
from motionshards.geometry.camera import resize_intrinsics
from motionshards.rendering.droid_episode import SERIALS
from motionshards.sources.droid.factory import HD, read_factory

LEFT, RIGHT, WRIST = SERIALS.values()
LENS = "fx=530\nfy=530\ncx=639.5\ncy=359.5\nk1=0\nk2=0\n"
PERFECT_ZED = f"[LEFT_CAM_HD]\n{LENS}[RIGHT_CAM_HD]\n{LENS}[STEREO]\nBaseline=119.5\nRX_HD=0\nCV_HD=0\nRZ_HD=0\n"


def at_video_size(fx, cx, fy, cy):
    return resize_intrinsics(np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), HD, (128, 72))


@pytest.mark.parametrize(
    ("serial", "fx", "cx", "cy"), [(27432424, 524.225, 645.316, 365.481), (28221883, 522.403, 646.519, 365.800)]
)
def test_real_factory_files_rectify_to_the_reference_values(shared, serial, fx, cx, cy):
    matrix = read_factory(str(shared(f"data/droid/zed_conf/SN{serial}.conf"))).intrinsics[HD]
    np.testing.assert_allclose(matrix[:2, 2], [cx, cy], atol=0.01)
    np.testing.assert_allclose(matrix.diagonal()[:2], fx, rtol=1e-3)


def test_a_real_mini_with_another_lens_model_gives_only_its_baseline(shared):
    factory = read_factory(str(shared("data/droid/zed_conf/SN16787047.conf")))
    assert factory.baseline_m == pytest.approx(0.0628976)
    assert factory.intrinsics == {}


def test_intrinsics_come_in_both_shapes_and_zeros_are_missing(rig):
    numbers = [530, 650, 531, 350]
    stated = {"cameraMatrix": numbers, "distCoeffs": [0] * 12, "width": 1280, "height": 720}
    zeros = {"cameraMatrix": [0] * 4, "width": 0, "height": 0}
    rig.publish("intrinsics.json", {LEFT: numbers, RIGHT: stated, WRIST: zeros, "relative_path": "lab/success"})
    clips = rig.clips()
    for name in ("left", "right"):
        np.testing.assert_allclose(clips[name].fields["intrinsics"], at_video_size(*numbers))
    assert "intrinsics" not in clips["wrist"].fields
    assert clips["wrist"].absent == {"scene_flow": "--droid-calibration has no intrinsics for the camera"}


def test_without_calibration_nothing_is_guessed(rig):
    clips = rig.clips(droid_calibration=None)
    assert [clip.baseline_m for clip in clips.values()] == [0.12, 0.12, 0.063]
    clip = clips["left"]
    assert clip.meta["calibration"] == {"intrinsics": None, "extrinsics": "trajectory.h5", "baseline": "nominal"}
    assert "give --droid-calibration" in clip.absent["scene_flow"]
    assert (clip.meta["language"], clip.meta["language_source"]) == ("Move an object", "current_task")


def test_the_table_goes_before_the_trajectory_and_that_before_a_factory_file(rig):
    rig.publish("intrinsics.json", {LEFT: [500, 640, 500, 360]})
    recorded = np.tile([[510.0, 0, 640], [0, 510, 360], [0, 0, 1]], (13, 1, 1))
    (rig.calibration / "zed").mkdir()
    for serial in SERIALS.values():
        (rig.calibration / "zed" / f"SN{serial}.conf").write_text(PERFECT_ZED, "utf-8-sig", newline="\r\n")
    for serial in (LEFT, RIGHT):
        rig.change_rows(f"observation/camera_intrinsics/{serial}_left", recorded)
    clips = list(rig.clips().values())
    origins = ["intrinsics.json", "trajectory.h5", f"SN{WRIST}.conf"]
    assert [clip.meta["calibration"]["intrinsics"] for clip in clips] == origins
    assert [clip.fields["intrinsics"][0, 0] for clip in clips] == pytest.approx([50, 51, 53], rel=2e-3)
    assert (clips[0].baseline_m, clips[0].meta["calibration"]["baseline"]) == (0.1195, f"SN{LEFT}.conf")


def test_improved_extrinsics_replace_only_those_of_the_still_cameras(rig):
    rig.publish("cam2base_extrinsic_superset.json", {LEFT: [1, 0, 0, 0, 0, 0], f"{LEFT}_metric_type": "IoU"})
    rig.publish("cam2base_extrinsics.json", {serial: [2, 0, 0, 0, 0, 0] for serial in SERIALS.values()})
    clips = rig.clips().values()
    assert [clip.fields["cam_to_world"][0, 0, 3] for clip in clips] == [1, 2, 0.5]
    assert [clip.meta["calibration"]["extrinsics"] for clip in clips] == [
        "cam2base_extrinsic_superset.json",
        "cam2base_extrinsics.json",
        "trajectory.h5",
    ]


def test_language_comes_from_the_first_table_that_has_some(rig):
    rig.publish("droid_language_annotations.json", {"language_instruction1": " "})
    rig.publish("aggregated-annotations-030724.json", {"language_instruction2": "b", "language_instruction1": "a"})
    meta = rig.clips(cameras=("left",))["left"].meta
    assert (meta["language"], meta["language_instructions"]) == ("a", ["a", "b"])


@pytest.mark.parametrize(
    ("lens", "reason"),
    [
        ([530, 530, 640, 360], "in another order or for another size"),
        ([1060, 960, 1060, 540], "in another order or for another size"),
        ({"cameraMatrix": [530, 320, 530, 240], "width": 640, "height": 480}, "cropped or stretched"),
        ([530, 640, 530], "expected 4 numbers"),
        ([530, 640, 530, 10**400], "expected 4 numbers"),
    ],
)
def test_a_wrong_entry_fails_its_own_episode(rig, lens, reason):
    table = {rig.uuid: {LEFT: lens}, "another": {LEFT: [530, 640, 530, 360]}}
    (rig.calibration / "intrinsics.json").write_text(json.dumps(table))
    assert reason in rig.failure()


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("intrinsics.json", "version https://git-lfs", "intrinsics.json is not valid JSON"),
        ("intrinsics.json", '{"123": [530, 640, 530, 360]}', "the entry of 123: .*must be like .*<episode uuid>"),
        ("droid_language_annotations.json", '{"a": {"text": "b"}}', "expected language_instruction1"),
        ("SN1.conf", "<html>", "SN1.conf is not a ZED factory file"),
        ("SN1.conf", PERFECT_ZED.replace("119.5", "0.1195"), "Baseline must be in millimetres"),
        ("SN1.conf", PERFECT_ZED.replace("639.5", "639,5"), r"cx in \[LEFT_CAM_HD\] must be a number"),
        ("old/intrinsics.json", "{}", "differ; keep one"),
    ],
)
def test_an_unusable_file_stops_the_build(rig, name, text, reason):
    (rig.calibration / name).parent.mkdir(exist_ok=True)
    (rig.calibration / name).write_text(text)
    with pytest.raises(UsageError, match=reason):
        rig.job()


def test_a_wrong_path_stops_the_build(rig):
    with pytest.raises(UsageError, match="cannot be read"):
        rig.job(droid_calibration=str(rig.calibration / "absent"))
    with pytest.raises(UsageError, match="has no file named intrinsics"):
        rig.job(droid_calibration=str(rig.raw))


def test_the_record_follows_content_and_not_paths(rig, tmp_path):
    record = rig.job().record
    assert rig.job(droid_calibration=str(shutil.copytree(rig.calibration, tmp_path / "moved"))).record == record
    one_file = rig.job(droid_calibration=str(rig.calibration / "intrinsics.json"))
    assert list(one_file.record["calibration"]) == ["intrinsics.json"]
    rig.publish("intrinsics.json", {LEFT: [530, 640, 530, 360]})
    assert rig.job().record != record
