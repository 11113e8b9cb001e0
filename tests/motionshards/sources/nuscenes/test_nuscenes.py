import json
import shutil

import cv2
import numpy as np
import pytest

import motionshards
from motionshards.errors import UsageError
from motionshards.geometry.camera import lift, transform
from motionshards.geometry.depth import resize_depth
from motionshards.labels.scene_flow import add_scene_flow
from motionshards.settings import Settings
from motionshards.sources.nuscenes import lidar
from tests.nuscenes_release import EGO, HEADINGS, START_US, THINGS, cam_to_ego, cast, synthetic_release
from tests.source_reading import decode, find, reason
from tests.support import build

FRONT = ("CAM_FRONT",)


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    return synthetic_release(tmp_path_factory.mktemp("street") / "nuscenes")


@pytest.fixture(scope="module")
def with_sweeps(tmp_path_factory):
    root, cameras = tmp_path_factory.mktemp("sweeps") / "nuscenes", ("CAM_FRONT", "CAM_BACK_LEFT")
    return synthetic_release(root, keyframes=2, sweeps=True, cameras=cameras, dropped=[("CAM_BACK_LEFT", 4)])


@pytest.fixture
def root(street, tmp_path):
    return shutil.copytree(street, tmp_path / "nuscenes")


def edit(root, table, change):
    path = root / f"v1.0-mini/{table}.json"
    records = json.loads(path.read_text())
    change(records)
    path.write_text(json.dumps(records))


def times_s(clip):
    return (np.array(clip.meta["timestamp_us"]) - START_US) / 1e6


def against_truth(clip):
    """For every labelled pixel: relative depth error, scene flow, true scene flow, and whether it is the car."""
    time_s, rows = times_s(clip), []
    for t, scene_flow in enumerate(clip.fields["scene_flow"]):
        y, x = np.nonzero(np.isfinite(clip.depth_m[t]))
        cam_to_world = EGO.pose(time_s[t]) @ cam_to_ego(clip.camera)
        rotation, origin = cam_to_world[:3, :3], cam_to_world[:3, 3]
        rays = lift(np.column_stack([x, y]), np.ones(1), clip.fields["intrinsics"]) @ rotation.T
        depth_m, hit = cast(origin, rays, time_s[t])
        points = origin + rays * depth_m[:, None].clip(max=1000)
        motion = THINGS[0].pose(time_s[t + 1]) @ np.linalg.inv(THINGS[0].pose(time_s[t]))
        truth = (transform(motion, points) - points) @ rotation * (hit == 0)[:, None]
        rows.append((np.abs(clip.depth_m[t, y, x] / depth_m - 1), scene_flow[y, x], truth, hit == 0))
    return map(np.concatenate, zip(*rows, strict=True))


def check_labels(clip, sees_the_car):
    depth_error, scene_flow, truth, car = against_truth(clip)
    error_m = np.linalg.norm(scene_flow - truth, axis=1)
    assert len(depth_error) > 3000 * (len(clip.rgb) - 1)
    assert np.median(depth_error) < 0.002
    assert np.mean(depth_error > 0.05) < 0.002
    assert np.mean(error_m < 0.002) > 0.98
    assert np.mean(error_m > 0.002) < 0.002
    if sees_the_car:
        assert np.mean(error_m[car] < 0.002) > 0.85


def test_each_camera_has_its_own_times_poses_depth_and_scene_flow(street):
    clips = decode("nuscenes", street, size="1280x720")
    assert sorted(clip.camera for clip in clips) == sorted(HEADINGS)
    start_s = min(times_s(clip)[0] for clip in clips)
    for clip in clips:
        ego_to_world = np.array([EGO.pose(time_s) for time_s in times_s(clip)])
        np.testing.assert_allclose(clip.fields["time"], times_s(clip) - start_s, atol=1e-9)
        np.testing.assert_allclose(clip.meta["ego_to_world"], ego_to_world, atol=1e-9)
        np.testing.assert_allclose(clip.meta["cam_to_ego"], cam_to_ego(clip.camera), atol=1e-9)
        np.testing.assert_allclose(clip.fields["cam_to_world"], ego_to_world @ cam_to_ego(clip.camera), atol=1e-9)
        np.testing.assert_allclose(clip.meta["speed_m_s"], 5)
        check_labels(clip, sees_the_car=clip.camera == "CAM_FRONT")


