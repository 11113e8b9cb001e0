"""Learned models and plug-ins through `motionshards build`."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
import pytest

import motionshards
from beam_pipeline.cli import main
from motionshards.rendering.tabletop import painted_texture

REPOSITORY = Path(__file__).parents[2]
STEP = (2, 1)

TWO_COUNTED = """
import sys, types
cuda = types.SimpleNamespace(device_count=lambda: 2, mem_get_info=lambda device: (6e9, 24e9))
sys.modules["torch"] = types.SimpleNamespace(cuda=cuda, Tensor=type("Tensor", (), {}))
"""
TWO_GPUS = """
import os
from plug_ins import Farneback, LucasKanade



def logged(model):
    class Logged(model):
        def __init__(self, settings):
            super().__init__(settings)
            with open("loads.txt", "a") as log:
                print(model.__name__, settings.device, os.getpid(), file=log)

    return Logged


Flow, Tracker = logged(Farneback), logged(LucasKanade)
"""


@pytest.fixture
def build(tmp_path, monkeypatch):
    """Runs the command in this process, which has imported torch already, and returns its exit status."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    with mock.patch.dict(os.environ):
        yield lambda *arguments: main(["build", *map(str, arguments), "--output", "out", "--verbose"])


def record(folder):
    (component,) = json.loads((folder / "dataset.json").read_text())["components"].values()
    return component


@pytest.fixture
def rig(tmp_path):
    """Two episodes in which a texture slides by STEP a frame, beside a copy of the example plug-ins."""
    for episode in range(2):
        folder, texture = tmp_path / "rig" / str(episode), painted_texture(episode, 160, (150, 125, 100))
        folder.mkdir(parents=True)
        for t in range(10):
            x, y = 30 - STEP[0] * t, 30 - STEP[1] * t
            cv2.imwrite(str(folder / f"{t}.png"), texture[y : y + 64, x : x + 96])
        camera = {"frames": "*.png", "intrinsics": [[100, 0, 47.5], [0, 100, 31.5], [0, 0, 1]]}
        (folder / "episode.json").write_text(json.dumps({"cameras": {"top": camera}}))
    shutil.copy(REPOSITORY / "examples/plug_ins.py", tmp_path)
    (tmp_path / "distance.txt").write_text("0.5")
    return tmp_path


def assert_sliding(sample):
    np.testing.assert_allclose(np.median(sample["flow"], axis=(0, 1, 2)), STEP, atol=0.1)
    elapsed = np.arange(len(sample["rgb"]))[:, None, None] - sample["queries"][:, :1]
    errors = np.linalg.norm(sample["tracks"] - sample["queries"][:, 1:] - elapsed * STEP, axis=-1)
    assert sample["tracks_visible"].mean() > 0.8
    assert np.quantile(errors[sample["tracks_visible"]], 0.75) < 0.2


def test_trained_raft_through_the_graph_agrees_with_torchvision(shared, build, tmp_path):
    torch = pytest.importorskip("torch")
    from safetensors.torch import load_file
    from torchvision.models.optical_flow import raft_small

    weights = shared("models/raft_small.safetensors")
    status = build(
        shared("data/droid/videos/exterior_a.mp4"),
        *("--source", "video", "--flow", "raft-small", "--flow-weights", weights, "--size", "160x128"),
        *("--frame-stride", 10, "--min-frames", 2, "--store", "rgb,flow,tracks", "--image-format", "png"),
    )
    assert status == 0
    assert record(tmp_path / "out")["models"]["flow"] == {
        "name": "raft-small",
        "licence": "that of your own weights",
        "commercial_use": None,
        "weights_sha256": hashlib.sha256(weights.read_bytes()).hexdigest(),
    }
    (sample,) = motionshards.open_dataset(str(tmp_path / "out"))
    network = raft_small().eval().requires_grad_(False)
    network.load_state_dict(load_file(weights))
    images = torch.tensor(sample["rgb"]).permute(0, 3, 1, 2) / 127.5 - 1
    expected = network(images[:-1], images[1:])[-1].permute(0, 2, 3, 1).numpy()
    assert np.abs(expected).max() > 1
    # Shards hold flow in steps of 1/32 px; within 0.001 px, the stored value is torchvision's, rounded.
    np.testing.assert_allclose(sample["flow"], expected, atol=1 / 64 + 0.001, rtol=0)
    assert sample["tracks_visible"].mean() > 0.5


