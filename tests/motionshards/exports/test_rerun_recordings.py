import collections

import numpy as np
import pytest
from rerun.chunk import RrdReader

from motionshards import open_dataset
from motionshards.dataset.members import decode_image
from motionshards.geometry.camera import project, transform
from tests.labelled_clips import robot_clips
from tests.made_datasets import write_dataset
from tests.support import build, panning_video


def read_recording(path):
    """Rows of seconds and value, in order of time, by entity and component."""
    found = collections.defaultdict(list)
    for chunk in RrdReader(path).stream():
        batch = chunk.to_record_batch()
        for name in (name for name in batch.schema.names if ":" in name and "time" in batch.schema.names):
            times_s = batch["time"].cast("int64").to_numpy() / 1e9
            found[chunk.entity_path, name] += zip(times_s, batch[name].to_pylist(), strict=True)
    return {key: sorted(rows, key=lambda row: row[0]) for key, rows in found.items()}


def test_cameras_clouds_and_tracks_share_one_world_and_timeline(rig, views, export, tmp_path):
    assert export(rig, "rerun", tmp_path) == 0
    recording, view, t = read_recording(tmp_path / "pour/3.rrd"), views["wrist"], 20
    for key, rows in recording.items():
        assert [time_s for time_s, _ in rows] == pytest.approx(np.arange(24) / 15, abs=1e-6), key
    assert ("/world/left/cloud", "Points3D:positions") in recording

    def shown(entity, component):
        return recording[f"/world/wrist/{entity}", component][t][1]

    # Rerun's matrices are stored by column.
    pose, clip = view.cam_to_world(t), open_dataset(rig)[3]
    np.testing.assert_allclose(shown("camera", "Transform3D:translation")[0], pose[:3, 3], atol=1e-6)
    np.testing.assert_allclose(shown("camera", "Transform3D:mat3x3")[0], pose[:3, :3].T.ravel(), atol=1e-6)
    pinhole = np.reshape(shown("camera/image", "Pinhole:image_from_camera"), (3, 3)).T
    np.testing.assert_allclose(pinhole[:2, 2], view.intrinsics[:2, 2] + 0.5, atol=1e-4)
    image = decode_image(bytes(shown("camera/image", "EncodedImage:blob")[0]))
    np.testing.assert_array_equal(image, clip["rgb"][t - 18])

    cloud = transform(np.linalg.inv(pose), np.array(shown("cloud", "Points3D:positions")))
    errors_m = np.abs(cloud[:, 2] - view.hit(t, project(cloud, view.intrinsics))[1])
    assert len(cloud) > 10_000
    assert np.percentile(errors_m, 99) < 0.002
    known = np.isfinite(clip["tracks_3d"][t - 18, :, 0])
    points = shown("tracks", "Points3D:positions")
    np.testing.assert_array_equal(points, clip["tracks_3d"][t - 18, known])
    trails = shown("trails", "LineStrips3D:strips")
    assert [trail[-1] for trail in trails] == points
    assert max(map(len, trails)) == 3
    assert np.isfinite(np.concatenate(trails)).all()


def test_a_camera_without_poses_is_not_placed_in_the_world(export, tmp_path, capsys):
    assert build(panning_video(tmp_path / "pan.mp4"), "--output", tmp_path / "in") == 0
    assert export(tmp_path / "in", "rerun", tmp_path / "out") == 0
    entities = {entity for entity, _ in read_recording(tmp_path / "out/pan.rrd")}
    assert {entity.split("/")[1] for entity in entities} == {"unposed"}
    assert "no point cloud" in capsys.readouterr().out


def test_masks_and_roles_are_shown_with_their_names(export, tmp_path):
    assert export(write_dataset(tmp_path / "in", robot_clips("e", 7)), "rerun", tmp_path / "out") == 0
    recording = read_recording(tmp_path / "out/e.rrd")
    masks = recording["/world/front/camera/image/masks", "SegmentationImage:buffer"]
    assert [pixels[0][:2] for _, pixels in masks] == [[1, 0]] * 7
    for entity in ("tracks", "camera/image/tracks"):
        component = "Points2D" if "image" in entity else "Points3D"
        roles = [ids for _, ids in recording[f"/world/front/{entity}", f"{component}:class_ids"]]
        assert roles == [[0, 1, 2]] * 4 + [[0, 2, 1]] * 3
    legends = {
        chunk.entity_path: [each["class_description"]["info"]["label"] for each in batch[name].to_pylist()[0][0]]
        for chunk in RrdReader(tmp_path / "out/e.rrd").stream()
        for batch in [chunk.to_record_batch()]
        for name in batch.schema.names
        if name.startswith("AnnotationContext")
    }
    assert legends == {
        "/world/front": ["background", "agent", "object", "unknown"],
        "/world/front/camera/image/masks": ["nothing", "cup"],
    }
