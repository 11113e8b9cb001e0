import re
import shlex
from pathlib import Path

from beam_pipeline.cli import main
from motionshards import open_episodes
from motionshards.drawing.layers import LAYERS
from motionshards.schema.scores import SCORES
from tests.made_datasets import clips, write_dataset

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


def test_curating_by_a_table_needs_only_the_base_install(tmp_path, monkeypatch):
    roles = {name: {"background": 1, "agent": 1, "object": count} for name, count in (("rich", 30), ("poor", 3))}
    write_dataset(tmp_path / "out", [next(clips(name, 3, role_counts=roles[name])) for name in roles])
    monkeypatch.chdir(tmp_path)
    assert main(["inspect", "out", "--table", "samples.parquet"]) == 0
    page = (Path(__file__).parents[3] / "docs/curating.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert [episode.id for episode in open_episodes("out", keep="good.txt")] == ["rich"]
