"""`make lerobot-test` runs this against the real lerobot package."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from motionshards.exports.driver import export
from motionshards.exports.options import ExportOptions
from tests.labelled_clips import robot_clips
from tests.made_datasets import write_dataset

pytestmark = pytest.mark.skipif("LEROBOT_VENVS" not in os.environ, reason="run make lerobot-test")


@pytest.mark.parametrize(("version", "script"), [("2.1", "read_version_2.py"), ("3.0", "train_version_3.py")])
def test_lerobot_reads_the_right_rows_and_trains_on_them(tmp_path, version, script):
    episodes = {"a": (11, "pour"), "b": (7, "wipe the café's table")}
    samples = [
        sample
        for episode, (frames, language) in episodes.items()
        for camera in ("front", "wrist_image")
        for sample in robot_clips(episode, frames, camera, language=language)
    ]
    for sample in samples:
        sample["object_moving"] = sample["frame_index"][:, None] > 4
    dataset, folder = write_dataset(tmp_path / "in", samples), tmp_path / "out"
    export(str(dataset), "lerobot", str(folder), ExportOptions(track_count=4, track_horizon=3, lerobot_version=version))
    frames = {0: 0, 4: 4, 10: 10, 11: 0, 16: 5}
    script, saved = Path(__file__).with_name(script), tmp_path / "rows.npz"
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "cache"), "PYTHONPATH": ""}
    python = Path(os.environ["LEROBOT_VENVS"], version, "bin/python")
    subprocess.run([python, script, folder, saved, *map(str, frames)], env=offline, check=True)

    found = np.load(saved)
    assert found["length"] == 18
    assert found["action_max"].tolist() == [10, 0, 1]
    for row, frame in frames.items():
        length, task = episodes["ab"[row > 10]]
        assert found[f"{row}/task"] == task
        np.testing.assert_allclose(found[f"{row}/observation.images.wrist_image"] * 255, 20 * frame, atol=4)
        np.testing.assert_array_equal(found[f"{row}/action"], [frame, -frame, frame % 2])
        np.testing.assert_allclose(found[f"{row}/labels.front.depth"], frame + 1, rtol=0.001)
        assert (found[f"{row}/labels.front.masks"][0, :2] == [1, 0]).all()
        assert found[f"{row}/labels.front.tracks"].shape == (4, 4, 2)
        agent = found[f"{row}/labels.front.tracks_role"] == 1
        assert found[f"{row}/labels.front.tracks"][0, agent].tolist() == [[frame, 1]]
        assert found[f"{row}/labels.front.object_moving"] == (frame > 4)
        ahead = frame + np.arange(4)
        np.testing.assert_array_equal(found[f"{row}/chunk/action"][:, 0], ahead.clip(max=length - 1))
        np.testing.assert_array_equal(found[f"{row}/chunk/action_is_pad"], ahead >= length)
        pictures = found[f"{row}/chunk/observation.images.front"].mean(axis=(1, 2, 3)) * 255
        np.testing.assert_allclose(pictures, [20 * max(frame - 1, 0), 20 * frame], atol=4)
    if version == "3.0":
        assert not [key for key in found["inputs"] if key.startswith("labels.")]
        assert 0 < found["losses"][1] < found["losses"][0] < 10
