"""Holds the geometry against nuscenes-devkit, on a release made from one real keyframe."""

import importlib.util
import json
import os

import numpy as np
import pytest
from scipy.spatial import KDTree

from motionshards.sources.nuscenes.splits import official_split
from tests.nuscenes_release import real_release
from tests.source_reading import decode

KEYFRAME = "data/nuscenes/scene-0061-keyframe0"


@pytest.fixture(scope="module")
def _installed():
    if not importlib.util.find_spec("nuscenes"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs nuscenes-devkit, which make test installs")


@pytest.fixture(scope="module")
def root(shared, tmp_path_factory):
    return real_release(tmp_path_factory.mktemp("real") / "nuscenes", shared(KEYFRAME))


@pytest.fixture(scope="module")
def devkit(_installed, root):
    return importlib.import_module("nuscenes").NuScenes("v1.0-mini", str(root), verbose=False)


@pytest.fixture(scope="module")
def clips(root):
    return decode("nuscenes", root, size="native")


def returns(devkit, clip):
    """The first frame's labelled pixels, and the devkit's (3,N) return in camera axes for each."""
    sweep = devkit.get("sample", clip.meta["sample_token"][0])["data"]["LIDAR_TOP"]
    pixels, depth_m, _ = devkit.explorer.map_pointcloud_to_image(sweep, clip.meta["sample_data_token"][0])
    # The devkit leaves out a border of one pixel.
    y, x = np.add(np.nonzero(np.isfinite(clip.depth_m[0, 2:-2, 2:-2])), 2)
    apart, nearest = KDTree(np.column_stack([pixels[:2].T, 100 * depth_m])).query(
        np.column_stack([x, y, 100 * clip.depth_m[0, y, x]]), p=np.inf
    )
    assert apart.max() < 0.55
    assert len(x) > 0.85 * len(depth_m)
    return (y, x), np.linalg.inv(clip.fields["intrinsics"]) @ pixels[:, nearest] * depth_m[nearest]


def test_depth(devkit, clips):
    assert len(clips) == 6
    for clip in clips:
        pixels, points = returns(devkit, clip)
        np.testing.assert_allclose(clip.depth_m[0][pixels], points[2], rtol=0, atol=1e-4)


def test_scene_flow(devkit, clips):
    from nuscenes.utils.geometry_utils import points_in_box

    moving = 0
    for clip in clips:
        pixels, points = returns(devkit, clip)
        image, scene_flow = clip.meta["sample_data_token"][0], clip.fields["scene_flow"][0][pixels]
        now = devkit.get_sample_data(image, box_vis_level=2)[1]
        following = [devkit.get("sample_annotation", box.token)["next"] for box in now]
        then = devkit.get_sample_data(image, box_vis_level=2, selected_anntokens=following)[1]
        within, near = (np.array([points_in_box(box, points, scale) for box in now]) for scale in (1, 2))
        assert not scene_flow[~near.any(axis=0)].any()
        known = np.isfinite(scene_flow[:, 0])
        assert known.mean() > 0.97
        for box, later, own in zip(now, then, within & (within.sum(axis=0) == 1) & known, strict=True):
            local = (points.T[own] - box.center) @ box.rotation_matrix
            expected = local @ later.rotation_matrix.T + later.center - points.T[own]
            np.testing.assert_allclose(scene_flow[own], expected, atol=1e-5)
            moving += own.sum()
    assert moving > 500


def test_boxes(devkit, root):
    from nuscenes.scripts.export_2d_annotations_as_json import post_process_coords
    from nuscenes.utils.geometry_utils import view_points

    for clip in decode("nuscenes", root, nuscenes_sweeps=True, depth="none"):
        for t, image in enumerate(clip.meta["sample_data_token"]):
            ours = {box["instance_token"]: box for box in clip.meta["boxes"][t]}
            _, seen, intrinsics = devkit.get_sample_data(image, box_vis_level=2)
            for box, in_camera in zip(devkit.get_boxes(image), seen, strict=True):
                mine = ours.get(devkit.get("sample_annotation", box.token)["instance_token"])
                corners = in_camera.corners()
                if clip.meta["is_key_frame"][t] and (corners[2] > 0).all():
                    # It clips to 0..size, where whole numbers are pixel centres and we clip to the edges.
                    bounds = post_process_coords((view_points(corners, intrinsics, True)[:2].T + 0.5).tolist())
                    assert (mine is None) == (bounds is None)
                    if mine:
                        np.testing.assert_allclose(np.add(mine["xyxy_source_px"], 0.5), bounds, atol=0.01)
                if mine:
                    # Between keyframes it interpolates on the lidar's clock, up to 50 ms from a camera's.
                    lag_s = 0 if clip.meta["is_key_frame"][t] else 0.05
                    reach_m = 1e-4 + lag_s * np.linalg.norm(devkit.box_velocity(box.token))
                    np.testing.assert_allclose(mine["center_world_m"], box.center, rtol=0, atol=reach_m)
                    assert abs(box.orientation.elements @ mine["rotation_world_wxyz"]) > 1 - 1e-5
                    assert (mine["size_lwh_m"], mine["category"]) == (box.wlh[[1, 0, 2]].tolist(), box.name)


def test_poses_match_the_published_record(shared, clips):
    (frame,) = json.loads(next(shared(KEYFRAME).glob("*.json")).read_text())["data_list"]
    lidar_to_world = np.array(frame["ego2global"]) @ frame["lidar_points"]["lidar2ego"]
    for clip in clips:
        lidar_to_cam = np.linalg.inv(clip.fields["cam_to_world"][0]) @ lidar_to_world
        np.testing.assert_allclose(lidar_to_cam, frame["images"][clip.camera]["lidar2cam"], atol=1e-5)


@pytest.mark.usefixtures("_installed")
def test_splits():
    from nuscenes.utils.splits import create_splits_scenes

    versions = {"train": "trainval", "val": "trainval", "test": "test", "mini_train": "mini", "mini_val": "mini"}
    for split, version in versions.items():
        ours = {official_split(name, f"v1.0-{version}") for name in create_splits_scenes()[split]}
        assert ours == {split.removeprefix("mini_")}
