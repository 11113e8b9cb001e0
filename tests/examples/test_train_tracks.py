import re
import runpy
from pathlib import Path

import numpy as np

from tests.made_datasets import clips, only, write_dataset

SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "examples/train_tracks.py"))


def drifting(number):
    """An episode whose points all drift at one velocity of its own."""
    rng = np.random.default_rng(number)
    (sample,) = only(clips(f"e{number}", 13, clip_frames=13), "rgb")
    tracks = rng.uniform([6, 2], [9, 3], (3, 2)) + np.arange(13)[:, None, None] * rng.uniform(-0.1, 0.1, 2)
    return sample | {"tracks": tracks.astype(np.float32), "tracks_visible": np.ones((13, 3), bool)}


def test_the_model_beats_nothing_moves_on_episodes_that_it_never_saw(tmp_path, capsys):
    write_dataset(tmp_path, map(drifting, range(8)), clip_frames=13)
    assert SCRIPT["held_out_episodes"](str(tmp_path)) == ["e7", "e3"]
    SCRIPT["main"]([str(tmp_path), "--steps", "40", "--batch-size", "2"])
    ours, still = map(float, re.findall(r"([\d.]+) px", capsys.readouterr().out))
    assert ours < still / 2
    write_dataset(tmp_path, [drifting(8)], split="val", clip_frames=13)
    assert SCRIPT["held_out_episodes"](str(tmp_path)) == ["e8"]
