import cv2
import h5py
import numpy as np
import pytest

from motionshards.building.planning.inputs import resolve_inputs
from motionshards.building.planning.search import Finder
from motionshards.settings import Settings
from motionshards.sources.egodex import ALL_JOINTS
from tests.recordings import decoded, egodex_episode, found
from tests.support import panning_video


def joint_at(x, y, z, rows=12):
    poses = np.tile(np.eye(4), (rows, 1, 1))
    poses[:, :3, 3] = x, y, z
    return poses


def test_real_episodes_are_covered_and_keypoints_match_opencv(shared):
    root = shared("data/egodex")
    clips = decoded(root)
    assert len({(clip.episode.id, row) for clip in clips for row in clip.fields["frame_index"]}) == 391
    pairs = [(clip.episode.id, row) for clip in clips for row in clip.fields["frame_index"][:-1]]
    assert len(pairs) == len(set(pairs)) == 388
    assert clips[0].meta["language"] == "Remove the lid from the cup on the wooden table."
    for clip in clips:
        names = clip.meta["keypoint_names"]
        assert (names[0], names[6], names[8]) == ("rightHand", "rightIndexFingerKnuckle", "leftThumbTip")
        with h5py.File(root / f"{clip.episode.id}.hdf5") as file:
            assert set(ALL_JOINTS) == set(file["transforms"]) - {"camera"}
            joints = np.stack([file[f"transforms/{name}"][:, :3, 3] for name in names], 1).astype(float)
            to_camera, matrix = np.linalg.inv(file["transforms/camera"][:].astype(float)), file["camera/intrinsic"][:]
        for t, row in enumerate(clip.fields["frame_index"]):
            turn = cv2.Rodrigues(to_camera[row, :3, :3])[0]
            full = cv2.projectPoints(joints[row], turn, to_camera[row, :3, 3], matrix.astype(float), None)[0][:, 0]
            seen = clip.fields["keypoints_visible"][t]
            expected = (full + 0.5) * (398 / 1920, 224 / 1080) - 0.5
            np.testing.assert_allclose(clip.fields["keypoints"][t, seen], expected[seen], atol=0.05, rtol=0)
    assert np.mean([clip.fields["keypoints_visible"].mean() for clip in clips]) > 0.5


def test_what_makes_a_keypoint_visible(tmp_path):
    changes = {
        "transforms/rightHand": None,
        "transforms/rightThumbTip": joint_at(0, 0, 0.009),
        "transforms/rightIndexFingerTip": joint_at(0, 0, -0.5),
        "transforms/rightMiddleFingerTip": joint_at(0.3, 0, 0.5),
        "confidences/rightRingFingerTip": [0.09] * 12,
        "confidences/rightLittleFingerTip": [0.1] * 12,
        "transforms/rightIndexFingerKnuckle": joint_at(np.nan, 0, 0.5),
    }
    egodex_episode(tmp_path / "task/0", changes=changes)
    [clip] = decoded(tmp_path)
    assert clip.fields["keypoints_visible"][0].tolist() == [False] * 5 + [True, False] + [True] * 7
    assert np.isnan(clip.fields["keypoint_poses"][:, 0]).all()
    assert np.isfinite(clip.fields["keypoints"]).all()
    assert decoded(tmp_path, egodex_all_joints=True)[0].fields["keypoints"].shape == (12, 68, 2)


def test_a_frame_with_a_nan_pose_is_masked(tmp_path):
    camera = joint_at(0, 0, 0)
    camera[4, 0, 0] = np.nan
    egodex_episode(tmp_path / "task/0", changes={"transforms/camera": camera})
    [clip] = decoded(tmp_path)
    assert np.isnan(clip.fields["cam_to_world"][4]).all()
    assert clip.fields["keypoints_visible"].any(axis=1).tolist() == [t != 4 for t in range(12)]


@pytest.mark.parametrize(("frames", "rows"), [(14, 12), (12, 15)])
def test_the_shorter_length_is_used_and_recorded(tmp_path, frames, rows):
    egodex_episode(tmp_path / "task/0", frames, rows)
    [clip] = decoded(tmp_path)
    assert len(clip.rgb) == len(clip.fields["keypoints"]) == 12
    assert clip.meta["trim"] == {"video_frames": frames, "pose_rows": rows, "kept": 12}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"changes": {"camera/intrinsic": np.zeros((0, 3))}}, "camera/intrinsic has shape (0, 3)"),
        ({"changes": {"camera/intrinsic": [[700, 0, 960], [0, 700, 540], [0, 0, 1]]}}, "for another size"),
        ({"changes": {"transforms/camera": np.full((12, 4, 4), np.nan)}}, "no valid pose"),
        ({"changes": {"transforms/camera": None}}, "no numeric dataset transforms/camera"),
        ({"changes": {"transforms/leftHand": joint_at(0, 0, 1, 9)}}, "transforms/leftHand has shape (9, 4, 4)"),
        ({"rows": 90}, "has 90 poses but"),
    ],
)
def test_bad_content_fails_with_its_cause(tmp_path, arguments, cause):
    egodex_episode(tmp_path / "task/0", **arguments)
    [failure] = decoded(tmp_path)
    assert failure.kind == "failed"
    assert "0.hdf5" in failure.reason
    assert cause in failure.reason


@pytest.mark.parametrize(
    ("attributes", "language"),
    [
        ({"llm_type": "reversible", "which_llm_description": "2"}, "Close."),
        ({"llm_type": "reversible", "which_llm_description": 2}, "Close."),
        ({"llm_type": "reversible", "which_llm_description": np.bytes_(b"1")}, "Open."),
        ({"llm_type": "reversible"}, "Open."),
        ({"llm_type": "reset", "llm_description2": "None", "which_llm_description": "2"}, "Open."),
    ],
)
def test_language_follows_the_direction(tmp_path, attributes, language):
    egodex_episode(tmp_path / "t/0", attributes={"llm_description": "Open.", "llm_description2": "Close."} | attributes)
    assert decoded(tmp_path)[0].meta["language"] == language


def test_ids_and_splits_follow_the_part(tmp_path):
    for stem in ("part2/pour/0", "test/pour/0", "mine/stack/10", "mine/stack/2"):
        egodex_episode(tmp_path / "in" / stem)
    ids = [(clip.episode.id, clip.episode.split) for clip in decoded(tmp_path / "in")]
    assert ids == [("part2/pour/0", "train"), ("stack/2", "train"), ("stack/10", "train"), ("test/pour/0", "test")]
    for name in ("0.mp4", "0.hdf5"):
        job, [ref] = found([tmp_path / "in/test/pour" / name], tmp_path / "out")
        assert (job.source, ref.id) == ("egodex", "test/pour/0")


def test_plain_videos_beside_the_episodes_are_named_as_another_source(tmp_path):
    egodex_episode(tmp_path / "in/wave/0")
    panning_video(tmp_path / "in/holiday/beach.mp4")
    finder, [searches] = Finder(Settings()), resolve_inputs([str(tmp_path / "in")], str(tmp_path / "out"), None)
    assert [ref.id for ref in finder.expand("egodex", searches)] == ["wave/0"]
    assert finder.others == {"video": [str(tmp_path / "in/holiday")]}
