import pytest

from beam_pipeline.cli import main
from beam_pipeline.commands import demo
from motionshards import open_dataset
from motionshards.rendering.scoring import score, score_text
from motionshards.rendering.tabletop import tabletop


def test_the_demo_labels_the_scene_truly_and_can_run_again(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(demo, "FRAMES", 10)
    monkeypatch.setattr(demo, "EYE_SIZE", (400, 224))
    assert main(["demo"]) == 0
    scores = score(open_dataset("demo"), tabletop((400, 224)))
    report = tmp_path / "demo" / "report.html"
    assert capsys.readouterr().out.endswith(f"{score_text(scores)}\nreport: {report}\n")
    assert "<html" in report.read_text()
    wrist = scores["wrist"]
    assert wrist.tracks_px < 0.5
    assert wrist.tracks_3d_mm < 5
    assert wrist.still_mm < 1.5
    assert wrist.moving_mm < 2
    assert wrist.coverage > 0.8
    assert max(scores[camera].tracks_3d_mm for camera in ("left", "right")) < 15

    notes = tmp_path / "demo" / "recording" / "notes.txt"
    notes.write_text("mine")
    monkeypatch.setattr(demo, "EYE_SIZE", (128, 72))
    assert main(["demo"]) == 0
    assert [sample["rgb"].shape for sample in open_dataset("demo")] == [(10, 72, 128, 3)] * 3
    assert notes.read_text() == "mine"


@pytest.mark.parametrize("name", ["dataset.json", "report.html"])
def test_the_demo_replaces_nothing_of_anyone_else(tmp_path, capsys, name):
    (tmp_path / name).write_text("mine")
    assert main(["demo", "--output", str(tmp_path)]) == 2
    assert f"{name} is not from an earlier demo" in capsys.readouterr().err
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "mine")]
