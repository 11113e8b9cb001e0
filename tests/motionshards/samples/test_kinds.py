"""A field that no code knows by name is flipped, windowed, joined and exported by its kind alone."""

import dataclasses
import typing

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.spatial.transform import Rotation

from motionshards.dataset.index import read_index
from motionshards.errors import UsageError
from motionshards.exports.driver import export
from motionshards.exports.options import ExportOptions
from motionshards.geometry.camera import rigid, transform
from motionshards.geometry.worlds import Similarity
from motionshards.loaders import Augment, EvalStream, TrainStream, Window
from motionshards.schema.fields import FIELDS, Kind
from tests.labelled_clips import robot_clips
from tests.made_datasets import write_dataset

ADDED = {"corners": ["frame", "world_points"], "turn": ["frame", "motions"], "heat": ["frame,pixel", "values"]}
CORNERS = np.array([[1.0, 2, 3], [-1, 0, 2]])


def true_motion(f):
    return rigid(Rotation.from_rotvec(np.outer(f, [0.1, -0.2, 0.05])).as_matrix(), np.outer(f, [0.02, 0.1, 0]))


def true_corners(f):
    return transform(true_motion(f), CORNERS)


def write(folder, added=ADDED, scales=(1, 1, 1)):
    """A rigid thing, in three clips that each have a world of their own. The first one's is the true one."""
    samples = list(robot_clips("e", 13, pose_source="estimated", added_fields=added, metric_scale=len({*scales}) == 1))
    for number, (sample, scale) in enumerate(zip(samples, scales, strict=True)):
        f, own = sample["frame_index"], Similarity(scale, true_motion([7 * number])[0])
        turn = true_motion(f) @ np.linalg.inv(true_motion(f[:1]))
        sample["cam_to_world"], sample["corners"] = own.poses(sample["cam_to_world"]), own.points(true_corners(f))
        sample["turn"] = (own.poses(turn) @ np.linalg.inv(own.motion))[:, None]
        sample["heat"] = np.broadcast_to(np.arange(16), sample["masks"].shape)
        sample["meta"]["pose_landmarks"] = dict.fromkeys(("first", "last"), [[x, 0, scale] for x in (0, 4, 8)])  # noqa: RUF024
    index = read_index(str(write_dataset(folder, samples)))
    components = {"rig": index.components["rig"] | {"added_fields": added}}
    (folder / "dataset.json").write_bytes(dataclasses.replace(index, components=components).to_bytes())
    return folder


def test_every_field_of_the_table_has_a_kind():
    assert all(field.kind in typing.get_args(Kind) for field in FIELDS.values())


@pytest.mark.parametrize("flip", [0, 1])
def test_a_window_is_in_one_world_and_mirrored_and_its_motion_starts_at_its_first_frame(tmp_path, flip):
    options = {"window": Window(4, stride=3), "augment": Augment(flip=flip), "fields": [*ADDED, "frame_index"]}
    for window in TrainStream(write(tmp_path, scales=(1, 3, 2)), epoch_samples=4, **options):
        (view,) = window["views"]
        corners = true_corners(view["frame_index"]) * [1 - 2 * flip, 1, 1]
        np.testing.assert_allclose(view["corners"], corners, atol=1e-6)
        np.testing.assert_allclose(transform(view["turn"][:, 0], corners[0]), corners, atol=1e-6)
        assert view["heat"][0, 0, 0] == 15 * flip


def test_an_export_holds_the_new_fields_in_one_world(tmp_path):
    export(str(write(tmp_path / "in")), "lerobot", str(tmp_path / "out"), ExportOptions())
    rows = pq.read_table(tmp_path / "out/data/chunk-000/file-000.parquet").to_pydict()
    np.testing.assert_allclose(rows["labels.front.corners"], true_corners(range(13)), atol=1e-6)
    np.testing.assert_allclose(np.array(rows["labels.front.turn"])[:, 0], true_motion(range(13)), atol=1e-6)


def test_steps_of_motion_outlast_a_clip_without_any(tmp_path):
    samples = list(robot_clips("e", 9, moved_objects=[1]))
    samples[0]["object_motion"] = np.full((5, 1, 4, 4), np.nan)
    samples[1]["object_motion"] = (true_motion(range(4, 9)) @ np.linalg.inv(true_motion([4])))[:, None]
    export(str(write_dataset(tmp_path / "in", samples)), "lerobot", str(tmp_path / "out"), ExportOptions())
    rows = pq.read_table(tmp_path / "out/data/chunk-000/file-000.parquet").to_pydict()
    assert np.isnan(rows["labels.front.object_motion"]).all()
    steps = np.array(rows["labels.front.object_motion_step"])[4:8, 0]
    np.testing.assert_allclose(transform(steps, true_corners(range(4, 8))), true_corners(range(5, 9)), atol=1e-5)


def test_a_field_without_a_kind_is_not_augmented(tmp_path):
    write(tmp_path, ADDED | {"corners": "frame"})
    with pytest.raises(UsageError, match="the kind of corners is not stated"):
        EvalStream(tmp_path, augment=Augment(4))
    with pytest.raises(UsageError, match="the kind of corners is not stated"):
        Augment(4).apply(next(iter(EvalStream(tmp_path))))
    assert next(iter(EvalStream(tmp_path, augment=Augment(4), fields=["heat"])))["heat"].shape == (5, 4, 4)
