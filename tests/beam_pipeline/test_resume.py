import dataclasses
import errno
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

import motionshards
from motionshards.building.job import make_job
from motionshards.building.running.staging import Staging
from motionshards.clip import EpisodeTag
from motionshards.settings import Settings
from tests.support import build, failures, panning_video, public_hashes

FLAGS = ["--clip-frames", "8", "--shard-size", "120kB"]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Three episodes of 4, 3 and 2 samples."""
    folder = tmp_path_factory.mktemp("in")
    for seed, (name, frames) in enumerate({"a": 29, "b": 22, "c": 15}.items()):
        panning_video(folder / f"{name}.mp4", frames, seed=seed)
    return folder


@pytest.fixture(scope="module")
def undisturbed(inputs, tmp_path_factory):
    output = tmp_path_factory.mktemp("out")
    assert build(inputs, "--output", output, *FLAGS) == 0
    return output


@pytest.fixture
def built(undisturbed, tmp_path):
    return shutil.copytree(undisturbed, tmp_path / "out")


@pytest.fixture
def no_models(monkeypatch):
    def forbid():
        monkeypatch.setattr("motionshards.models.dis.DisFlow.__init__", lambda *_: pytest.fail("a model was loaded"))

    return forbid


def children(pid):
    listing = subprocess.run(["ps", "-o", "pid=", "--ppid", str(pid)], capture_output=True, text=True).stdout
    return [int(child) for child in listing.split()]


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return bool(state.strip()) and not state.strip().startswith("Z")


def listens(pid):
    """Whether the process has a TCP port open."""
    tables = [Path(f"/proc/{pid}/net/{name}") for name in ("tcp", "tcp6")]
    rows = [line.split() for table in tables if table.exists() for line in table.read_text().splitlines()]
    ports = {f"socket:[{row[9]}]" for row in rows if row[3] == "0A"}
    return any(os.path.basename(os.path.realpath(file)) in ports for file in Path(f"/proc/{pid}/fd").iterdir())


def test_a_build_on_two_workers_opens_no_port(tmp_path):
    with socket.create_server(("127.0.0.1", 0)):
        assert listens(os.getpid())
    videos = [panning_video(tmp_path / f"{name}.mp4", 1500) for name in "ab"]
    command = [sys.executable, "-m", "beam_pipeline", "build", *videos, "--output", tmp_path / "out", "--workers", "2"]
    with subprocess.Popen(command) as launcher:
        wait_for(lambda: any(tmp_path.glob("out/staging/video/*/*-camera-*")))
        workers = children(launcher.pid)
        family = [launcher.pid, *workers, *(child for worker in workers for child in children(worker))]
        listening = list(filter(listens, family))
        launcher.terminate()
    assert (len(workers), listening) == (2, [])


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("victim", ["launcher", "worker", "scheduler"])
def test_no_process_outlives_a_killed_one(tmp_path, victim):
    videos = [panning_video(tmp_path / f"{name}.mp4", 1500) for name in "ab"]
    command = [sys.executable, "-m", "beam_pipeline", "build", *videos, "--output", tmp_path / "out", "--workers", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as launcher:
        wait_for(lambda: any(tmp_path.glob("out/staging/video/*/*-camera-*")))
        workers = children(launcher.pid)
        family = [*workers, *(child for worker in workers for child in children(worker))]
        os.kill(
            workers[0] if victim == "worker" else launcher.pid,
            signal.SIGTERM if victim == "scheduler" else signal.SIGKILL,
        )
        errors = launcher.communicate(timeout=180)[1]
    wait_for(lambda: not any(map(is_running, family)))
    assert len(workers) == 2
    assert not (tmp_path / "out/dataset.json").exists()
    if victim != "launcher":
        assert launcher.returncode == 1
        assert "Traceback" not in errors
        assert ("a worker process died" if victim == "worker" else "interrupted") in errors


def test_nothing_missing_loads_no_model_even_after_a_move(inputs, built, tmp_path, capsys, no_models):
    before = public_hashes(built)
    no_models()
    assert build(shutil.copytree(inputs, tmp_path / "moved"), "--output", built, *FLAGS, "--limit", "9") == 0
    assert public_hashes(built) == before
    printed = capsys.readouterr()
    assert "3 finished before; 0 samples computed" in printed.out
    assert "changed" not in printed.out
    assert "gone" not in printed.err


def test_failures_are_retried_and_additions_leave_old_shards(tmp_path):
    folder, output = tmp_path / "in", tmp_path / "out"
    panning_video(folder / "a.mp4")
    (folder / "b.mp4").touch()
    assert build(folder, "--output", output) == 3
    old = {path: digest for path, digest in public_hashes(output).items() if "shard-" in path}
    for seed, name in enumerate("bc", 1):
        panning_video(folder / f"{name}.mp4", seed=seed)
    assert build(folder, "--output", output) == 0
    assert failures(output) == []
    assert old.items() < public_hashes(output).items()
    assert [sample["meta"]["episode"] for sample in motionshards.open_dataset(output)] == ["a", "b", "c"]


def test_other_settings_need_another_component_or_overwrite(inputs, built, capsys):
    assert build(inputs, "--output", built, *FLAGS, "--seed", "4") == 2
    assert "--seed was 0, now 4" in capsys.readouterr().err
    assert build(inputs / "c.mp4", "--output", built, "--component", "more", "--seed", "4") == 0
    (built / "data/video/train/notes.txt").write_text("mine")
    kept = {path: digest for path, digest in public_hashes(built).items() if "/more/" in path or "notes" in path}
    assert build(inputs / "b.mp4", "--output", built, "--seed", "4", "--overwrite") == 0
    assert kept.items() < public_hashes(built).items()
    assert [file.name for file in built.glob("data/video/*/*.tar")] == ["shard-000000.tar"]
    assert [sample["meta"]["episode"] for sample in motionshards.open_dataset(built)] == ["c", "b"]


def test_a_lost_ledger_or_foreign_shards_are_refused(inputs, built, capsys):
    shutil.rmtree(built / "state")
    assert build(inputs, "--output", built, *FLAGS) == 2
    (built / "dataset.json").unlink()
    assert build(inputs, "--output", built, "--overwrite") == 2
    ledger, foreign = capsys.readouterr().err.splitlines()
    assert "episodes would be added twice" in ledger
    assert "did not write" in foreign


def test_parts_run_together_and_a_plain_build_packs_them(inputs, undisturbed, tmp_path, capsys, no_models):
    command = [sys.executable, "-m", "beam_pipeline", "build", inputs, "--output", tmp_path, *FLAGS, "--workers", "1"]
    parts = [
        subprocess.Popen([*command, "--part", f"{share}/2"], stdout=subprocess.PIPE, text=True) for share in (0, 1)
    ]
    staged = [int(part.communicate()[0].split(": ")[1].split()[0]) for part in parts]
    assert ([part.returncode for part in parts], sum(staged)) == ([0, 0], 3)
    assert not (tmp_path / "dataset.json").exists()
    no_models()
    assert build(inputs, "--output", tmp_path, *FLAGS) == 0
    assert "0 samples computed, 9 reused" in capsys.readouterr().out
    assert public_hashes(tmp_path) == public_hashes(undisturbed)


def test_damaged_staged_files_are_made_again_and_never_packed(inputs, undisturbed, tmp_path):
    assert build(inputs, "--output", tmp_path, *FLAGS, "--part", "0/1") == 0
    first, second, third = sorted(tmp_path.glob("staging/video/*.json"))
    first.write_bytes(first.read_bytes().replace(b'"frames":8', b'"frames":9', 1))
    for marker, old, new in (second, b'"tracks.npy', b'"trackr.npy'), (third, b"JFIF", b"JFIG"):
        sample = min(marker.with_suffix("").glob("*-camera-*"))
        assert old in sample.read_bytes()
        sample.write_bytes(sample.read_bytes().replace(old, new, 1))
    assert build(inputs, "--output", tmp_path, *FLAGS) == 0
    assert public_hashes(tmp_path) == public_hashes(undisturbed)


def test_settings_may_change_while_nothing_has_been_made(inputs, undisturbed, tmp_path):
    assert build(inputs, "--output", tmp_path, "--min-frames", "99") == 0
    for share in ("0/2", "1/2"):
        assert build(inputs, "--output", tmp_path, *FLAGS, "--part", share) == 0
    assert build(inputs, "--output", tmp_path, *FLAGS) == 0
    assert public_hashes(tmp_path) == public_hashes(undisturbed)


def test_a_full_disk_stops_the_build_and_blames_no_episode(inputs, undisturbed, tmp_path, monkeypatch, capsys):
    fsync, calls = os.fsync, iter(range(6))

    def filling(descriptor):
        if next(calls, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        fsync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", filling)
        assert build(inputs, "--output", tmp_path, *FLAGS) == 1
    assert capsys.readouterr().err.endswith("No space left on device\n")
    assert not (tmp_path / "failures.jsonl").exists()
    assert build(inputs, "--output", tmp_path, *FLAGS) == 0
    assert public_hashes(tmp_path) == public_hashes(undisturbed)


def test_a_full_disk_under_two_workers_is_one_line_that_names_the_file(inputs, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import errno, os, sys\n"
        "def full(descriptor):\n"
        "    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))\n"
        "if 'motionshards.processes.isolation' in str(sys.orig_argv): os.fsync = full\n"
    )
    output = tmp_path / 'Zoë\'s "日" \\new [while running'
    command = [sys.executable, "-m", "beam_pipeline", "build", inputs, "--output", output, "--workers", "2"]
    run = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, capture_output=True, text=True)
    [error] = [line for line in run.stderr.splitlines() if line and not line.startswith("video: ")]
    assert run.returncode == 1
    assert error.startswith(f"motionshards: error: {output}/staging/video/")
    assert error.endswith("No space left on device")


def test_a_decoder_that_crashes_or_hangs_fails_only_its_episode(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import av, os, time\n"
        "real = av.open\n"
        "def faulty(path, **options):\n"
        "    if path.endswith('crash.mp4'): os.kill(os.getpid(), 11)\n"
        "    if path.endswith('hang.mp4'): time.sleep(999)\n"
        "    return real(path, **options)\n"
        "av.open = faulty\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", "")
    videos = [panning_video(tmp_path / f"{name}.mp4") for name in ("crash", "hang", "sound")]
    assert build(*videos, "--output", tmp_path / "out", "--decode-timeout", "5") == 3
    crash, hang = failures(tmp_path / "out")
    assert "crash.mp4: the decoder crashed on each of 2 tries: it got signal 11" in crash["reason"]
    assert "hang.mp4: the decoder gave nothing for 5 s" in hang["reason"]
    assert len(motionshards.open_dataset(tmp_path / "out")) == 1


def test_staged_work_is_not_mixed_with_that_of_other_settings_or_another_algorithm(tmp_path):
    job = make_job(tmp_path, "video")
    newer = dataclasses.replace(job, record={**job.record, "labellers": job.record["labellers"] | {"tracks": "99"}})
    jobs = job, newer, make_job(tmp_path, "video", Settings(tracker_group=7))
    assert len({Staging(each).name(EpisodeTag("a")) for each in jobs}) == 3
