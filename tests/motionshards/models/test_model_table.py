import argparse
import hashlib
import subprocess
import sys

import pytest

from motionshards.errors import UsageError
from motionshards.models.devices import local_devices
from motionshards.models.table import MODELS, check_model, describe_model
from motionshards.settings import Settings

torch = pytest.importorskip("torch")


@pytest.fixture
def saved(tmp_path):
    def save(state):
        torch.save(state, tmp_path / "weights.pth")
        return str(tmp_path / "weights.pth")

    return save


def test_the_gpu_preset_fills_in_only_what_was_not_given():
    gpu, on_cpu = Settings(preset="gpu"), Settings(preset="gpu", tracker="flow", device="cpu")
    assert (gpu.flow, gpu.tracker, gpu.device, gpu.precision) == ("raft", "cotracker", "cuda", "float16")
    assert (on_cpu.flow, on_cpu.tracker, on_cpu.precision) == ("raft", "flow", "float32")


@pytest.mark.parametrize("role", ["flow", "tracker", "depth"])
def test_weights_for_a_model_that_takes_none_are_refused(role):
    with pytest.raises(UsageError, match=f"takes no weights: drop --{role}-weights"):
        Settings(**{f"{role}_weights": "w.pth"})


def test_where_weights_lie_is_not_recorded():
    assert Settings(flow="raft", flow_weights="a").recorded() == Settings(flow="raft").recorded()


def test_cpu_models_do_not_import_torch():
    code = """
import sys
from motionshards import settings
from motionshards.models import table
for role in ("flow", "tracker", "depth"):
    table.describe_model(role, settings.Settings())
    table.check_model(role, settings.Settings())
assert "torch" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_gpu_job_is_described_without_a_gpu_or_the_package(saved):
    path = saved({"model": {"module.time_emb": torch.zeros(1, 60, 1110)}})
    with open(path, "rb") as file:
        digest = hashlib.sha256(file.read()).hexdigest()
    assert describe_model("tracker", Settings(preset="gpu", tracker_weights=path)) == {
        "name": "cotracker",
        "licence": "CC-BY-NC-4.0",
        "commercial_use": False,
        "weights_sha256": digest,
    }


def test_a_launcher_without_torch_still_hashes_the_weights(saved, monkeypatch):
    settings = Settings(preset="gpu", flow_weights=saved({}))
    monkeypatch.setitem(sys.modules, "torch", None)
    assert len(describe_model("flow", settings)["weights_sha256"]) == 64


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"time_emb": torch.zeros(1, 16, 1110)}, r"online CoTracker3.*give those of the offline"),
        ({"time_emb": torch.full((1, 60, 1110), torch.nan)}, "time_emb holds values that are not finite"),
        ({"layer": torch.zeros(1)}, "some other model"),
        ([1, 2], "holds no state_dict"),
        ({"arguments": argparse.Namespace()}, "neither safetensors nor a torch file of plain tensors"),
    ],
)
def test_a_wrong_checkpoint_is_refused_on_the_launcher(saved, state, message):
    with pytest.raises(UsageError, match=message):
        describe_model("tracker", Settings(preset="gpu", tracker_weights=saved(state)))


def test_small_weights_for_the_large_raft_name_the_right_flag(shared):
    with pytest.raises(UsageError, match="--flow raft-small"):
        describe_model("flow", Settings(flow="raft", flow_weights=str(shared("models/raft_small.safetensors"))))


def test_a_checkpoint_with_missing_tensors_is_refused(saved):
    path = saved({"feature_encoder.conv.weight": torch.zeros(128, 96, 1, 1)})
    with pytest.raises(UsageError, match=r"does not fit.*Missing key"):
        check_model("flow", Settings(flow="raft-small", flow_weights=path))


def test_the_published_raft_weights_are_torchvisions_defaults():
    from torchvision.models.optical_flow import Raft_Large_Weights, Raft_Small_Weights

    assert MODELS["flow"]["raft"].published.url == Raft_Large_Weights.DEFAULT.url
    assert MODELS["flow"]["raft-small"].published.url == Raft_Small_Weights.DEFAULT.url


def test_a_missing_package_names_its_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, "motionshards.models.cotracker3", raising=False)
    monkeypatch.delattr("motionshards.models.cotracker3", raising=False)
    monkeypatch.setitem(sys.modules, "cotracker.models.build_cotracker", None)
    with pytest.raises(UsageError, match=r"pip install 'motionshards\[cotracker\]'"):
        check_model("tracker", Settings(tracker="cotracker"))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("no_such_package:Flow", "cannot be imported"),
        ("json:JSONDecoder", r"must be a class with a flow\(\) method"),
        ("motionshards.rendering.scene:View", "cannot be loaded: TypeError"),
    ],
)
def test_a_bad_plug_in_is_refused(name, message):
    with pytest.raises(UsageError, match=message):
        check_model("flow", Settings(flow=name))


def test_cuda_means_every_gpu_and_never_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert local_devices("cuda") == ["cuda:0", "cuda:1"]
    assert local_devices("cuda:1") == ["cuda:1"]
    with pytest.raises(UsageError, match="has only cuda:0, cuda:1"):
        local_devices("cuda:2")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    with pytest.raises(UsageError, match=r"finds no GPU.*--device cpu"):
        check_model("flow", Settings(device="cuda"))
