"""Whole commands beside the baseline and the floor."""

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


def _whole(
    name: str, repeats: int, folder: Path, script: str, inputs: Path, calibration: Path | None = None
) -> Iterator[Row]:
    """`repeats` is how often `fast` is held against its floor."""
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
        "2× as fast; at most 4×",
        base_ms >= 2 * fast_ms and best_ms <= 4 * fast_ms,
    )
    ratios = sorted(whole.seconds / least.seconds for whole, least in pairs)
    ratio, spread = statistics.median(ratios), f" (median of {repeats}, {ratios[0]:.2f} to {ratios[-1]:.2f})"
    figure = f"{ratio:.2f}×" + spread * (repeats > 1)
    yield Row(f"{name}: time over the floor", fast=figure, target="at most 1.25×", met=ratio <= 1.25)
    yield Row(f"{name}: each stage's share", fast=_shares(alone))
    added = alone.stages["quality"] / (sum(alone.stages.values()) - alone.stages["quality"])
    yield Row(f"{name}: time added by quality scores", fast=f"{added:.1%}", target="at most 5%", met=added <= 0.05)


def measure() -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        return [
            *_whole("EgoDex", 1, folder, "benchmarks.baseline", workloads.egodex(folder / "egodex", 16)),
            *_whole(
                "DROID stereo", 5, folder, "benchmarks.stereo_baseline", *workloads.droid(folder / "droid", 50, 10)
            ),
        ]
