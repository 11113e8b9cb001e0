import dataclasses

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks import scene_flow_accuracy, stereo_scenes
from motionshards.clip import Clip, EpisodeTag, LabelPlan
from motionshards.geometry.camera import pixel_grid, rigid
from motionshards.labels.scene_flow import add_scene_flow
from motionshards.models.interfaces import Flow
from motionshards.rendering.scene import Card, View
from motionshards.settings import Settings

SIZE = (160, 120)
INTRINSICS = np.array([[150.0, 0, 81], [0, 140, 57], [0, 0, 1]])
ONLY_TRACKS = LabelPlan(("scene_flow",), frozenset({"tracks_3d"}), {}, {})
TOLERANCE_M = 2e-4
"""OpenCV 4 reads between pixels in steps of 1/32, which is worth this much on these slopes."""


def random_pose(rng, centre_m, reach_m, turn):
    rotation = Rotation.from_rotvec(rng.uniform(-turn, turn, 3)).as_matrix()
    return rigid(rotation, np.add(centre_m, rng.uniform(-reach_m, reach_m, 3)))


def random_view(seed, card_moves, pace=1.0):
    """A slanted wall and a nearer card, placed anywhere in the world, and a camera that jumps about."""
    rng = np.random.default_rng(seed)
    world, texture = random_pose(rng, (0, 0, 0), 100, 2), np.zeros((8, 8, 3), np.uint8)
    wall, card = world @ random_pose(rng, (0, 0, 2), 0.2, 0.4), world @ random_pose(rng, (0, 0, 1), 0.1, 0.4)
    cards = [card @ random_pose(rng, (0, 0, 0), 0.03 * card_moves, 0.05 * card_moves) for _ in range(3)]
    cameras = [world @ random_pose(rng, (0, 0, 0), 0.06 * pace, 0.05 * pace) for _ in range(3)]
    scene = Card(texture, (90, 90), lambda t: wall), Card(texture, (0.4, 0.3), cards.__getitem__)
    return View(scene, cameras.__getitem__, INTRINSICS, SIZE)


def exact_clip(view, size=SIZE):
    """Three frames with true depth, flow and poses."""
    flow = Flow(*(np.stack([view.flow(t + a, t + b)[0] for t in (0, 1)]) for a, b in ((0, 1), (1, 0))))
    rgb, label_rgb = (np.zeros((3, height, width, 3), np.uint8) for width, height in (size, view.size))
    fields = {"cam_to_world": np.stack([view.cam_to_world(t) for t in range(3)])}
    depth_m = np.stack([view.depth_m(t) for t in range(3)])
    return Clip(EpisodeTag("e"), "k", "c", {}, fields, rgb, label_rgb, view.intrinsics, depth_m=depth_m, flow=flow)


def scene_flow(clip, **changes):
    return add_scene_flow(dataclasses.replace(clip, **changes), Settings()).fields["scene_flow"]


@pytest.mark.parametrize("seed", range(12))
def test_a_still_scene_reads_zero_under_any_camera_motion(seed):
    found = scene_flow(exact_clip(random_view(seed, card_moves=False, pace=(0.05, 1, 2)[seed % 3])))
    assert found.dtype == np.float32
    assert np.isfinite(found).mean() > 0.55
    assert np.nanmax(np.abs(found)) < TOLERANCE_M


@pytest.mark.parametrize("size", [SIZE, (67, 45)])
@pytest.mark.parametrize("seed", range(8))
def test_a_moving_card_reads_its_true_motion_and_what_it_hides_is_unknown(seed, size):
    view = random_view(seed, card_moves=(1, 0.1)[seed % 2], pace=(1, 0.1)[seed % 2])
    found, stored = scene_flow(exact_clip(view, size)), view.resized(size)
    for t in 0, 1:
        assert np.nanmax(np.abs(found[t] - stored.scene_flow(t, t + 1))) < TOLERANCE_M
        visible, on_card = stored.flow(t, t + 1)[1], stored.hit(t, pixel_grid(size))[0] == 1
        assert np.isnan(found[t][~visible]).all()
        assert np.isfinite(found[t][visible & on_card]).mean() > 0.8


def test_without_poses_the_cameras_own_motion_stays():
    view = dataclasses.replace(
        random_view(0, card_moves=False),
        cam_to_world=lambda t: random_view(0, False).cam_to_world(0) @ rigid(np.eye(3), np.array([0.01 * t, 0, 0])),
    )
    assert np.nanmax(np.abs(scene_flow(exact_clip(view), fields={}) - (-0.01, 0, 0))) < TOLERANCE_M


