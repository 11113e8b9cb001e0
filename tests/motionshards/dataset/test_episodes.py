import numpy as np
import pytest

from motionshards import open_episodes
from motionshards.errors import UsageError
from tests.labelled_clips import robot_clips
from tests.made_datasets import write_dataset
from tests.motionshards.exports.test_chaining import estimated


def test_a_camera_reads_as_one_sample_with_every_track(tmp_path):
    samples = [*robot_clips("e10", 11), *robot_clips("e9", 11), *robot_clips("e9", 5, "side", stride=2)]
    for sample in samples:
        sample["meta"]["frame_quality"] = {"motion_px": sample["frame_index"].tolist()}
    first, second = open_episodes(write_dataset(tmp_path, samples, per_shard=2))
    assert (first.id, list(first.cameras), second.id) == ("e9", ["front", "side"], "e10")
    whole, f = first.cameras["front"].read(), np.arange(11)
    assert whole["frame_index"].tolist() == whole["meta"]["frame_quality"]["motion_px"] == f.tolist()
    np.testing.assert_array_equal(whole["rgb"][:, 0, 0, 0], 20 * f)
    np.testing.assert_array_equal(whole["action"]["joint_position"][:, 0], f)
    np.testing.assert_allclose(whole["flow"][:, 0, 0, 0], f[:-1] / 32)
    # The agent's track runs through all three clips, and each clip has two others.
    assert whole["tracks_role"].tolist() == [1, *[0, 2] * 3]
    assert whole["tracks"][:, 0, 0].tolist() == f.tolist()
    assert whole["tracks_visible"].sum(axis=0).tolist() == [11, 5, 5, 5, 5, 3, 3]
    assert np.array_equal(np.isfinite(whole["tracks_3d"][..., 0]), whole["tracks_visible"])
    some = first.cameras["side"].read(["rgb"], frames=[2, 8])
    assert (set(some), some["rgb"][:, 0, 0, 0].tolist()) == ({"meta", "rgb"}, [40, 160])


def test_estimated_clips_share_a_world(tmp_path):
    (episode,) = open_episodes(write_dataset(tmp_path, estimated("a", [1, 2, 4])))
    poses = episode.cameras["front"].read(["cam_to_world"])["cam_to_world"]
    np.testing.assert_allclose(poses[:, 0, 3], range(28), atol=1e-9)


def test_frames_that_are_not_there_are_refused(tmp_path):
    samples = list(robot_clips("e", 13))
    samples[1]["meta"]["quality"] = {"valid_flow": 0}
    (episode,) = open_episodes(write_dataset(tmp_path, samples), quality="valid_flow>0 or unknown")
    camera = episode.cameras["front"]
    assert camera.frame_index.tolist() == [0, 1, 2, 3, 4, 8, 9, 10, 11, 12]
    assert camera.read(["time"], range(5))["time"].tolist() == [0, 0.1, 0.2, 0.3, 0.4]
    with pytest.raises(UsageError, match="left out between 0 and 12"):
        camera.read()
    with pytest.raises(UsageError, match="some of the frame_index"):
        camera.read(frames=[6])
