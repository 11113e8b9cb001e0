import dataclasses
import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from motionshards.clip import Flow
from motionshards.geometry.camera import resize_intrinsics, rigid
from motionshards.labels.depth import add_depth
from motionshards.labels.flow import add_flow
from motionshards.labels.quality import add_quality
from motionshards.labels.quality.surfaces import camera_disagreement_mm
from motionshards.labels.scene_flow import add_scene_flow
from motionshards.labels.tracks import add_tracks
from motionshards.models.table import load_model
from motionshards.rendering.droid_episode import write_droid_episode
from motionshards.schema.scores import with_scores
from motionshards.settings import Settings
from tests.recordings import decoded

SETTINGS = Settings()


def labelled(clip):
    for role, add in (("depth", add_depth), ("flow", add_flow), ("tracker", add_tracks)):
        if role != "depth" or clip.right is not None:
            clip = add(clip, load_model(role, SETTINGS), SETTINGS)
    return clip


def scored(clips):
    clips = [add_quality(add_scene_flow(clip, SETTINGS)) for clip in clips]
    gaps = camera_disagreement_mm({clip.key: clip.probe for clip in clips})
    return {clip.camera: with_scores(clip.meta, {"camera_disagreement_mm": gaps.get(clip.key)}) for clip in clips}


def flagged(metas):
    return {camera: meta["quality_flags"] for camera, meta in metas.items() if meta["quality_flags"]}


@pytest.fixture(scope="module")
def episode(tmp_path_factory):
    return write_droid_episode(tmp_path_factory.mktemp("droid"), frames=12, size=(640, 360))


@pytest.fixture(scope="module")
def clips(episode):
    return {clip.camera: labelled(clip) for clip in decoded(episode.raw, droid_calibration=str(episode.calibration))}


def test_the_correct_episode_is_not_flagged(clips):
    metas = scored(clips.values())
    assert flagged(metas) == {}
    wrist = metas["wrist"]["quality"]
    assert metas["left"]["quality"]["pose_error_px"] is None
    assert wrist["pose_error_px"] < 0.5
    assert wrist["still_scene_flow_mm"] < 1
    assert min(wrist["valid_flow"], wrist["valid_depth"], wrist["visible_tracks"]) > 0.7
    assert metas["left"]["quality"]["motion_px"] < 0.2 < 1 < wrist["motion_px"]


@pytest.mark.parametrize("axis", "xyz")
@pytest.mark.parametrize("camera", ["left", "wrist"])
def test_extrinsics_turned_by_five_degrees_are_flagged(clips, camera, axis):
    turn = rigid(Rotation.from_euler(axis, 5, degrees=True).as_matrix(), np.zeros(3))
    wrong = clips[camera].with_fields(cam_to_world=clips[camera].fields["cam_to_world"] @ turn)
    assert [*flagged(scored((clips | {camera: wrong}).values()))] == [camera]


def test_poses_two_frames_late_are_flagged(episode, clips):
    late = np.stack([episode.views["wrist"].cam_to_world(t + 2) for t in range(12)])
    metas = scored([clips["wrist"].with_fields(cam_to_world=late)])
    assert flagged(metas) == {"wrist": ["pose_error_px"]}


def test_poses_that_stand_still_under_a_moving_image_are_flagged(clips):
    frozen = clips["wrist"].fields["cam_to_world"][[0] * 12]
    assert flagged(scored([clips["wrist"].with_fields(cam_to_world=frozen)])) == {"wrist": ["pose_error_px"]}


@pytest.mark.parametrize("factor", [0.8, 1.2])
@pytest.mark.parametrize("camera", ["left", "wrist"])
def test_a_wrong_baseline_is_flagged(clips, camera, factor):
    clip = clips[camera]
    wrong = dataclasses.replace(clip, baseline_m=clip.baseline_m * factor, depth_m=clip.depth_m * factor)
    assert [*flagged(scored((clips | {camera: wrong}).values()))] == [camera]


def test_a_large_moving_object_does_not_spoil_the_pose_score(clips):
    flow = clips["wrist"].flow
    moving = np.zeros_like(flow.forward)
    moving[:, :, :200, 1] = 3
    fields = {name: clips["wrist"].fields[name] for name in ("time", "intrinsics", "cam_to_world")}
    clip = dataclasses.replace(clips["wrist"], fields=fields, flow=Flow(flow.forward + moving, flow.backward - moving))
    assert add_quality(clip).meta["quality"]["pose_error_px"] < 0.5


def test_keypoints_that_stray_from_their_tracks_are_measured(clips):
    clip = clips["wrist"]
    joints = clip.fields["tracks"][:, 11:14].copy()
    joints[1:] += np.array([[3, 4], [0, 20], [0, 0]])
    fields = {name: clip.fields[name][:, 11:14] for name in ("tracks", "tracks_visible")}
    clip = dataclasses.replace(clip, fields={"time": clip.fields["time"], "queries": clip.fields["queries"]})
    visible = np.tile([True, True, False], (12, 1))
    clip = clip.with_fields(
        **fields, queries=clip.fields["queries"][11:14], keypoints=joints, keypoints_visible=visible
    )
    meta = add_quality(clip.with_meta(query_counts={"keypoints": 3})).meta
    assert meta["keypoint_errors_px"] == [pytest.approx(5, abs=0.01), pytest.approx(20, abs=0.01), None]
    assert meta["quality_flags"] == ["keypoint_error_px"]


def test_the_real_drive_scores_well_and_worse_with_its_poses_shifted(shared):
    folder = shared("data/nuscenes/scene-0103")
    rows = json.loads((folder / "cam_front_keyframes.json").read_text())

    def pose(name):
        turns = Rotation.from_quat([row[f"{name}_rotation"] for row in rows], scalar_first=True)
        return rigid(turns.as_matrix(), np.array([row[f"{name}_translation"] for row in rows]))

    poses = pose("ego2global") @ pose("sensor2ego")
    errors = []
    for clip in decoded(folder / "nuscenes_mini.mp4", clip_frames=13)[:3]:
        frames = clip.fields["frame_index"]
        intrinsics = resize_intrinsics(np.array(rows[0]["cam_intrinsic"]), (1600, 900), clip.size)
        clip = labelled(clip).with_fields(intrinsics=intrinsics, time=frames / 2)
        shifted = (clip.with_fields(cam_to_world=poses[frames + shift]) for shift in (0, 1))
        errors.append([add_quality(each).meta["quality"]["pose_error_px"] for each in shifted])
    right, late = np.transpose(errors)
    assert right.max() < 1
    assert (late > right).all()
    assert late.mean() > 2 * right.mean()
