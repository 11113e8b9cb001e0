import json
import re
from pathlib import Path

import pytest

from motionshards.statistics import dataset_statistics
from tests.made_datasets import clips, write_dataset


def test_the_snippets_run(tmp_path, monkeypatch):
    cameras = ("front", "left", "right")
    samples = [each for camera in cameras for each in clips("e", 12, camera)]
    write_dataset(tmp_path / "dataset", [each | {"action": {"joints": each["frame_index"] / 2}} for each in samples])
    (tmp_path / "stats.json").write_text(json.dumps(dataset_statistics(tmp_path / "dataset")))
    monkeypatch.chdir(tmp_path)
    manual = (Path(__file__).parents[3] / "docs/training.md").read_text()
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), names)
    assert names["rgb"].shape[0] == 4
    assert names["other"]["meta"]["camera"] in cameras[1:]
    assert names["joints"].tolist() == pytest.approx([0, 0.5, 1, 1.5, 2], abs=1e-6)
