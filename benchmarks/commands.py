"""Times whole commands and watches their memory. Linux only."""

import contextlib
import dataclasses
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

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


def run_module(module: str, *arguments: object, environment: Mapping[str, str] | None = None) -> Run:
    command, peaks, started = [sys.executable, "-m", module, *map(str, arguments)], {}, time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env={**os.environ, **(environment or {})}, **quiet) as process:
        while process.poll() is None:
            peaks.update(_peaks_kb(process.pid))
            time.sleep(0.02 if time.perf_counter() - started < 1 else 0.1)
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} exited with status {process.returncode}")
    return Run(time.perf_counter() - started, sum(peaks.values()) / 1024)


def run_build(folder: Path, *arguments: object) -> Run:
    output = folder / "output"
    run = run_module("beam_pipeline", "build", *arguments, "--output", output)
    index = read_index(str(output))
    [(component, record)] = index.components.items()
    stages = read_seconds(ComponentFiles(str(output), component), len(index.shards))
    shutil.rmtree(output)
    return dataclasses.replace(run, frames=record["frames"], stages=stages)
