"""How the time and memory of a build grow with its input and its workers."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import workloads
from benchmarks.commands import Command, build, run_in_turns, run_watched
from benchmarks.table import Row


def _two_workers(name: str, inputs: Path, target: float) -> Row:
    one, two = run_in_turns(
        *(build(inputs.with_name(f"by{count}"), inputs, "--workers", count, turn_s=2 / count) for count in (1, 2))
    )
    ratio = one.seconds / two.seconds
    measure = f"Two workers against one, {name} ({one.frames:,} frames)"
    return Row(measure, fast=f"{ratio:.2f}×", target=f"{target}×", met=ratio >= target)


def _scaling(folder: Path) -> Iterator[Row]:
    videos = [workloads.looped_video(folder / f"{loops}.mp4", loops) for loops in (3, 30)]
    short, long = (run_watched(build(folder / "output", video, "--workers", 1)) for video in videos)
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
    yield _two_workers("unequal episodes", folder / "unequal", 1.7)
    yield _two_workers("one video", workloads.looped_video(folder / "long.mp4", 53), 1.6)
    raw, calibration = workloads.droid(folder / "one", 50, 1)
    stereo = run_watched(build(folder / "output", raw, "--droid-calibration", calibration, "--workers", 1))
    yield Row(
        "Peak memory of a worker with its decoder: 1080p video; DROID stereo",
        fast=f"{long.peak_mb:.0f}; {stereo.peak_mb:.0f} MB",
        target="under 1 GB",
        met=max(long.peak_mb, stereo.peak_mb) < 1000,
    )
    seconds = min(run_in_turns(Command("beam_pipeline", ("build", "--help")))[0].seconds for _ in range(3))
    yield Row("`--help`", fast=f"{seconds:.2f} s", target="0.5 s", met=seconds <= 0.5)


def measure() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        return list(_scaling(Path(folder)))
