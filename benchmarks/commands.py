"""Times whole commands and watches their memory. Linux only."""

import contextlib
import dataclasses
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from motionshards.dataset.index import read_index
from motionshards.dataset.layout import ComponentFiles
from motionshards.dataset.seconds import read_seconds


@dataclasses.dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float = 0
    """The sum of each process's own peak, if that was watched."""
    frames: int = 0
    stages: Mapping[str, float] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Command:
    module: str
    arguments: tuple[object, ...]
    environment: Mapping[str, str] = dataclasses.field(default_factory=dict)
    turn_s: float = 1
    """In proportion to its expected time, so that all commands end together."""
    output: Path | None = None
    """The dataset that it builds, which is removed afterwards."""

    def start(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [sys.executable, "-m", self.module, *map(str, self.arguments)],
            env={**os.environ, **self.environment},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )

    def ended(self, process: subprocess.Popen[bytes], run: Run) -> Run:
        if process.returncode:
            raise SystemExit(f"{process.args} exited with status {process.returncode}")
        if self.output is None:
            return run
        index = read_index(str(self.output))
        [(component, record)] = index.components.items()
        stages = read_seconds(ComponentFiles(str(self.output), component))
        shutil.rmtree(self.output)
        return dataclasses.replace(run, frames=record["frames"], stages=stages)


def build(output: Path, *arguments: object, turn_s: float = 1) -> Command:
    return Command("beam_pipeline", ("build", *arguments, "--output", output), turn_s=turn_s, output=output)


def _signal_group(process: subprocess.Popen[bytes], number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, number)


def run_in_turns(*commands: Command) -> list[Run]:
    """Each command has the machine to itself for its turn, while the others are paused.

    A shared machine's speed drifts by a third within minutes. This way all commands meet the same drift.
    """
    seconds, left = [0.0] * len(commands), list(range(len(commands)))
    started: dict[int, tuple[subprocess.Popen[bytes], threading.Thread]] = {}
    try:
        while left:
            for number in left.copy():
                began = time.perf_counter()
                if number not in started:
                    process = commands[number].start()
                    started[number] = process, threading.Thread(target=process.wait)
                    started[number][1].start()
                process, waiter = started[number]
                _signal_group(process, signal.SIGCONT)
                waiter.join(commands[number].turn_s if len(left) > 1 else None)
                if waiter.is_alive():
                    _signal_group(process, signal.SIGSTOP)
                else:
                    left.remove(number)
                seconds[number] += time.perf_counter() - began
    finally:
        for number in started.keys() & left:
            _signal_group(started[number][0], signal.SIGKILL)
    return [command.ended(started[number][0], Run(seconds[number])) for number, command in enumerate(commands)]


def _peaks_kb(pid: int) -> Iterator[tuple[int, int]]:
    with contextlib.suppress(OSError, IndexError):
        yield pid, int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                yield from _peaks_kb(int(child))


def run_watched(command: Command) -> Run:
    """With its peak memory. Watching takes a few per cent of a core."""
    peaks, began = {}, time.perf_counter()
    process = command.start()
    try:
        while process.poll() is None:
            peaks.update(_peaks_kb(process.pid))
            time.sleep(0.1)
    finally:
        _signal_group(process, signal.SIGKILL)
    return command.ended(process, Run(time.perf_counter() - began, sum(peaks.values()) / 1024))
