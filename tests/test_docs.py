"""Runs the manual's commands and snippets. The pages on training and models have tests beside their code."""

import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest

import motionshards
from beam_pipeline.cli import main
from motionshards.rendering.droid_episode import write_droid_episode
from tests.support import build, panning_video

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    assert found
    return found


def run_commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith("motionshards ")]
    assert lines
    for line in lines:
        assert main(shlex.split(line, comments=True)[1:]) == 0, line


@pytest.fixture(autouse=True)
def _videos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("a", "b")):
        panning_video(f"videos/{name}.mp4", 20, seed=seed)


@pytest.mark.parametrize(
    ("name", "row"), [("command-line", "| `--clip-frames` | `48` |"), ("format", "| `rgb` | (T,H,W,3)")]
)
def test_the_generated_tables_are_current(name, row):
    page = (ROOT / f"docs/{name}.md").read_text()
    assert row in page
    assert runpy.run_path(str(ROOT / "docs/update_flags.py"))["updated"](page) == page, "run make format"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_goes_from_a_video_to_a_report_and_a_batch():
    run_commands("README.md")
    assert Path("report.html").stat().st_size > 10_000
    names = {}
    exec(blocks("README.md", "python")[0], names)
    assert names["batch"]["tracks"].shape[::3] == (4, 2)


def test_the_command_line_page():
    run_commands("docs/command-line.md")
    assert "flow" in motionshards.open_dataset("out", components="dense")[0]


def test_the_format_pages_decoder_agrees_with_ours():
    episode = write_droid_episode("droid", frames=10, size=(160, 90), cameras=["wrist"])
    flags = ["--droid-calibration", episode.calibration, "--cameras", "wrist", "--store", "all"]
    assert build(episode.raw, "--output", "out", *flags) == 0
    names = {}
    for block in blocks("docs/format.md", "python"):
        exec(block, names)
    [sample] = motionshards.open_dataset("out")
    assert np.isfinite(sample["scene_flow"]).mean() > 0.5
    for field in ("tracks", "flow", "scene_flow", "depth"):
        np.testing.assert_allclose(names[field], sample[field], rtol=1e-6)


def test_the_architecture_pages_pipeline():
    exec(blocks("docs/architecture.md", "python")[0], {"__name__": "snippet"})
    sample = motionshards.open_dataset("mine")[0]
    assert sample["meta"]["brightness"] == pytest.approx(sample["rgb"].mean(), abs=1)


def test_the_python_page():
    names = {}
    for block in blocks("docs/api.md", "python"):
        exec(block, names)
    assert names["sample"]["tracks"].shape == (20, 1, 2)
    assert names["summary"]["samples"] == 2
    assert names["flow"].shape == (19, 48, 64, 2)