def test_the_street_has_returns_that_the_camera_cannot_see(street, monkeypatch):
    monkeypatch.setattr(lidar, "HIDDEN_RATIO", np.inf)
    depth_error, *_ = against_truth(*decode("nuscenes", street, size="1280x720", cameras=FRONT))
    assert np.mean(depth_error > 0.05) > 0.01


def test_returns_from_the_car_itself_are_dropped(street):
    (clip,) = decode("nuscenes", street, cameras=FRONT)
    assert np.nanmin(clip.depth_m) > 3


@pytest.mark.parametrize("stride", [1, 2])
def test_sweeps_move_by_the_time_between_the_frames_kept(with_sweeps, stride):
    (clip,) = decode("nuscenes", with_sweeps, size="1280x720", cameras=FRONT, nuscenes_sweeps=True, frame_stride=stride)
    np.testing.assert_allclose(clip.fields["time"], [0, 0.1, 0.2, 0.25, 0.35, 0.45, 0.5][::stride], atol=1e-9)
    check_labels(clip, sees_the_car=True)


def test_a_dropped_image_does_not_put_cameras_out_of_step(with_sweeps):
    front, back = decode("nuscenes", with_sweeps, nuscenes_sweeps=True)
    assert (front.meta["unmatched_images"], back.meta["unmatched_images"]) == (1, 0)
    np.testing.assert_allclose(back.fields["time"] - front.fields["time"], [0.0347] * 6, atol=1e-4)
    assert [clip.meta["is_key_frame"] for clip in decode("nuscenes", with_sweeps)] == [[True, True]] * 2


def test_a_sweep_missing_from_the_table_fails_the_scene(with_sweeps, tmp_path):
    root = shutil.copytree(with_sweeps, tmp_path / "nuscenes")
    edit(root, "sample_data", lambda records: records.pop(3))
    assert "sample_data.json lacks the LIDAR_TOP capture after" in reason(
        decode("nuscenes", root, nuscenes_sweeps=True)
    )


def test_a_larger_label_size_loses_no_returns(street):
    (plain,), (larger,) = (
        decode("nuscenes", street, cameras=FRONT, size="32", label_size=each) for each in (None, "75")
    )
    np.testing.assert_allclose(resize_depth(larger.depth_m, larger.size), plain.depth_m, rtol=0.01)


def test_clips_agree_with_the_whole_scene(street):
    (whole,), parts = (decode("nuscenes", street, cameras=FRONT, clip_frames=each) for each in (3, 2))
    np.testing.assert_array_equal(
        np.concatenate([part.fields["scene_flow"] for part in parts]), whole.fields["scene_flow"]
    )


def test_a_release_without_annotations_calls_nothing_still(root):
    edit(root, "sample_annotation", list.clear)
    (clip,) = decode("nuscenes", root, cameras=FRONT)
    assert "scene_flow" not in add_scene_flow(clip, Settings()).fields
    assert np.isfinite(clip.depth_m).any()
    assert "no boxes" in clip.absent["scene_flow"]
    assert "boxes" not in clip.meta


def test_a_plug_ins_depth_needs_no_boxes_for_scene_flow(root):
    edit(root, "sample_annotation", list.clear)
    (clip,) = decode("nuscenes", root, cameras=FRONT, depth="mine:Depth")
    assert clip.absent == {}


def test_stereo_depth_is_refused(street, tmp_path):
    assert build(street, "--output", tmp_path, "--min-frames", 2, "--depth", "stereo") == 2


def test_a_sweep_with_nothing_in_view_gives_no_labels(root):
    np.zeros((4, 5), "<f4").tofile(min(root.glob("samples/LIDAR_TOP/*")))
    (clip,) = decode("nuscenes", root, cameras=FRONT)
    assert np.isfinite(clip.depth_m).any(axis=(1, 2)).tolist() == [False, True, True]
    assert np.isnan(clip.fields["scene_flow"][0]).all()


def test_a_whole_build(street, tmp_path):
    assert build(street, "--output", tmp_path, "--min-frames", 2, "--cameras", "CAM_FRONT", "--store", "all") == 0
    (sample,) = motionshards.open_dataset(tmp_path)
    meta = sample["meta"]
    assert (meta["episode"], meta["split"], meta["language"]) == (
        "scene-0061",
        "train",
        "Following a car, parked truck",
    )
    assert (meta["depth_source"], meta["scene_flow_method"], meta["ego_motion_removed"]) == ("lidar", "boxes", True)
    assert [box["category"] for box in meta["boxes"][0]] == ["vehicle.car", "vehicle.truck"]
    assert np.nanmax(sample["scene_flow"][..., 2]) == pytest.approx(3.5, abs=0.1)
    assert np.nanmedian(np.abs(sample["scene_flow"])) == 0


