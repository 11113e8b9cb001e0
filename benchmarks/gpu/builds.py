"""Whole builds on the GPU, through stock Beam: the demo, and timed builds of plain video and of stereo."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.commands import build, run_in_turns
from benchmarks.gpu.cases import SIZE, made_up_frames
from benchmarks.gpu.checks import Finding, Subject
from benchmarks.gpu.load import busy_percentages
from motionshards.rendering.video_file import write_video

_LEAST_BUSY_PERCENT, _LEAST_OF_MODELS_RATE = 80, 0.8
_WORKING_PERCENT = 20
"""Loading the models keeps the GPU below this."""
_EPISODES_A_CORE, _ROUND_TRIPS = 2, 5
_DISPARITY_PX = 12


def _flags(flow: Subject, tracker: Subject) -> list[str]:
    return [
        *("--preset", "gpu", "--device", flow.device),
        *("--flow", flow.name, "--flow-weights", flow.weights),
        *("--tracker", tracker.name, "--tracker-weights", tracker.weights),
    ]


def _demo(folder: Path, flow: Subject) -> Finding:
    """With the tracker that follows the flow, since random weights would rightly be told that they are wrong."""
    flags = ["--preset", "gpu", "--flow", flow.name, "--flow-weights", flow.weights, "--tracker", "flow"]
    status = subprocess.run([sys.executable, "-m", "beam_pipeline", "demo", "--output", folder / "demo", *flags])
    return Finding(f"exit status {status.returncode}", status.returncode == 0)


def _episodes(folder: Path, count: int, stereo: bool) -> Path:
    """Copies of one episode, in which the made-up frames play back and forth."""
    there, first = made_up_frames(48), folder / "0"
    frames = np.concatenate([there, there[::-1]] * _ROUND_TRIPS)
    write_video(first / "left.mp4", frames)
    camera: dict[str, object] = {"frames": "left.mp4"}
    if stereo:
        write_video(first / "right.mp4", np.roll(frames, -_DISPARITY_PX, axis=2))
        intrinsics = [[300, 0, SIZE[0] / 2], [0, 300, SIZE[1] / 2], [0, 0, 1]]
        camera |= {"right": "right.mp4", "baseline_m": 0.06, "intrinsics": intrinsics}
    (first / "episode.json").write_text(json.dumps({"cameras": {"main": camera}}))
    for number in range(1, count):
        shutil.copytree(first, folder / str(number))
    return folder


def _timed(inputs: Path, flags: Sequence[str], device: str, models_fps: float) -> Finding:
    """From the GPU's first work to its last, so that starting up and packing are left out."""
    with busy_percentages(device) as busy:
        [run] = run_in_turns(build(inputs.with_name("output"), inputs, *flags))
    working = np.flatnonzero(np.array(busy) > _WORKING_PERCENT)
    during = busy[working[0] : working[-1] + 1]
    fps = run.frames / (run.seconds * len(during) / len(busy))
    return Finding(
        f"{fps:.0f} frames a second, {np.mean(during):.0f}% busy, {fps / models_fps:.2f} of the models' own rate",
        bool(np.mean(during) >= _LEAST_BUSY_PERCENT and fps >= _LEAST_OF_MODELS_RATE * models_fps),
    )


def whole_builds(folder: Path, trained: Subject, flow: Subject, tracker: Subject, fps: float) -> dict[str, Finding]:
    """`trained` is a flow model with real weights. `fps` is the rate of `flow` and `tracker` alone, in turn."""
    findings = {"demo": _demo(folder, trained)}
    for name in "video", "stereo":
        inputs = _episodes(folder / name, _EPISODES_A_CORE * (os.cpu_count() or 1), stereo=name == "stereo")
        findings[name] = _timed(inputs, _flags(flow, tracker), flow.device, fps)
    return findings
