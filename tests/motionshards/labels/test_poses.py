import subprocess
import sys

import numpy as np
import pytest

from benchmarks.walks import chained_poses, path_error, walk
from motionshards import label
from motionshards.errors import UsageError
from motionshards.geometry.camera import lift, transform
from motionshards.geometry.worlds import Similarity
from motionshards.labels.poses import load_solver
from motionshards.settings import Settings
from tests.rooms import FRAMES, INTRINSICS, pose, room


def estimate(rgb, **keywords):
    return label(rgb, **{"poses": "estimate", "store": "rgb", "intrinsics": INTRINSICS} | keywords)


def assert_near(found, truth, fit_scale, mm=8, degrees=0.4):
    error = path_error(found, truth, fit_scale=fit_scale)
    assert (error.posed, error.position_mm < mm, error.rotation_deg < degrees) == (1, True, True), str(error)


@pytest.mark.parametrize("size", ["native", "160x144"])
def test_with_depth_the_poses_are_in_metres_in_the_first_camera_s_axes(size):
    scene = room("travelling")
    sample = estimate(scene.rgb, depth=scene.depth_m, size=size)
    np.testing.assert_allclose(sample["cam_to_world"], scene.poses, atol=0.012)
    meta = sample["meta"]
    assert (meta["pose_source"], meta["metric_scale"], meta["intrinsics_source"]) == ("estimated", True, "given")
    assert min(meta["pose_scores"]) > 0.7


def test_from_colour_background_tracks_are_triangulated_and_what_is_stored_changes_no_pose():
    scene = room("travelling")
    sample = estimate(scene.rgb, store="tracks", grid_size=8, random_points=0)
    assert_near(sample["cam_to_world"], scene.poses, fit_scale=True)
    assert sample["meta"]["metric_scale"] is False
    scale = np.linalg.norm(scene.poses[-1, :3, 3]) / np.linalg.norm(sample["cam_to_world"][-1, :3, 3])
    xy = sample["tracks"][0]
    truth = lift(xy, scene.depth_m[0][tuple(xy.round().astype(int).T[::-1])], INTRINSICS)
    misses = np.linalg.norm(scale * sample["tracks_3d"][0] - truth, axis=1)
    assert np.isfinite(misses).mean() > 0.5
    assert np.nanmedian(misses) < 0.1
    np.testing.assert_array_equal(estimate(scene.rgb)["cam_to_world"], sample["cam_to_world"])


def test_clips_solved_apart_chain_with_their_scales():
    scene = room("travelling")
    assert_near(chained_poses([estimate(scene.rgb[:7]), estimate(scene.rgb[6:])]), scene.poses, True, degrees=0.6)


@pytest.mark.parametrize("path", ["travelling", "turning"])
def test_a_missing_focal_length_is_found(path):
    sample = estimate(room(path).rgb, intrinsics=None)
    np.testing.assert_allclose(sample["intrinsics"], INTRINSICS, rtol=0.08)
    assert (sample["meta"]["intrinsics_source"], sample["meta"]["focal_guessed"]) == ("estimated", False)


def test_a_still_camera_cannot_tell_its_focal_length_and_says_so():
    assert estimate(room("still").rgb, intrinsics=None)["meta"]["focal_guessed"] is True


@pytest.mark.parametrize("mover", [False, True])
@pytest.mark.parametrize("path", ["still", "turning"])
def test_a_camera_that_stays_in_one_place_gets_no_translation(path, mover):
    scene = room(path, mover)
    sample = estimate(scene.rgb)
    assert sample["meta"]["camera_motion"] == path
    assert not sample["cam_to_world"][:, :3, 3].any()
    np.testing.assert_allclose(sample["cam_to_world"], scene.poses, atol=0 if path == "still" else 0.005)


@pytest.mark.parametrize("with_depth", [False, True])
def test_a_mover_that_fills_half_of_the_picture_does_not_drag_a_travelling_camera(with_depth):
    scene = room("travelling", mover=True)
    sample = estimate(scene.rgb, depth=scene.depth_m if with_depth else None)
    assert_near(sample["cam_to_world"], scene.poses, not with_depth, mm=25, degrees=2)


