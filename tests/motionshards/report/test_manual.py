import re
import shlex
from pathlib import Path

from beam_pipeline.cli import main
from motionshards.drawing.layers import LAYERS
from motionshards.schema.scores import SCORES

PAGE = (Path(__file__).parents[3] / "docs/quality.md").read_text()


def test_it_has_every_score_and_limit():
    limits = dict(re.findall(r"^\| `(\w+)` \| ([\d.]*) ?\|", PAGE, re.MULTILINE))
    assert limits == {name: f"{score.limit:g}" if score.limit else "" for name, score in SCORES.items()}


def test_its_commands_and_its_filter_run(mixed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("out").symlink_to(mixed)
    for line in re.findall(r"^motionshards (.*)", PAGE, re.MULTILINE):
        assert main(shlex.split(line)) == 0, line
    assert Path("report.html").exists()
    assert len(list(Path("trusted").rglob("*.rrd"))) == 1
    names = {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], names)
    assert [sample["meta"]["component"] for sample in names["stream"]] == ["frames"]


def test_the_viewers_page_has_every_layer_and_its_commands_run(mixed, tmp_path, monkeypatch):
    page = (Path(__file__).parents[3] / "docs/viewer.md").read_text()
    assert [layer for layer in LAYERS if f"`{layer}`" not in page] == []
    monkeypatch.chdir(tmp_path)
    Path("out").symlink_to(mixed)
    for line in re.findall(r"^motionshards (.*)", page, re.MULTILINE):
        assert main(shlex.split(line)) == 0, line
    assert len(list(Path("drawn").rglob("*.mp4"))) == 2