def test_scenes_get_their_own_records_and_official_splits(tmp_path):
    root = synthetic_release(tmp_path / "nuscenes", ("scene-0103", "scene-0553"), keyframes=2, cameras=FRONT)
    shutil.copytree(root / "v1.0-mini", root / "v1.0-trainval")
    with pytest.raises(UsageError, match="choose with --nuscenes-version"):
        find("nuscenes", root)
    with pytest.raises(UsageError, match=r"has only v1\.0-mini, v1\.0-trainval"):
        find("nuscenes", root, nuscenes_version="v1.0-test")
    mini = find("nuscenes", root, nuscenes_version="v1.0-mini")
    assert [(ref.id, ref.split) for ref in mini] == [("scene-0103", "val"), ("scene-0553", "train")]
    assert [ref.split for ref in find("nuscenes", root, nuscenes_version="v1.0-trainval")] == ["val", "val"]
    assert mini == find("nuscenes", root, nuscenes_version="v1.0-mini")
    for table in root.glob("v1.0-mini/*.json"):
        edit(root, table.stem, list.reverse)
    first, second = (decode("nuscenes", root, n, nuscenes_version="v1.0-mini")[0] for n in (0, 1))
    assert not set(first.meta["sample_token"]) & set(second.meta["sample_token"])
    assert second.fields["time"].tolist() == [0, 0.5]


@pytest.mark.parametrize("table", ["scene", "sample", "sensor", "calibrated_sensor", "instance", "category", "log"])
def test_a_record_that_others_refer_to_cannot_be_missing(root, table):
    edit(root, table, list.pop)
    with pytest.raises(UsageError, match=rf"/{table}\.json has no record"):
        find("nuscenes", root)


def test_the_real_tables_are_read_as_far_as_the_first_missing_one(shared, tmp_path):
    (tmp_path / "v1.0-mini").symlink_to(shared("data/nuscenes/v1.0-mini-partial"))
    with pytest.raises(UsageError, match=r"sample_data\.json is missing"):
        find("nuscenes", tmp_path)


@pytest.mark.parametrize(
    ("table", "change", "cause"),
    [
        ("sample_data", list.clear, "has no image of this scene"),
        ("sample_data", list.pop, "has CAM_BACK_RIGHT keyframes for 2 of the scene's 3 samples"),
        ("sample_data", lambda records: records[1].update(filename="../a.jpg"), "outside the release"),
        ("sample_data", lambda records: records[1].update(timestamp=None), "timestamp that is not a finite"),
        ("ego_pose", list.pop, "ego_pose.json has no record"),
        ("ego_pose", lambda records: records[1].update(rotation=[0, 0, 0, 0]), "not a unit quaternion"),
        ("ego_pose", lambda records: records[1].update(translation=[0, np.nan, 0]), "not 3 finite numbers"),
        ("calibrated_sensor", lambda records: records[1].update(camera_intrinsic=[]), "not 3x3 finite numbers"),
        ("sample_annotation", lambda records: records.append(records[0]), "two boxes for one instance"),
    ],
)
def test_bad_records_fail_their_scene(root, table, change, cause):
    edit(root, table, change)
    assert cause in reason(decode("nuscenes", root))


def test_bad_files_fail_their_scene(root):
    sweep, image = (min(root.glob(f"samples/{channel}/*")) for channel in ("LIDAR_TOP", "CAM_FRONT"))
    sweep.write_bytes(sweep.read_bytes()[:-3])
    assert f"{sweep} is cut short" in reason(decode("nuscenes", root))
    sweep.unlink()
    assert f"{sweep} is missing; unpack the lidar files, or pass --depth none" in reason(decode("nuscenes", root))
    assert [clip.depth_m for clip in decode("nuscenes", root, depth="none")] == [None] * 6
    cv2.imwrite(str(image), np.zeros((45, 80, 3), np.uint8))
    assert f"{image} is 80x45, expected 160x90" in reason(decode("nuscenes", root, depth="none"))
