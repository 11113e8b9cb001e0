import json

import cv2
import numpy as np
import pytest

from motionshards import open_dataset
from motionshards.rendering.droid_episode import SERIALS
from motionshards.sources.droid.trajectory import poses_from_vectors

GOOD = "DEMO/DEMO+2024-01-15+Mon_Jan_15_12_00_00_2024"
FAILED = "DEMO/DEMO+failure+2024-01-15+Mon_Jan_15_12_01_00_2024"


@pytest.fixture(scope="module")
def exported(droid, export, tmp_path_factory):
    folder = tmp_path_factory.mktemp("droid-folders")
    assert export(droid[0], "droid-folders", folder) == 0
    return folder


def test_each_episode_with_scene_flow_has_a_folder_and_its_trajectory(exported, droid):
    assert sorted(str(path.relative_to(exported)) for path in exported.glob("DEMO/*")) == [GOOD, FAILED]
    assert sorted(path.name for path in (exported / GOOD).iterdir()) == [
        *("camera_left", "camera_right", "camera_wrist", "metadata.json", "trajectory.h5")
    ]
    for folder, episode in zip((GOOD, FAILED), droid[1:], strict=True):
        copy = exported / folder / "trajectory.h5"
        assert copy.read_bytes() == (episode.folder / "trajectory.h5").read_bytes()


def test_metadata_has_the_true_calibration_for_the_stored_size(exported, droid):
    good, metadata = droid[1], json.loads((exported / GOOD / "metadata.json").read_text())
    assert json.loads(next(good.folder.glob("metadata_*")).read_text()).items() <= metadata.items()
    assert (metadata["number_of_frames"], metadata["frame_index"]) == (12, list(range(2, 14)))
    for name, view in good.views.items():
        (fx, _, cx), (_, fy, cy), _ = view.resized((192, 108)).intrinsics
        assert metadata[f"{name}_cam_serial"] == SERIALS[name]
        np.testing.assert_allclose(metadata[f"{name}_cam_intrinsics"], [fx, fy, cx, cy])
    truth = [good.views["wrist"].cam_to_world(t) for t in range(2, 14)]
    np.testing.assert_allclose(poses_from_vectors(np.array(metadata["h5_wrist_extrinsics"])), truth, atol=1e-9)
    np.testing.assert_allclose(np.load(exported / GOOD / "camera_wrist/cam_to_world.npy"), truth, atol=1e-9)


def test_files_are_numbered_by_source_frame_across_clips(exported, droid):
    dataset, good, _ = droid
    folder, view = exported / GOOD / "camera_wrist", good.views["wrist"].resized((192, 108))
    for field, end in {"rgb": 14, "depth": 14, "scene_flow": 13, "flow": 13, "mask": 13}.items():
        assert sorted(int(path.stem) for path in (folder / field).iterdir()) == list(range(2, end))
    clips = [s for s in open_dataset(dataset) if (s["meta"]["episode"], s["meta"]["camera"]) == (good.uuid, "wrist")]
    assert len(clips) == 2
    for clip in clips:
        for t, frame in enumerate(clip["frame_index"][:-1]):
            name = f"{frame:06d}"
            np.testing.assert_array_equal(cv2.imread(f"{folder}/rgb/{name}.jpg")[..., ::-1], clip["rgb"][t])
            np.testing.assert_array_equal(cv2.imread(f"{folder}/mask/{name}.png", 0) > 0, clip["flow_valid"][t])
            for field in ("scene_flow", "flow", "depth"):
                np.testing.assert_array_equal(np.load(folder / field / f"{name}.npz")[field], clip[field][t])
    assert np.nanmedian(np.abs(np.load(folder / "depth/000013.npz")["depth"] - view.depth_m(13))) < 0.01
