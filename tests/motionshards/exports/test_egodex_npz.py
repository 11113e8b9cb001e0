import json

import numpy as np
import pytest

from motionshards import open_dataset
from motionshards.geometry.tracks import track_variance
from motionshards.sources.egodex import HAND_JOINTS
from tests.recordings import INTRINSICS, egodex_episode
from tests.support import build


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    """Images that pan a pixel a frame, while the camera moves along x. One wrist is never trusted."""
    folder = tmp_path_factory.mktemp("egodex") / "wave"
    folder.mkdir()
    for number, frames in ((2, 16), (10, 10)):
        poses = np.tile(np.eye(4), (frames, 1, 1))
        poses[:, 0, 3] = np.arange(frames) / 120
        changes = {"transforms/camera": poses, "confidences/leftHand": np.zeros(frames)}
        egodex_episode(folder / str(number), frames, changes=changes)
    return folder


@pytest.fixture(scope="module")
def dataset(raw):
    assert build(raw, "--output", raw.parent / "out", "--clip-frames", "episode", "--egodex-all-joints") == 0
    return raw.parent / "out"


def test_an_archive_holds_the_hands_and_camera_of_a_whole_episode(dataset, export, tmp_path):
    assert export(dataset, "egodex-npz", tmp_path) == 0
    listed = json.loads((tmp_path / "episodes.json").read_text())
    assert {path: about["episode"] for path, about in listed.items()} == {
        "episode_000000.npz": "wave/2",
        "episode_000001.npz": "wave/10",
    }
    assert np.load(tmp_path / "episode_000001.npz")["episode_idx"] == 1
    saved = dict(np.load(tmp_path / "episode_000000.npz", allow_pickle=False))
    assert tuple(saved["keypoint_names"]) == HAND_JOINTS
    np.testing.assert_array_equal(saved["images"], open_dataset(dataset)[0]["rgb"])
    np.testing.assert_allclose(saved["cam_intrinsics"], INTRINSICS)
    np.testing.assert_allclose(saved["cam_extrinsics"][:, 0, 3], np.arange(16) / 120, atol=1e-7)
    assert saved["actions"].shape == (16, 14, 4, 4)
    assert (saved["actions"][..., :3, 3] == (0, 0, 0.5)).all()
    visible = np.tile(np.array(HAND_JOINTS) != "leftHand", (16, 1))
    pixels = np.column_stack([31.5 - np.arange(16), np.full(16, 23.5)])[:, None] * visible[..., None]
    np.testing.assert_array_equal(saved["mesh_vertices_vis_exterior"], visible)
    np.testing.assert_allclose(saved["mesh_vertices_2d_exterior"], pixels, atol=1e-4)
    assert np.abs(saved["tracks_exterior"][:, 0] - pixels[:, 0]).max() < 1


def test_random_tracks_that_barely_move_are_left_out_unless_asked_for(dataset, export, tmp_path):
    assert export(dataset, "egodex-npz", tmp_path / "default") == 0
    assert export(dataset, "egodex-npz", tmp_path / "all", "--min-track-variance", 0) == 0
    counts = {
        (folder, n): np.load(tmp_path / folder / f"episode_00000{n}.npz")["tracks_vis_exterior"].shape[1]
        for folder in ("default", "all")
        for n in (0, 1)
    }
    # A pixel a frame is a variance of 21 over 16 frames, and of 8 over 10.
    assert counts["all", 0] == counts["all", 1] == 68 + 25 + 249
    assert counts["default", 0] > 68 + 25 + 150
    short = open_dataset(dataset)[1]
    moving = (track_variance(short["tracks"], short["tracks_visible"])[68 + 25 :] > 10).sum()
    assert counts["default", 1] == 68 + 25 + moving < 68 + 25 + 5


def test_a_build_in_clips_is_refused(raw, export, tmp_path, capsys):
    assert build(raw, "--output", tmp_path / "in", "--clip-frames", 12) == 0
    assert export(tmp_path / "in", "egodex-npz", tmp_path / "out") == 2
    assert "--clip-frames episode" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
