import dataclasses
from pathlib import Path

import numpy as np
import pytest

from beam_pipeline.config import settings_from
from motionshards.errors import UsageError
from motionshards.settings import Settings
from motionshards.settings.run import RunOptions


@pytest.mark.parametrize(
    "wrong",
    [
        {"quality": "bset"},
        {"size": 3},
        {"size": True},
        {"seed": 1.5},
        {"seed": [1]},
        {"store": ["rgb", "flwo"]},
        {"store": 3},
        {"compile": "perhaps"},
        {"fps": float("nan")},
        {"flow": "dsi"},
        {"splits": {"train": 0.5}},
        {"flow_weights": ["a"]},
    ],
)
def test_a_wrong_value_is_refused_by_the_settings_name(wrong):
    with pytest.raises(UsageError, match=f"^{next(iter(wrong))} "):
        Settings(**wrong)


def test_each_way_to_give_a_value_comes_to_the_same_settings():
    typed = Settings(size="64", store="rgb, flow", seed="3", splits="val=0.1,train=0.9", droid_calibration="a", fps="5")
    given = Settings(
        size=64,
        store=["flow", "rgb"],
        seed=np.int64(3),
        splits={"train": 0.9, "val": 0.1},
        droid_calibration=Path("a"),
        fps=5,
    )
    assert typed == given == dataclasses.replace(typed)
    assert (typed.size, typed.store, typed.seed) == ("64", ("flow", "rgb"), 3)
    assert RunOptions(part=(1, 4), shard_size=2000) == RunOptions(part="1/4", shard_size="2kB")


def test_keywords_override_a_file_as_windows_saves_it(tmp_path):
    (tmp_path / "a.toml").write_bytes(b'\xef\xbb\xbfclip-frames = 8\r\nstore = ["rgb"]\r\nworkers = 3\r\nseed = 1\r\n')
    settings, options = settings_from({"seed": 0}, tmp_path / "a.toml")
    assert (settings, options) == (Settings(clip_frames=8, store="rgb"), RunOptions(workers=3))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("clip_frame = 8", "there is no setting clip_frame; did you mean clip_frames"),
        ('quality = "bset"', r"quality \(--quality\) cannot be 'bset'"),
        ("quality = best", "cannot be read: .*line 1"),
        ("clip_frames = 8\nclip-frames = 9", "one setting twice"),
    ],
)
def test_a_wrong_file_is_named_with_its_fault(tmp_path, text, message):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(UsageError, match=rf"a\.toml.*{message}"):
        settings_from({}, tmp_path / "a.toml")