def test_the_documented_plug_ins_label_a_dataset(rig, build):
    status = build(
        *("rig/0", "--store", "all", "--flow", "plug_ins:Farneback", "--tracker", "plug_ins:LucasKanade"),
        *("--depth", "plug_ins:Tabletop", "--depth-weights", "distance.txt"),
    )
    assert status == 0
    (sample,) = motionshards.open_dataset(str(rig / "out"))
    assert_sliding(sample)
    np.testing.assert_allclose(np.nanmedian(sample["scene_flow"], axis=(0, 1, 2)), (0.01, 0.005, 0), atol=5e-4)
    assert record(rig / "out")["models"]["depth"]["weights_sha256"] == hashlib.sha256(b"0.5").hexdigest()


def test_each_worker_has_its_own_models_on_its_own_gpu(rig, monkeypatch):
    """Only the GPUs' count and memory are faked. The plug-ins do real work."""
    (rig / "two_gpus.py").write_text(TWO_GPUS)
    (rig / "sitecustomize.py").write_text(TWO_COUNTED)
    monkeypatch.setenv("PYTHONPATH", f"{rig}{os.pathsep}{REPOSITORY}")
    monkeypatch.setenv("TMPDIR", str(rig))
    command = (
        "-m beam_pipeline build rig --output out --store rgb,flow,tracks --depth none --clip-frames 4 "
        "--workers 2 --device cuda --flow two_gpus:Flow --tracker two_gpus:Tracker"
    )
    result = subprocess.run([sys.executable, *command.split()], cwd=rig, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    samples = motionshards.open_dataset(str(rig / "out"))
    assert len(samples) == 6
    for sample in samples:
        assert_sliding(sample)
    loads = [line.split() for line in (rig / "loads.txt").read_text().splitlines()]
    # The launcher's check, which ends before the job starts, loads with plain `cuda`.
    loads = [load for load in loads if load[1] != "cuda"]
    assert sorted((model, device) for model, device, _ in loads) == [
        (model, device) for model in ("Farneback", "LucasKanade") for device in ("cuda:0", "cuda:1")
    ]
    assert len({(device, process) for _, device, process in loads}) == 2
    fitting = "from motionshards.models.devices import workers_that_fit; print(workers_that_fit('cuda'))"
    assert subprocess.check_output([sys.executable, "-c", fitting], text=True) == "2\n"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--flow plug_ins:Farneback --device cuda", "finds no GPU"),
        ("--tracker cotracker --tracker-weights online.pth", "holds weights for the online CoTracker3"),
        ("--tracker cotracker --tracker-weights offline.pth", "pip install 'motionshards[cotracker]'"),
        ("--flow raft --flow-weights absent.pth", "absent.pth does not exist"),
        ("--flow-weights online.pth", "--flow dis takes no weights"),
        ("--device gpu", "expected cpu, cuda or cuda:N"),
    ],
)
def test_a_model_that_cannot_run_exits_2_with_the_fix(rig, build, flags, message, monkeypatch, capsys):
    torch = pytest.importorskip("torch")
    for name, frames in (("online", 16), ("offline", 60)):
        torch.save({"time_emb": torch.zeros(1, frames, 1110)}, rig / f"{name}.pth")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.delitem(sys.modules, "motionshards.models.cotracker3", raising=False)
    monkeypatch.setitem(sys.modules, "cotracker.models.build_cotracker", None)
    assert build("rig", *flags.split()) == 2
    errors = capsys.readouterr().err
    assert message in errors
    assert ("non-commercial" in errors) == ("offline.pth" in flags)
    assert not (rig / "out").exists()
