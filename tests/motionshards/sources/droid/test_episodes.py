import json
import shutil

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from motionshards.building.planning.search import Finder, Search
from motionshards.rendering.droid_episode import LANGUAGE, SERIALS, write_droid_episode
from motionshards.rendering.video_file import write_video
from motionshards.settings import Settings
from motionshards.sources.droid.metadata import read_metadata
from motionshards.sources.droid.trajectory import poses_from_vectors

WRIST_CAPTURE = f"observation/timestamp/cameras/{SERIALS['wrist']}_estimated_capture"
WRIST_POSES = f"observation/camera_extrinsics/{SERIALS['wrist']}_left"


def test_each_camera_has_its_own_eyes_and_calibration(rig):
    clips = rig.clips()
    assert list(clips) == ["left", "right", "wrist"]
    for name, clip in clips.items():
        view = rig.views[name]
        eyes = np.stack([view.rgb(5), view.right_eye(clip.baseline_m).rgb(5)]).astype(float)
        for eye, decoded in enumerate((clip.rgb[5], clip.right[5])):
            errors = np.abs(eyes - decoded).mean(axis=(1, 2, 3))
            assert errors[eye] < 0.5 * errors[1 - eye]
        np.testing.assert_allclose(clip.fields["intrinsics"], view.intrinsics)
        np.testing.assert_allclose(clip.fields["cam_to_world"][7], view.cam_to_world(7), atol=1e-9)
        assert clip.meta["serial"] == SERIALS[name]


def test_samples_carry_what_the_recorder_wrote(rig):
    clip = rig.clips(size="36")["left"]
    assert rig.ref().id == rig.uuid
    assert clip.meta["source_metadata"] == json.loads(rig.metadata.read_text())
    assert clip.meta["source_intrinsics"] == rig.views["left"].intrinsics.tolist()
    assert clip.meta["trim"] == {"rows": 13, "video_frames": dict.fromkeys(SERIALS, 12), "kept": 12, "first": 0}
    assert clip.meta["language"] == LANGUAGE
    assert clip.attachments == {"trajectory.h5": (rig.folder / "trajectory.h5").read_bytes()}
    for field, group in (("action", "action"), ("state", "observation/robot_state")):
        for name in ("cartesian_position", "gripper_position"):
            np.testing.assert_array_equal(clip.fields[field][name], rig.rows(f"{group}/{name}")[:12])


@pytest.mark.parametrize("cameras", [None, ("right",)])
def test_times_are_capture_stamps_on_one_clock(rig, cameras):
    np.testing.assert_allclose(rig.clips(cameras=cameras)["right"].fields["time"], 0.009 + 0.067 * np.arange(12))


def test_angles_turn_about_fixed_x_then_y_then_z():
    (pose,) = poses_from_vectors(np.array([[1, 2, 3, np.pi / 2, 0, np.pi / 2]]))
    np.testing.assert_allclose(pose[:3], [[0, 0, 1, 1], [1, 0, 0, 2], [0, 1, 0, 3]], atol=1e-12)
    vectors = np.random.default_rng(0).uniform(-4, 4, (20, 6))
    expected = Rotation.from_euler("xyz", vectors[:, 3:]).as_matrix()
    np.testing.assert_allclose(poses_from_vectors(vectors)[:, :3, :3], expected, atol=1e-12)


def test_unknown_poses_are_not_taken_for_real_ones(rig):
    vectors = rig.rows(WRIST_POSES)
    vectors[3], vectors[5, 4] = 0, np.nan
    rig.change_rows(WRIST_POSES, vectors)
    rig.change_rows(f"observation/camera_extrinsics/{SERIALS['left']}_left", np.zeros((13, 6)))
    clips = rig.clips()
    assert np.flatnonzero(np.isnan(clips["wrist"].fields["cam_to_world"]).all(axis=(1, 2))).tolist() == [3, 5]
    assert "cam_to_world" not in clips["left"].fields
    assert not clips["left"].meta["ego_motion_removed"]


def test_a_camera_that_the_episode_did_not_use_is_ignored(rig):
    rig.change_rows("observation/camera_extrinsics/29999999_left", np.ones((13, 6)))
    rig.change_rows("observation/timestamp/cameras/29999999_estimated_capture", np.arange(13) + 1)
    clips = rig.clips()
    assert list(clips) == ["left", "right", "wrist"]
    assert clips["wrist"].fields["time"][0] == 0


def test_a_far_shorter_camera_fails(rig):
    write_video(rig.mp4("right"), np.zeros((7, 72, 256, 3), np.uint8))
    assert f"{rig.mp4('right')} has 7 frames but trajectory.h5 has 13" in rig.failure()


def test_stereo_is_told_by_shape_and_preferred_to_mono(rig):
    mono = np.random.default_rng(0).integers(0, 256, (12, 72, 128, 3), np.uint8)
    rig.mp4("left").rename(rig.mp4("left", ""))
    write_video(rig.mp4("right"), mono)
    write_video(rig.mp4("wrist", ""), mono)
    clips = rig.clips()
    assert [clip.right is not None for clip in clips.values()] == [True, False, True]
    assert [clip.meta["source_size"] for clip in clips.values()] == [(128, 72)] * 3
    assert "mono" in clips["right"].absent["scene_flow"]


