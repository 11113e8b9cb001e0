"""What a GPU build does on the CPU, and whether two workers keep a GPU busy. It needs no GPU."""

import dataclasses
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import workloads
from benchmarks.commands import Command, build, run_in_turns
from benchmarks.stand_ins import LOG_VARIABLE
from benchmarks.table import Row

_STAND_INS = ("--flow", "benchmarks.stand_ins:StillFlow", "--tracker", "benchmarks.stand_ins:StillTracker")


def _cpu_ms_a_frame(command: Command) -> float:
    [run] = run_in_turns(command)
    return 1000 * sum(run.stages.values()) / run.frames


def _busy_share(command: Command, log: Path) -> float:
    """From the first use of the lock to the last, so that starting up and packing are left out."""
    run_in_turns(dataclasses.replace(command, environment={LOG_VARIABLE: str(log)}))
    starts, ends = np.loadtxt(log).T
    return float((ends - starts).sum() / (ends.max() - starts.min()))


def measure() -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for number in range(12):
            workloads.looped_video(folder / f"videos/{number}.mp4", 2)
        videos, output = folder / "videos", folder / "output"
        run_in_turns(build(output, videos, "--limit", 1, *_STAND_INS))  # A first build compiles the kernels.
        pictures_ms = _cpu_ms_a_frame(build(output, videos, "--limit", 4, "--workers", 1, "--store", "rgb"))
        labels_ms = _cpu_ms_a_frame(build(output, videos, "--limit", 4, "--workers", 1, *_STAND_INS))
        busy = _busy_share(build(output, videos, "--workers", 2, *_STAND_INS), folder / "log")
    ratio = labels_ms / pictures_ms
    return [
        Row(
            "CPU time a frame with models that cost nothing, against `--store rgb`",
            f"{pictures_ms:.1f} ms",
            f"{labels_ms:.1f} ms, {ratio:.1f}×",
            target="at most 3×",
            met=ratio <= 3,
        ),
        Row("Time for which two workers keep a stand-in GPU busy", fast=f"{busy:.0%}", target="80%", met=busy >= 0.8),
    ]
