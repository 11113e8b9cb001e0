"""Labels are checked against each other by reprojection, and against the picture, whose colours give positions."""

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from motionshards.errors import UsageError
from motionshards.geometry.camera import inside, is_rigid, lift, pixel_grid, project, rigid, transform
from motionshards.loaders import Augment, EvalStream, TrainStream, Window
from tests.made_datasets import clips, write_dataset

SIZE, FRAMES = (96, 64), 4
STEP_M = np.array([0.03, -0.02, 0.01])
COLOUR_A_METRE = 40
AUGMENTS = [
    Augment(48),
    Augment((150, 70), keep_aspect=False),
    Augment(crop=(0.3, 0.6)),
    Augment(flip=1),
    Augment((41, 57), crop=(0.4, 1), flip=1),
]


@pytest.fixture(scope="module")
def scene():
    """A turning camera sees a sliding wall. Red and green give a point's place on it, and one half is object 1."""
    intrinsics, t = np.array([[80, 0.5, 44.0], [0, 75, 35], [0, 0, 1]]), np.arange(FRAMES)
    poses = rigid(Rotation.from_rotvec(np.outer(t + 1, [0.02, -0.03, 0.04])).as_matrix(), np.outer(t, [0.05, 0.02, 0]))
    to_camera, moved = np.linalg.inv(poses), np.outer(t, STEP_M)
    rays = lift(pixel_grid(SIZE), np.ones(SIZE[::-1]), intrinsics) @ poses[:, None, :3, :3].swapaxes(-1, -2)
    depth = (2 + moved[:, 2] - poses[:, 2, 3])[:, None, None] / rays[..., 2]
    world = poses[:, None, None, :3, 3] + rays * depth[..., None]
    on_wall = world - moved[:, None, None]
    flow = project(transform(to_camera[1:, None], world[:-1] + STEP_M), intrinsics) - pixel_grid(SIZE)
    points = np.random.default_rng(0).uniform([-1.3, -0.9, 2], [1.3, 0.9, 2], (60, 3)) + moved[:, None]
    tracks = project(transform(to_camera, points), intrinsics).astype(np.float32)
    visible, first = inside(tracks, SIZE), inside(tracks, SIZE).argmax(axis=0)
    joints = rigid(Rotation.random(FRAMES * 9, 0).as_matrix().reshape(FRAMES, 9, 3, 3), points[:, :9])
    return {
        "meta": {"episode": "e", "camera": "c", "frame_stride": 1, "quality": {}, "size": SIZE},
        "frame_index": t,
        "time": t / 10,
        "rgb": np.rint(128 + on_wall * COLOUR_A_METRE).astype(np.uint8),
        "masks": (on_wall[..., 0] > 0).astype(np.uint8),
        "intrinsics": intrinsics,
        "cam_to_world": poses,
        "depth": depth.astype(np.float32),
        "flow": flow.astype(np.float32),
        "flow_valid": inside(pixel_grid(SIZE) + flow, SIZE),
        "scene_flow": np.broadcast_to((STEP_M @ poses[:-1, :3, :3])[:, None, None], world[1:].shape).astype("f4"),
        "queries": np.column_stack([first, tracks[first, range(60)]]).astype(np.float32),
        "tracks": tracks,
        "tracks_visible": visible,
        "tracks_3d": np.where(visible[..., None], points, np.nan).astype(np.float32),
        "tracks_object": (points[0, :, 0] > 0).astype(np.uint8),
        "keypoints": np.where(np.arange(9)[:, None] > 0, tracks[:, :9], 0),
        "keypoints_visible": visible[:, :9] & (np.arange(9) > 0),
        "keypoint_poses": joints.astype(np.float32),
    }


@pytest.fixture(params=[(augment, seed) for augment in AUGMENTS for seed in range(2)])
def view(request, scene):
    augment, seed = request.param
    return augment.apply(scene, seed)


def size_of(view):
    return tuple(view["meta"]["size"])


def at(images, xy):
    """Each frame of `images` at that frame's points (T,N,2)."""
    maps = zip(images.astype(np.float32), xy[:, None].astype(np.float32), strict=True)
    return np.stack([cv2.remap(a, b, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0] for a, b in maps])


def test_3d_points_project_onto_their_tracks_and_joints(view):
    to_camera = np.linalg.inv(view["cam_to_world"])
    assert is_rigid(view["cam_to_world"]).all()
    assert is_rigid(view["keypoint_poses"]).all()
    assert (view["intrinsics"].diagonal() > 0).all()
    for name, points in (("tracks", view["tracks_3d"]), ("keypoints", view["keypoint_poses"][..., :3, 3])):
        seen, projected = view[f"{name}_visible"], project(transform(to_camera, points), view["intrinsics"])
        np.testing.assert_allclose(projected[seen], view[name][seen], atol=1e-3)
        assert inside(view[name][seen], size_of(view)).all()
    assert not view["keypoints"][:, 0].any()