def test_inconsistent_flow_holes_and_unknown_poses_give_nan():
    clip = exact_clip(random_view(0, card_moves=False, pace=0))
    clip.flow.forward[0, :20, :20] += 3
    clip.depth_m[1, 100:, :20] = np.nan
    clip.fields["cam_to_world"][2] = np.nan
    found = scene_flow(clip)
    assert np.isnan(found[0, :20, :20]).all()
    assert np.isnan(found[0, 100:, :20]).all()
    assert np.isfinite(found[0, 25:95, 2:20]).all()
    assert np.isnan(found[1]).all()


@pytest.mark.parametrize("size", [SIZE, (67, 45)])
def test_tracks_are_lifted_into_the_world(size):
    view = random_view(1, card_moves=True)
    queries = np.random.default_rng(0).uniform(0, (1, *size), (300, 3)) * (0, 0.98, 0.98)
    world, xy, visible = view.resized(size).tracks(queries, np.arange(3))
    clip = exact_clip(view, size).with_fields(tracks=xy.astype(np.float32), tracks_visible=visible)
    labelled = add_scene_flow(dataclasses.replace(clip, flow=None, plan=ONLY_TRACKS), Settings()).fields
    found = labelled["tracks_3d"]
    assert "scene_flow" not in labelled
    assert found.dtype == np.float32
    assert np.isnan(found[~visible]).all()
    assert np.isfinite(found[visible]).mean() > 0.9
    assert np.nanmax(np.abs(found - world)) < TOLERANCE_M


def test_a_track_that_crosses_a_hole_in_the_depth_is_unknown_only_there():
    depth_m = np.full((3, SIZE[1], SIZE[0]), 2, np.float32)
    depth_m[:, :, 50:60] = np.nan
    tracks = np.float32([[[48.5, 57], [49, 57]], [[55, 57], [49.3, 57]], [[60.5, 57], [59.7, 57]]])
    fields = {"tracks": tracks, "tracks_visible": np.ones((3, 2), bool)}
    clip = dataclasses.replace(exact_clip(random_view(0, False)), depth_m=depth_m, fields=fields)
    found = add_scene_flow(clip, Settings(store=("tracks",))).fields["tracks_3d"]
    np.testing.assert_allclose(found[..., 2], [[2, 2], [np.nan, np.nan], [2, np.nan]])
    np.testing.assert_allclose(found[0, 0], [(48.5 - 81) / 75, 0, 2], atol=1e-6)


def test_a_sources_own_scene_flow_is_only_limited_to_the_depth_range():
    clip = exact_clip(random_view(0, False)).with_fields(scene_flow=np.ones((2, 120, 160, 3), np.float32))
    clip.depth_m[0, :10] = np.nan
    found = add_scene_flow(dataclasses.replace(clip, flow=None), Settings(max_depth=5)).fields["scene_flow"]
    np.testing.assert_array_equal(found[..., 0], np.where(np.isnan(clip.depth_m[:2]), np.nan, 1))


def test_a_clip_without_depth_or_intrinsics_is_untouched():
    for missing in "depth_m", "label_intrinsics":
        clip = dataclasses.replace(exact_clip(random_view(0, False)), **{missing: None})
        assert add_scene_flow(clip, Settings()) is clip


@pytest.fixture(scope="module")
def wrist(shared):
    shared("data/middlebury_stereo")
    return stereo_scenes.record("wrist", 3)


@pytest.mark.parametrize("quality", ["fast", "best"])
def test_compressed_wrist_video_is_labelled_to_a_millimetre(wrist, quality):
    clip = scene_flow_accuracy.label(wrist.clip(), quality)
    still_mm, sliding_mm, creeping_mm, given = scene_flow_accuracy.tabletop_errors(wrist, clip.fields["scene_flow"])
    assert clip.meta["scene_flow_method"] == "stereo"
    assert still_mm <= 1
    assert sliding_mm <= 1.5
    assert creeping_mm <= 1, "a motion of 2 mm along the line of sight was smoothed away"
    assert given >= 0.8


def test_a_wrong_baseline_or_wrong_poses_show_as_motion(wrist):
    def median_mm(**changes):
        clip = scene_flow_accuracy.label(dataclasses.replace(wrist.clip(), **changes), "fast")
        return 1000 * np.nanmedian(np.linalg.norm(clip.fields["scene_flow"], axis=-1))

    assert median_mm(baseline_m=0.12) > 3
    assert median_mm(fields={"cam_to_world": np.tile(np.eye(4), (3, 1, 1))}) > 3


def test_the_real_still_room_reads_under_a_centimetre(shared):
    shared("data/rgbd")
    room = stereo_scenes.room()
    first = {name: getattr(room, name)[:4] for name in ("rgb", "label_rgb", "depth_m")}
    clip = dataclasses.replace(room, **first, fields={"cam_to_world": room.fields["cam_to_world"][:4]})
    length_m = np.linalg.norm(scene_flow_accuracy.label(clip, "fast").fields["scene_flow"], axis=-1)
    assert np.nanmedian(length_m) < 0.01
    assert np.isfinite(length_m).mean() > 0.65
