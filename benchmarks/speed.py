"""Whole commands beside the baseline and the floor."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import workloads
from benchmarks.commands import Command, Run, build, run_in_turns
from benchmarks.table import Row
from motionshards.isolation import python_environment


def _shares(run: Run) -> str:
    total = sum(run.stages.values())
    return ", ".join(f"{stage} {spent / total:.0%}" for stage, spent in sorted(run.stages.items(), key=lambda s: -s[1]))


def _whole(name: str, folder: Path, script: str, inputs: Path, calibration: Path | None = None) -> Iterator[Row]:
    flags, output = ["--droid-calibration", calibration] if calibration else [], folder / "output"
    videos = sorted(inputs.rglob("*.mp4"))
    fast, floor, best, baseline = run_in_turns(
        build(output, inputs, *flags, turn_s=1.2),
        Command("benchmarks.floor", (inputs, *flags[1:]), python_environment()),
        build(folder / "best", inputs, *flags, "--quality", "best", turn_s=3),
        Command(script, (*videos, "--output", folder / "baseline"), turn_s=3),
    )
    # A stage's time would include the pauses, so the shares come from runs of their own.
    [fast_alone], [best_alone] = (
        run_in_turns(build(output, inputs, *flags, "--quality", quality)) for quality in ("fast", "best")
    )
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
    yield Row(f"{name}: each stage's share", fast=_shares(fast_alone), best=_shares(best_alone))
    added = fast_alone.stages["quality"] / (sum(fast_alone.stages.values()) - fast_alone.stages["quality"])
    yield Row(f"{name}: time added by quality scores", fast=f"{added:.1%}", target="at most 5%", met=added <= 0.05)


def measure() -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        return [
            *_whole("EgoDex", folder, "benchmarks.baseline", workloads.egodex(folder / "egodex", 16)),
            *_whole("DROID stereo", folder, "benchmarks.stereo_baseline", *workloads.droid(folder / "droid", 50, 10)),
        ]
