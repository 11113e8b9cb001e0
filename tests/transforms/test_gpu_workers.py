"""A plug-in that reports where it runs stands in for a network, and a count of two for the GPUs."""

import os
import uuid
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest
from transforms.gpu_workers import SharedGpuModel

from motionshards.models.choice import ModelChoice
from motionshards.schema.errors import EpisodeError, UsageError
from motionshards.settings import Settings

PLUG_IN = """
import os, pathlib, sys, time, types
from motionshards.schema.errors import EpisodeError

sys.modules["torch"] = types.SimpleNamespace(cuda=types.SimpleNamespace(device_count=lambda: 2))
FOLDER = pathlib.Path(__file__).parent


class Model:
    needs_flow = False

    def __init__(self, settings):
        self.device = settings.device
        with open(FOLDER / "loads.txt", "a") as log:
            print(self.device, file=log)

    def track(self, rgb, queries, flow):
        return self.device, os.getpid(), flow

    def flow(self, order):
        if order == "refuse":
            raise EpisodeError("a bad clip")
        if order == "fault" or (order == "fault once" and not (FOLDER / "faulted").exists()):
            (FOLDER / "faulted").touch()
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        if order == "hold":
            (FOLDER / "holding").touch()
            while not (FOLDER / "release").exists():
                time.sleep(0.01)
        return self.device, os.getpid()
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("plug_in")
    (path / "whereabouts.py").write_text(PLUG_IN)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(path)
        patch.setattr("motionshards.models.tracker_needs_flow", lambda settings: False)
        yield path


@pytest.fixture(scope="module")
def connect(folder):
    job = uuid.uuid4().hex

    def connect(role="flow", device="cuda", weights_sha256=None):
        settings = Settings(flow="whereabouts:Model", tracker="whereabouts:Model", device=device)
        return SharedGpuModel(ModelChoice(role, settings, weights_sha256), job)

    return connect


def test_each_gpu_has_one_process_and_one_copy_and_a_busy_one_is_passed_over(connect, folder):
    with ThreadPoolExecutor(4) as threads:
        callers = list(threads.map(lambda _: connect(), range(4)))
        held = threads.submit(callers[0].flow, "hold")
        while not (folder / "holding").exists() and not wait([held], 0.01).done:
            pass
        try:
            others = {caller.flow("go") for caller in callers[1:] for _ in range(5)}
        finally:
            (folder / "release").touch()
    devices, processes = zip(held.result(), *others, strict=True)
    assert sorted(devices) == sorted((folder / "loads.txt").read_text().split()) == ["cuda:0", "cuda:1"]
    assert len({*processes, os.getpid()}) == 3


def test_flow_and_tracker_share_a_process_and_unread_flow_is_not_sent(connect):
    device, process = connect("flow", "cuda:1").flow("go")
    assert device == "cuda:1"
    assert connect("tracker", "cuda:1").track(None, None, np.zeros(3)) == (device, process, None)


def test_a_models_error_reaches_the_caller(connect):
    with pytest.raises(EpisodeError, match="a bad clip"):
        connect().flow("refuse")


def test_weights_that_changed_since_the_launch_are_refused(connect):
    with pytest.raises(UsageError, match=r"differ from those that dataset\.json records"):
        connect(weights_sha256="0" * 64)


def test_a_fault_starts_a_new_process_and_only_a_lasting_one_fails_the_episode(connect, monkeypatch):
    model = connect(device="cuda:1")
    assert model.flow("go") != model.flow("fault once")
    monkeypatch.setattr("transforms.gpu_workers._ATTEMPTS", 1)
    with pytest.raises(EpisodeError, match="process died"):
        model.flow("fault")
