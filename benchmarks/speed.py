"""Whole commands beside the baseline and the floor, and how time and memory scale. Linux only."""

import contextlib
import dataclasses
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from benchmarks import workloads
from benchmarks.table import Row
from motionshards.isolation import python_environment
from motionshards.shards.index import read_index
from motionshards.shards.layout import ComponentFiles
from motionshards.shards.seconds import read_seconds


@dataclasses.dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float
    """The sum of each process's own peak."""
    frames: int = 0
    stages: Mapping[str, float] = dataclasses.field(default_factory=dict)


def _peaks_kb(pid: int) -> Iterator[tuple[int, int]]:
    with contextlib.suppress(OSError, IndexError):
        yield pid, int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                yield from _peaks_kb(int(child))


def _run(module: str, *arguments: object, environment: Mapping[str, str] | None = None) -> Run:
    command, peaks, started = [sys.executable, "-m", module, *map(str, arguments)], {}, time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env={**os.environ, **(environment or {})}, **quiet) as process:
        while process.poll() is None:
            peaks.update(_peaks_kb(process.pid))
            time.sleep(0.02 if time.perf_counter() - started < 1 else 0.1)
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} exited with status {process.returncode}")
    return Run(time.perf_counter() - started, sum(peaks.values()) / 1024)


def _build(folder: Path, *arguments: object) -> Run:
    output = folder / "output"
    run = _run("beam_pipeline", "build", *arguments, "--output", output)
    index = read_index(str(output))
    [(component, record)] = index.components.items()
    stages = read_seconds(ComponentFiles(str(output), component), len(index.shards))
    shutil.rmtree(output)
    return dataclasses.replace(run, frames=record["frames"], stages=stages)


def _shares(run: Run) -> str:
    total = sum(run.stages.values())
    return ", ".join(f"{stage} {spent / total:.0%}" for stage, spent in sorted(run.stages.items(), key=lambda s: -s[1]))


def _whole(name: str, folder: Path, script: str, inputs: Path, calibration: Path | None = None) -> Iterator[Row]:
    flags = ["--droid-calibration", calibration] if calibration else []
    fast, best = (_build(folder, inputs, *flags, "--quality", quality) for quality in ("fast", "best"))
    floor = _run("benchmarks.floor", inputs, *flags[1:], environment=python_environment())
    baseline = _run(script, *sorted(inputs.rglob("*.mp4")), "--output", folder / "baseline")
    shutil.rmtree(folder / "baseline")
    base_ms, fast_ms, best_ms = (1000 * run.seconds / fast.frames for run in (baseline, fast, best))
    yield Row(
        f"Whole command, {fast.frames:,} {name} frames",
        f"{base_ms:.1f} ms a frame",
        f"{fast_ms:.1f} ms, {base_ms / fast_ms:.2f}× as fast",
        f"{best_ms:.1f} ms, {best_ms / fast_ms:.2f}× `fast`'s time",
        "2× as fast; at most 4×",
        base_ms >= 2 * fast_ms and best_ms <= 4 * fast_ms,
    )
    ratio = fast.seconds / floor.seconds
    yield Row(f"{name}: time over the floor", fast=f"{ratio:.2f}×", target="at most 1.25×", met=ratio <= 1.25)
    yield Row(f"{name}: each stage's share", fast=_shares(fast), best=_shares(best))
    added = fast.stages["quality"] / (sum(fast.stages.values()) - fast.stages["quality"])
    yield Row(f"{name}: time added by quality scores", fast=f"{added:.1%}", target="at most 5%", met=added <= 0.05)


def _scaling(folder: Path) -> Iterator[Row]:
    short, long = (_build(folder, workloads.looped_video(folder / f"{n}.mp4", n), "--workers", 1) for n in (3, 30))
    memory, slower = long.peak_mb / short.peak_mb, long.seconds / short.seconds
    working = sum(long.stages.values()) / sum(short.stages.values())
    yield Row(
        f"A video ten times as long ({long.frames:,} frames): peak memory; time; time without start-up",
        fast=f"{memory:.2f}×; {slower:.1f}×; {working:.1f}×",
        target="at most 1.25×; 10×",
        met=memory <= 1.25 and slower <= 10,
    )
    for number, loops in enumerate((20, 15, 10, 7, 4, 3, 1)):
        workloads.looped_video(folder / f"unequal/{number}.mp4", loops)
    one, two = (_build(folder, folder / "unequal", "--workers", workers) for workers in (1, 2))
    ratio = one.seconds / two.seconds
    yield Row("Two workers against one, unequal episodes", fast=f"{ratio:.2f}×", target="1.7×", met=ratio >= 1.7)
    raw, calibration = workloads.droid(folder / "one", 50, 1)
    stereo = _build(folder, raw, "--droid-calibration", calibration, "--workers", 1)
    yield Row(
        "Peak memory of a worker with its decoder: 1080p video; DROID stereo",
        fast=f"{long.peak_mb:.0f}; {stereo.peak_mb:.0f} MB",
        target="under 1 GB",
        met=max(long.peak_mb, stereo.peak_mb) < 1000,
    )
    seconds = min(_run("beam_pipeline", "build", "--help").seconds for _ in range(3))
    yield Row("`--help`", fast=f"{seconds:.2f} s", target="0.5 s", met=seconds <= 0.5)


def measure() -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        return [
            *_whole("EgoDex", folder, "benchmarks.baseline", workloads.egodex(folder / "egodex", 16)),
            *_whole("DROID stereo", folder, "benchmarks.stereo_baseline", *workloads.droid(folder / "droid", 50, 10)),
            *_scaling(folder),
        ]
