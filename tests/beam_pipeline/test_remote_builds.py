"""Whole builds whose inputs and outputs are on gs:// and s3://."""
# ruff: noqa: F401, F811

import itertools
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import motionshards
from motionshards import storage
from motionshards.building.planning.inputs import resolve_inputs
from motionshards.building.planning.search import Finder
from motionshards.settings import Settings
from tests.cluster_inputs import FLAGS, write_rigs
from tests.stores import DOWN, bucket
from tests.support import build, failures, panning_video, public_hashes


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """The inputs, and their dataset, on disk."""
    folder = tmp_path_factory.mktemp("local")
    assert build(write_rigs(folder / "rigs"), "--output", folder / "out", *FLAGS) == 0
    return folder


def test_a_bucket_gives_the_local_bytes(bucket, local, tmp_path, capsys):
    arguments = [bucket.upload(local / "rigs", "raw data"), "--output", output := f"{bucket.uri}/a+b", *FLAGS]
    assert build(*arguments) == 0
    assert public_hashes(bucket.download("a+b", tmp_path)) == public_hashes(local / "out")
    assert not (tmp_path / "staging").exists()
    np.testing.assert_equal(list(motionshards.open_dataset(output)), list(motionshards.open_dataset(local / "out")))

    capsys.readouterr()
    assert build(*arguments) == 0
    printed = capsys.readouterr()
    assert "3 finished before; 0 samples computed" in printed.out
    assert "changed" not in printed.out


def test_forked_workers_reach_a_bucket_that_their_launcher_has_used(bucket, local, tmp_path):
    arguments = [bucket.upload(local / "rigs", "rigs"), "--output", f"{bucket.uri}/out", *FLAGS, "--workers", 2]
    subprocess.run([sys.executable, "-m", "beam_pipeline", "build", *map(str, arguments)], check=True, timeout=300)
    assert public_hashes(bucket.download("out", tmp_path)) == public_hashes(local / "out")


def test_a_flaky_store_changes_nothing(bucket, local, tmp_path):
    rigs = bucket.upload(local / "rigs", "rigs")
    faults = itertools.chain([503], itertools.cycle([*[None] * 7, DOWN, *[None] * 22, "cut"]))
    bucket.proxy.fault = lambda method, path: next(faults)
    assert build(rigs, "--output", f"{bucket.uri}/out", *FLAGS) == 0
    assert set(bucket.proxy.faults) == {503, DOWN, "cut"}
    bucket.proxy.reset()
    assert public_hashes(bucket.download("out", tmp_path)) == public_hashes(local / "out")


@pytest.mark.parametrize(
    ("bucket", "lost", "status", "message"),
    [
        ("gs", "input", DOWN, "the store kept failing"),
        ("s3", "output", DOWN, "the store kept failing"),
        ("gs", "input", 403, "access is refused"),
    ],
    indirect=["bucket"],
)
def test_a_store_that_stays_down_blames_no_episode(bucket, lost, status, message, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv(storage.PATIENCE_VARIABLE, "0.2")
    panning_video(tmp_path / "in/a.mp4")
    arguments = [bucket.upload(tmp_path / "in", "in"), "--output", f"{bucket.uri}/out"]

    def fault(method, path):
        starts = "a.mp4" in path if lost == "input" else method == "PUT" and "staging" in path
        return status if starts or (lost == "output" and bucket.proxy.faults) else None

    bucket.proxy.fault = fault
    assert build(*arguments) == 1
    error = capsys.readouterr().err.splitlines()[-1]
    assert error.startswith(f"motionshards: error: {bucket.uri}/")
    assert message in error
    bucket.proxy.reset()
    assert public_hashes(bucket.download("out", tmp_path / "stopped")) == {}


@pytest.mark.parametrize(("bucket", "workers"), [("s3", "1"), ("s3", "2")], indirect=["bucket"])
def test_ctrl_c_ends_a_build_whose_store_is_frozen(bucket, workers, tmp_path):
    frozen, thawed = threading.Event(), threading.Event()

    def freeze(method, path):
        if frozen.is_set() or (method == "PUT" and "staging" in path):
            frozen.set()
            thawed.wait()

    bucket.proxy.fault = freeze
    arguments = [panning_video(tmp_path / "a.mp4"), "--output", f"{bucket.uri}/out", "--workers", workers]
    command = [sys.executable, "-m", "beam_pipeline", "build", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as launcher:
        try:
            assert frozen.wait(180)
            launcher.send_signal(signal.SIGINT)
            errors = launcher.communicate(timeout=50)[1]  # Before the client's own time limit of 60 s.
        finally:
            thawed.set()
            launcher.kill()
    assert launcher.returncode == 1
    assert errors.splitlines()[-1].startswith("motionshards: interrupted")
    assert "Traceback" not in errors


def test_a_missing_bucket_is_named(bucket, tmp_path, capsys):
    assert build(f"{bucket.uri}-absent/in", "--output", tmp_path / "out") == 2
    assert "-absent/in matches nothing" in capsys.readouterr().err
    assert build(panning_video(tmp_path / "a.mp4"), "--output", f"{bucket.uri}-absent/out") == 1
    assert "its bucket does not exist" in capsys.readouterr().err


def test_discovery_asks_once_for_each_folder_and_never_for_a_file(bucket, tmp_path):
    for task, number, suffix in itertools.product(("fold", "pour"), range(5), ("mp4", "hdf5")):
        bucket.put(f"egodex/{task}/{number}.{suffix}", b"x")
    bucket.proxy.reset()
    finder, [searches] = Finder(Settings()), resolve_inputs([f"{bucket.uri}/egodex"], str(tmp_path))
    assert len(finder.expand(finder.detect(searches), searches)) == 10
    paths = [path for _, path, _ in bucket.proxy.requests]
    assert not [path for path in paths if "mp4" in path or "hdf5" in path]
    assert [sum(task in path for path in paths) for task in ("fold", "pour")] == [1, 1]
