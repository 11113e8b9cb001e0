import re
from pathlib import Path

from tests.made_datasets import clips, write_dataset


def test_the_snippets_run(tmp_path, monkeypatch):
    cameras = ("front", "left", "right")
    write_dataset(tmp_path / "dataset", [each for camera in cameras for each in clips("e", 12, camera)])
    monkeypatch.chdir(tmp_path)
    manual = (Path(__file__).parents[3] / "docs/training.md").read_text()
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), names)
    assert names["rgb"].shape[0] == 4
    assert names["other"]["meta"]["camera"] in cameras[1:]
