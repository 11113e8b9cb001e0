"""Whole commands beside the baseline and the floor.

Commands that are compared take turns on the cores while the others are paused, so that a machine whose speed drifts
slows them alike. The ratio to the floor leaves start-up out, by subtracting each command's time on two tiny videos.
"""

import shutil
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import workloads
from benchmarks.commands import Command, Run, build, run_in_turns
from benchmarks.table import Row
from motionshards.processes.isolation import python_environment


def _shares(run: Run) -> str:
    total = sum(run.stages.values())
    return ", ".join(f"{stage} {spent / total:.0%}" for stage, spent in sorted(run.stages.items(), key=lambda s: -s[1]))


def _medians(*commands: Command) -> list[float]:
    """Of five runs each, one command after another."""
    turns = [[run_in_turns(command)[0].seconds for command in commands] for _ in range(5)]
    return [statistics.median(seconds) for seconds in zip(*turns, strict=True)]


def _start_up(folder: Path) -> tuple[list[Row], tuple[float, float]]:
    """Builds with next to no work. Also gives the seconds of a build on two workers, and of the floor."""
    inputs = workloads.tiny_videos(folder / "tiny")
    one, two, floor = _medians(
        build(folder / "output", inputs, "--workers", 1),
        build(folder / "output", inputs, "--workers", 2),
        Command("benchmarks.floor", (inputs,), python_environment()),
    )
    rows = [Row("Start-up and finish on one worker", fast=f"{one:.1f} s"), Row("The same on two", fast=f"{two:.1f} s")]
    return rows, (two, floor)


def _whole(
    name: str,
    least_ratio: float,
    repeats: int,
    start_up_s: tuple[float, float],
    folder: Path,
    script: str,
    inputs: Path,
    calibration: Path | None = None,
) -> Iterator[Row]:
    """`repeats` is how often `fast` is held against its floor; `start_up_s` is left out of those two there."""
    flags, videos = ["--droid-calibration", calibration] if calibration else [], sorted(inputs.rglob("*.mp4"))
    pair = (
        build(folder / "fast", inputs, *flags, turn_s=0.6),
        Command("benchmarks.floor", (inputs, *flags[1:]), python_environment(), turn_s=0.5),
    )
    fast, floor, best, baseline = run_in_turns(
        *pair,
        build(folder / "best", inputs, *flags, "--quality", "best", turn_s=1.5),
        Command(script, (*videos, "--output", folder / "baseline"), turn_s=1.5),
    )
    pairs = [[fast, floor], *(run_in_turns(*pair) for _ in range(repeats - 1))]
    [alone] = run_in_turns(pair[0])  # A stage's time would include the pauses.
    shutil.rmtree(folder / "baseline")
    base_ms, fast_ms, best_ms = (1000 * run.seconds / fast.frames for run in (baseline, fast, best))
    yield Row(
        f"Whole command, {fast.frames:,} {name} frames",
        f"{base_ms:.1f} ms a frame",
        f"{fast_ms:.1f} ms, {base_ms / fast_ms:.2f}× as fast",
        f"{best_ms:.1f} ms, {best_ms / fast_ms:.2f}× `fast`'s time",
        f"{least_ratio}× as fast; at most 4×",
        base_ms >= least_ratio * fast_ms and best_ms <= 4 * fast_ms,
    )
    ratios = sorted((whole.seconds - start_up_s[0]) / (least.seconds - start_up_s[1]) for whole, least in pairs)
    ratio, spread = statistics.median(ratios), f" (median of {repeats}, {ratios[0]:.2f} to {ratios[-1]:.2f})"
    figure = f"{ratio:.2f}×" + spread * (repeats > 1)
    yield Row(f"{name}: time over the floor, without start-up", fast=figure, target="at most 1.25×", met=ratio <= 1.25)
    yield Row(f"{name}: each stage's share", fast=_shares(alone))
    added = alone.stages["quality"] / (sum(alone.stages.values()) - alone.stages["quality"])
    yield Row(f"{name}: time added by quality scores", fast=f"{added:.1%}", target="at most 5%", met=added <= 0.05)


def measure() -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        start_up, seconds = _start_up(folder)
        egodex, droid = workloads.egodex(folder / "egodex", 16), workloads.droid(folder / "droid", 50, 10)
        return [
            *_whole("EgoDex", 1.5, 1, seconds, folder, "benchmarks.baseline", egodex),
            *_whole("DROID stereo", 1.8, 3, seconds, folder, "benchmarks.stereo_baseline", *droid),
            *start_up,
        ]