def test_idle_ends_are_dropped_on_request(rig):
    clip = rig.clips(droid_trim_idle=True, min_frames=2)["wrist"]
    assert clip.fields["frame_index"].tolist() == list(range(2, 11))
    np.testing.assert_array_equal(clip.fields["action"]["gripper_position"], rig.rows("action/gripper_position")[2:11])
    rig.change_rows("observation/timestamp/skip_action", np.ones(13, bool))
    assert "idle" in rig.failure("rejected", droid_trim_idle=True)


def test_unsuccessful_episodes_are_rejected_on_request(rig):
    assert len(rig.clips(droid_successful_only=True)) == 3
    rig.change_metadata(success=False)
    assert len(rig.clips()) == 3
    assert "not marked successful" in rig.failure("rejected", droid_successful_only=True)
    rig.change_metadata(success="false")
    assert "success must be true or false" in rig.failure(droid_successful_only=True)


def test_a_missing_recording_is_explained_and_the_others_can_be_asked_for(rig):
    rig.mp4("right").unlink()
    reason = rig.failure()
    assert f"no recording of camera right ({SERIALS['right']})" in reason
    assert "--cameras left,wrist" in reason
    assert list(rig.clips(cameras=("left", "wrist"))) == ["left", "wrist"]


def test_an_episode_recorded_with_two_cameras_has_two(rig):
    rig.change_metadata(ext1_cam_serial=None)
    assert list(rig.clips()) == ["left", "wrist"]
    assert "has no camera right; it has left, wrist" in rig.failure(cameras=("right",))


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda rig: rig.metadata.unlink(), "has no metadata_<uuid>.json"),
        (lambda rig: shutil.copy(rig.metadata, rig.folder / "metadata_2.json"), "more than one metadata"),
        (lambda rig: rig.metadata.write_text("{"), ".json is not valid JSON"),
        (lambda rig: rig.change_metadata(uuid=None), "uuid must be"),
        (lambda rig: rig.change_metadata(ext1_cam_serial=SERIALS["wrist"]), "same serial number"),
        (lambda rig: shutil.rmtree(rig.folder / "recordings"), "no recording of camera left"),
        (lambda rig: (rig.folder / "trajectory.h5").unlink(), "has no trajectory.h5"),
        (lambda rig: [file.unlink() for file in rig.folder.glob("*.*")], "has no metadata_<uuid>.json"),
        (lambda rig: (rig.folder / "trajectory.h5").write_bytes(b""), "cannot be read as HDF5"),
        (lambda rig: rig.change_rows(WRIST_CAPTURE, None), f"no numeric dataset {WRIST_CAPTURE}"),
        (lambda rig: rig.change_rows(WRIST_CAPTURE, np.full(13, 5)), "must be increasing times, but row 6"),
        (lambda rig: rig.change_rows("action/gripper_position", np.zeros(9)), "has shape (9,), expected (13)"),
        (lambda rig: rig.mp4("left").write_bytes(b""), "-stereo.mp4 is empty"),
    ],
)
def test_a_broken_episode_is_found_and_fails_with_its_cause(rig, damage, reason):
    damage(rig)
    assert reason in rig.failure()


def test_metadata_edited_on_windows_names_the_same_cameras(rig):
    rig.change_metadata(
        wrist_cam_serial=int(SERIALS["wrist"]),
        left_mp4_path=f"recordings\\MP4\\{SERIALS['left']}.mp4",
        ext1_cam_extrinsics=[float("nan")] * 6,
    )
    rig.metadata.write_text(rig.metadata.read_text(), "utf-8-sig")
    metadata = read_metadata(str(rig.metadata))
    assert metadata.serials == SERIALS
    assert metadata.values["ext1_cam_extrinsics"] == [None] * 6


def test_without_paths_left_is_the_camera_with_the_larger_y(rig):
    rig.change_metadata(left_mp4_path=None, right_mp4_path=None)
    assert read_metadata(str(rig.metadata)).serials == SERIALS


def test_real_metadata(shared):
    (path,) = shared("data/droid").glob("metadata_*.json")
    metadata = read_metadata(str(path))
    assert metadata.uuid == "CLVR+13759f6e+2023-05-15-22h-22m-44s"
    assert metadata.serials == {"left": "20103212", "right": "20655732", "wrist": "16787047"}


def test_a_release_is_detected_and_its_videos_are_not_episodes(rig):
    other = write_droid_episode(rig.raw.parent, 2, (32, 18), cameras=["wrist"], success=False, number=1)
    finder, searches = Finder(Settings()), [Search(str(rig.raw), str(rig.raw), "", "")]
    assert finder.detect(searches) == "droid"
    assert sorted(ref.id for ref in finder.expand("droid", searches)) == [rig.uuid, other.uuid]
