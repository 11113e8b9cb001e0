import json

import numpy as np
import pytest

import motionshards
from motionshards.dataset.failures import read_failures
from tests.recordings import encode
from tests.support import build, panning_frames
from tests.tiny_datasets import without_beam  # noqa: F401


@pytest.mark.usefixtures("without_beam")
def test_a_black_or_plain_camera_is_left_out_and_counted_but_not_one_that_starts_black(tmp_path, capsys):
    black = list(np.random.default_rng(0).integers(0, 8, (12, 48, 64, 3), np.uint8))
    green = [np.full((48, 64, 3), (0, 135, 0), np.uint8)] * 12
    videos = {"both": {"off": black, "green": green, "late": black[:11] + panning_frames(1)}, "none": {"off": black}}
    for episode, cameras in videos.items():
        (tmp_path / "in" / episode).mkdir(parents=True)
        described = {
            name: {"frames": encode(tmp_path / f"in/{episode}/{name}.mp4", cameras[name]).name} for name in cameras
        }
        (tmp_path / "in" / episode / "episode.json").write_text(json.dumps({"cameras": described}))
    assert build(tmp_path / "in", "--output", tmp_path / "out", "--store", "rgb") == 0
    [sample] = motionshards.open_dataset(tmp_path / "out")
    assert (sample["meta"]["camera"], sample["meta"]["quality"]["dark_frames"]) == ("late", 11)
    assert "camera off in 1 episode: it is blank throughout" in capsys.readouterr().out
    [line] = read_failures(str(tmp_path / "out"))
    assert (line["episode"], line["kind"]) == ("none", "rejected")
