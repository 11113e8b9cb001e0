import re

import numpy as np
import pytest

from beam_pipeline.cli import main
from beam_pipeline.commands import demo
from motionshards import open_dataset
from motionshards.dataset import members
from motionshards.models.dis import DisFlow
from motionshards.models.interfaces import Flow
from motionshards.rendering.scoring import score
from motionshards.rendering.tabletop import tabletop
from tests.stores import new_bucket


@pytest.fixture(autouse=True)
def _small(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(demo, "FRAMES", 10)
    monkeypatch.setattr(demo, "EYE_SIZE", (256, 144))


def wrong_labels(printed):
    assert re.search(r"^  rgb +(right|WRONG) +\d+ ", printed, re.MULTILINE)
    return set(re.findall(r"^  (\w+) +WRONG", printed, re.MULTILINE))


def test_the_demo_labels_the_scene_truly_and_can_run_again(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(demo, "EYE_SIZE", (640, 360))
    assert main(["demo"]) == 0
    scores, report = score(open_dataset("demo"), tabletop((640, 360))), tmp_path / "demo" / "report.html"
    printed = capsys.readouterr().out
    assert not wrong_labels(printed)
    assert printed.endswith(f"report: {report}\n")
    assert "<html" in report.read_text()
    limits = {"tracks_px": 0.5, "tracks_3d_mm": 5, "still_mm": 1.5, "moving_mm": 2}
    assert {name: scores["wrist"][name] for name in limits if not scores["wrist"][name] < limits[name]} == {}
    assert scores["wrist"]["coverage"] > 0.8
    assert max(scores[camera]["tracks_3d_mm"] for camera in ("left", "right")) < 15

    notes = tmp_path / "demo" / "recording" / "notes.txt"
    notes.write_text("mine")
    monkeypatch.setattr(demo, "EYE_SIZE", (256, 144))
    assert main(["demo", "--size", "72", "--store", "rgb"]) == 0
    assert [sample["rgb"].shape for sample in open_dataset("demo")] == [(10, 72, 128, 3)] * 3
    assert notes.read_text() == "mine"


class Miswired(DisFlow):
    fault = ""

    def flow(self, rgb):
        found = super().flow((rgb / 255).astype(np.uint8) if self.fault == "0 to 1" else rgb)
        return Flow(found.forward[..., ::-1], found.backward[..., ::-1]) if self.fault == "x and y" else found


@pytest.mark.parametrize("fault", ["0 to 1", "x and y"])
def test_a_miswired_model_is_called_wrong(monkeypatch, capsys, fault):
    monkeypatch.setattr(Miswired, "fault", fault)
    monkeypatch.setattr("motionshards.models.dis.DisFlow", Miswired)
    assert main(["demo", "--cameras", "wrist", "--store", "rgb,flow"]) == 1
    assert wrong_labels(capsys.readouterr().out) == {"flow"}


def test_random_weights_are_called_wrong(tmp_path, capsys):
    torch = pytest.importorskip("torch")
    from torchvision.models.optical_flow import raft_small

    torch.manual_seed(0)
    torch.save(raft_small().state_dict(), tmp_path / "random.pth")
    flags = ["--flow", "raft-small", "--flow-weights", "random.pth", "--frame-stride", "4"]
    assert main(["demo", "--cameras", "wrist", "--store", "rgb,flow", *flags]) == 1
    assert wrong_labels(capsys.readouterr().out) == {"flow"}


def test_swapped_colour_channels_are_called_wrong_in_a_bucket_too(monkeypatch, capsys):
    encode = members.encode_image
    monkeypatch.setattr(members, "encode_image", lambda rgb, kind: encode(rgb[..., ::-1], kind))
    assert main(["demo", "--cameras", "wrist", "--store", "rgb", "--output", f"{new_bucket('s3').uri}/demo"]) == 1
    assert wrong_labels(capsys.readouterr().out) == {"rgb"}


@pytest.mark.parametrize("name", ["dataset.json", "report.html"])
def test_the_demo_replaces_nothing_of_anyone_else(tmp_path, capsys, name):
    (tmp_path / name).write_text("mine")
    assert main(["demo", "--output", str(tmp_path)]) == 2
    assert f"{name} is not from an earlier demo" in capsys.readouterr().err
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "mine")]