@pytest.mark.parametrize("black", [0, 5, FRAMES - 1])
def test_a_black_frame_alone_has_no_pose(black):
    scene = room("travelling")
    rgb, others = scene.rgb.copy(), np.arange(FRAMES) != black
    rgb[black] = 0
    sample = estimate(rgb, depth=scene.depth_m)
    assert np.isnan(sample["cam_to_world"][black]).all()
    assert sample["meta"]["pose_failures"] == {str(black): "too few corners could be followed into this frame"}
    assert sample["meta"]["pose_scores"][black] == 0
    assert_near(sample["cam_to_world"][others], scene.poses[others], fit_scale=False)


@pytest.mark.parametrize("path", ["still", "travelling"])
def test_no_pose_reaches_across_a_cut(path):
    rgb = room(path).rgb
    posed = np.isfinite(estimate(np.concatenate([rgb[:3, ::-1], rgb]))["cam_to_world"][:, 0, 0])
    assert posed.tolist() == [False] * 3 + [True] * FRAMES


@pytest.mark.parametrize("shape", [(2, 16, 16, 3), (5, 48, 64, 3)])
@pytest.mark.parametrize("brightest", [1, 256])
def test_blank_frames_and_noise_get_no_poses(shape, brightest):
    rgb = np.random.default_rng(0).integers(brightest, size=shape, dtype=np.uint8)
    sample = estimate(rgb, intrinsics=None, store="tracks", random_points=0)
    assert np.isnan(sample["cam_to_world"]).all()
    assert np.isnan(sample["tracks_3d"]).all()
    assert len(sample["meta"]["pose_failures"]) == len(rgb)


def test_poses_are_not_given_in_another_unit_than_the_depth():
    scene = room("travelling")
    sample = estimate(scene.rgb, depth=np.full_like(scene.depth_m, np.nan))
    assert np.isnan(sample["cam_to_world"]).all()
    assert "depth" in sample["meta"]["pose_failures"]["0"]


@pytest.mark.parametrize("with_depth", [False, True])
def test_refining_removes_jitter_and_keeps_the_world(with_depth):
    scene, rng = room("travelling"), np.random.default_rng(0)
    truth = Similarity(1, pose((1, 2, 0), (100, -50, 3))).poses(scene.poses)
    given = truth @ [pose(rng.normal(0, 0.005, 3), rng.normal(0, 0.01, 3)) for _ in truth]
    given[4] = np.nan
    sample = estimate(scene.rgb, poses="refine", cam_to_world=given, depth=scene.depth_m if with_depth else None)
    ahead = np.array([[0, 0, 0], [0, 0, 2.0]])
    before, after = (
        np.abs(transform(poses, ahead) - transform(truth, ahead)) for poses in (given, sample["cam_to_world"])
    )
    assert after.mean() < 0.6 * np.nanmean(before)
    moved_m = np.linalg.norm(sample["cam_to_world"] - given, axis=1)[:, 3]
    np.testing.assert_allclose(np.array(sample["meta"]["pose_moved_m"], float), moved_m, atol=1e-5)
    assert sample["meta"]["pose_source"] == "refined"


def test_refining_leaves_a_fixed_camera_alone():
    scene = room("still", mover=True)
    sample = estimate(scene.rgb, poses="refine", cam_to_world=scene.poses, depth=scene.depth_m)
    np.testing.assert_array_equal(sample["cam_to_world"], scene.poses)
    assert "pose_source" not in sample["meta"]


def test_a_missing_solver_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "motionshards.models.odometry.estimating", None)
    with pytest.raises(UsageError, match=r"--poses estimate .*motionshards\[poses\]"):
        load_solver(Settings(poses="estimate"))


def test_loading_the_solver_leaves_the_program_its_sigterm_handler():
    program = (
        "import signal, sys; from motionshards.labels.poses import load_solver; "
        "signal.signal(signal.SIGTERM, lambda *_: sys.exit(7)); load_solver(None); signal.raise_signal(signal.SIGTERM)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 7


def test_a_real_walk_from_colour_alone(shared):
    shared("data/walks")
    real = walk("hololens")
    sample = estimate(real.rgb[56:76], intrinsics=real.intrinsics)
    assert_near(sample["cam_to_world"], real.cam_to_world[56:76], fit_scale=True, mm=30, degrees=1.5)