def test_tracks_lie_on_the_same_colour_depth_and_object_as_before(scene, view):
    seen = view["tracks_visible"]
    assert seen.sum() > 20
    assert np.array_equal(seen, scene["tracks_visible"] & inside(view["tracks"], size_of(view)))
    assert np.array_equal(seen, np.isfinite(view["tracks_3d"][..., 0]))
    colour_error = (at(view["rgb"], view["tracks"]) - at(scene["rgb"], scene["tracks"]))[seen]
    assert np.abs(colour_error.mean(axis=0)).max() < 0.25  # A slip of half a pixel would give 0.5.
    assert np.abs(colour_error).max() < 1.5
    z = transform(np.linalg.inv(view["cam_to_world"]), view["tracks_3d"])[..., 2]
    np.testing.assert_allclose(at(view["depth"], view["tracks"])[seen], z[seen], rtol=0.005)
    clear = seen & (np.abs(scene["tracks_3d"][..., 0]) > 0.15)
    assert (at(view["masks"], view["tracks"]) == view["tracks_object"])[clear].all()
    t, each = view["queries"][:, 0].astype(int), np.arange(60)
    assert np.array_equal(view["queries"][:, 1:], view["tracks"][t, each])
    assert np.array_equal(seen[t, each], seen.any(axis=0))


def test_depth_moved_by_scene_flow_projects_to_where_the_flow_points(view):
    grid, poses = pixel_grid(size_of(view)), view["cam_to_world"]
    moved = lift(grid, view["depth"][:-1], view["intrinsics"]) + view["scene_flow"]
    ends = project(transform((np.linalg.inv(poses[1:]) @ poses[:-1])[:, None], moved), view["intrinsics"])
    np.testing.assert_allclose(grid + view["flow"], ends, atol=0.08)
    assert inside(grid + view["flow"], size_of(view))[view["flow_valid"]].all()
    assert 0.6 < view["flow_valid"].mean() < 1


def test_types_are_kept_and_the_input_is_untouched(scene):
    before = {name: np.copy(value) for name, value in scene.items() if name != "meta"}
    view = AUGMENTS[-1].apply(scene, 0)
    assert view["rgb"].shape == (FRAMES, 57, 41, 3)
    for name, value in before.items():
        np.testing.assert_array_equal(scene[name], value)
        assert view[name].dtype == value.dtype


def test_crops_follow_the_position_and_views_share_their_flip(scene, tmp_path):
    write_dataset(tmp_path, [scene, scene | {"meta": scene["meta"] | {"camera": "d"}}])
    options = {"augment": Augment(32, crop=(0.3, 1), flip=0.5), "fields": ["flow_valid", "keypoints", "queries"]}

    def drawn(stream):
        return [[(*view["meta"]["crop"], view["meta"]["flipped"]) for view in each["views"]] for each in stream]

    options["window"] = Window(2)
    whole = drawn(TrainStream(tmp_path, epoch_samples=12, **options))
    assert drawn(TrainStream(tmp_path, epoch_samples=6, start=4, rank=1, world_size=2, **options)) == whole[5::2]
    assert len({crop for views in whole for crop in views}) == 24
    assert {(first[4], second[4]) for first, second in whole} == {(True, True), (False, False)}
    assert drawn(EvalStream(tmp_path, **options)) == [[(16, 0, 64, 64, False)] * 2] * 3
    assert set(next(iter(EvalStream(tmp_path, **options)))["views"][0]) == {"meta", *options["fields"]}


def test_actions_are_never_flipped(tmp_path):
    write_dataset(tmp_path, [each | {"action": {"x": each["time"]}} for each in clips("e", 3)])
    with pytest.raises(UsageError, match="cannot mirror action"):
        TrainStream(tmp_path, epoch_samples=1, augment=Augment(flip=0.5))
    (sample,) = TrainStream(tmp_path, epoch_samples=1, augment=Augment(flip=1), fields=["tracks"])
    assert sample["tracks"][:, 0, 0].tolist() == [15, 14, 13]


@pytest.mark.parametrize("options", [{"size": 0}, {"size": (1, 2, 3)}, {"size": "64"}, {"crop": (1, 0.5)}, {"flip": 2}])
def test_a_wrong_augment_is_refused(options):
    with pytest.raises(UsageError, match=next(iter(options))):
        Augment(**options)
