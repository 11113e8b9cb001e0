import io
import json
import tarfile

import cv2
import numpy as np
import pytest

from motionshards import open_dataset
from motionshards.exports.foreground import from_tracks
from motionshards.geometry.camera import pixel_grid, project, transform
from motionshards.sources.egodex import HAND_JOINTS
from tests.labelled_clips import robot_clips
from tests.made_datasets import write_dataset
from tests.recordings import egodex_episode
from tests.support import build


def read_windows(folder):
    windows = {}
    for path in sorted(folder.glob("data/*/*/shard-*.tar")):
        with tarfile.open(path) as tar:
            for member in tar:
                key, name = member.name.split(".", 1)
                data = tar.extractfile(member).read()
                if name.endswith(".npy"):
                    value = np.load(io.BytesIO(data), allow_pickle=False)
                elif name.endswith(".png"):
                    value = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
                else:
                    value = json.loads(data)
                windows.setdefault(key, {})[name] = value
    return windows


@pytest.fixture(scope="module")
def exported(rig, export, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pointzero")
    assert export(rig, "pointzero", folder) == 0
    return folder


def test_windows_share_their_boundary_and_are_counted(exported):
    windows = read_windows(exported)
    found = [(each["json"]["camera"], each["json"]["timestep_names"]) for each in windows.values()]
    assert sorted(found) == [
        (camera, [f"{t:06d}" for t in range(start, start + 10)]) for camera in ("left", "wrist") for start in (0, 9)
    ]
    assert all(key == each["json"]["key"] for key, each in windows.items())
    manifest = json.loads((exported / "manifests/shards/frames/train/shard-000000.json").read_text())
    assert manifest["trajectories"] == 4


def test_points_follow_the_true_surfaces_in_the_world(exported, views):
    for window in read_windows(exported).values():
        points, about = window["points.npy"], window["json"]
        view, frames = views[about["camera"]], np.array(about["timestep_names"], int)
        assert (points.dtype, points.shape[::2]) == (np.float32, (10, 3))
        assert points.shape[1] > 100
        xy = project(transform(np.linalg.inv(about["cam_to_world"]), points[0]), np.array(about["intrinsics"]))
        truth = view.tracks(np.column_stack([np.zeros(len(xy)), xy]), frames)[0]
        assert np.median(np.linalg.norm(points - truth, axis=-1)) < 0.002
        assert "graspers.npy" not in window


def test_the_image_and_its_foreground_are_of_the_first_step(exported, rig):
    clips = {clip["meta"]["camera"]: clip for clip in open_dataset(rig) if clip["frame_index"][0] == 0}
    for window in read_windows(exported).values():
        camera, frame = window["json"]["camera"], int(window["json"]["timestep_names"][0])
        np.testing.assert_array_equal(window["rgb_000.png"][..., ::-1], clips[camera]["rgb"][frame])
        np.testing.assert_array_equal(window["segmentation_000.png"], clips[camera]["masks"][frame])


def test_without_masks_the_foreground_is_outlined_from_the_tracks():
    """The object has a track at every third pixel of a square, and the background has only four, far away."""
    square = pixel_grid((10, 10)).reshape(-1, 2) * 3 + 40
    xy = np.vstack([square, [[5, 5], [5, 115], [115, 5], [115, 115]]])
    clip = {"meta": {"size": (120, 120)}, "tracks": xy[None], "tracks_visible": np.ones((1, 104), bool)}
    found = from_tracks(clip | {"tracks_role": np.repeat([2, 0], [100, 4])}, 0) > 0
    assert found[40:68, 40:68].all()
    assert found.sum() == found[37:71, 37:71].sum()


def test_still_random_tracks_can_be_dropped(exported, rig, export, tmp_path):
    assert export(rig, "pointzero", tmp_path, "--min-track-variance", 5) == 0
    every, moving = (
        [each["points.npy"].shape[1] for each in read_windows(folder).values() if each["json"]["camera"] == "left"]
        for folder in (exported, tmp_path)
    )
    assert min(every) > 200
    assert 20 < max(moving) < 40


def test_droids_flange_and_fingertips_are_the_graspers(droid, export, tmp_path):
    dataset = droid[0]
    assert export(dataset, "pointzero", tmp_path) == 0
    windows = read_windows(tmp_path)
    flange = open_dataset(dataset, fields=["state"])[0]["state"]["cartesian_position"][:, :3]
    assert len(windows) == 4
    for window in windows.values():
        assert window["json"]["grasper_names"] == ["flange", "left_fingertip", "right_fingertip"]
        np.testing.assert_allclose(window["graspers.npy"][:, 0], flange, atol=1e-6)
        between_tips = window["graspers.npy"][:, 1:].mean(axis=1)
        np.testing.assert_allclose(np.linalg.norm(between_tips - flange, axis=-1), 0.15, atol=0.02)


@pytest.mark.parametrize("without", ["scene_flow", "depth"])
def test_stored_masks_are_the_segmentation(export, tmp_path, without):
    (clip,) = robot_clips("e", 19, clip_frames=19)
    clip["masks"][9, 2:4, 5:9], clip["meta"]["object_names"] = 2, ["cup", "lid"]
    del clip[without]
    assert export(write_dataset(tmp_path / "in", [clip]), "pointzero", tmp_path / "out") == 0
    _, second = read_windows(tmp_path / "out").values()
    np.testing.assert_array_equal(second["segmentation_000.png"], clip["masks"][9])
    assert (second["json"]["segmentation"], second["json"]["object_names"]) == ("masks", ["cup", "lid"])


def test_the_known_hand_joints_are_the_graspers(export, tmp_path, monkeypatch):
    (tmp_path / "wall_depth.py").write_text(
        "import numpy as np\n"
        "class Wall:\n"
        "    def __init__(self, settings): pass\n"
        "    def depth(self, views): return np.ones(views.rgb.shape[:3], np.float32)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wave").mkdir()
    egodex_episode(tmp_path / "wave/0", changes={"transforms/leftHand": None})
    assert build("wave", "--output", "in", "--depth", "wall_depth:Wall") == 0
    assert export("in", "pointzero", "out") == 0
    (window,) = read_windows(tmp_path / "out").values()
    assert window["json"]["grasper_names"] == [name for name in HAND_JOINTS if name != "leftHand"]
    np.testing.assert_array_equal(window["graspers.npy"], np.broadcast_to([0, 0, 0.5], (10, 13, 3)))
