"""What is asked of one model."""

import dataclasses
import gc
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from benchmarks.gpu.cases import CASES, made_up_frames
from benchmarks.gpu.load import busy_percentages
from motionshards.errors import EpisodeError
from motionshards.models.table import load_model
from motionshards.schema.arrays import Array
from motionshards.settings import Settings

SHORT_CLIP, WHOLE_CLIP = 4, 48
_TIMED_S = 4
_LEAST_FPS = {"raft": 280}
"""On an H100."""


@dataclasses.dataclass(frozen=True)
class Finding:
    text: str
    passed: bool = True
    fps: float = 0


@dataclasses.dataclass(frozen=True)
class Subject:
    name: str
    weights: str
    device: str

    def model(self, **changes: Any) -> Any:
        case = CASES[self.name]
        chosen = (
            {case.role: self.weights}
            if case.in_folder
            else {case.role: self.name, f"{case.role}_weights": self.weights}
        )
        return load_model(case.role, Settings(**{**chosen, **case.settings, "device": self.device} | changes))

    def run(self, model: Any, frames: int) -> Array:
        return CASES[self.name].run(model, made_up_frames(frames))

    def compared(self, result: Array, expected: Array, half: bool) -> Finding:
        case = CASES[self.name]
        error = case.difference(result, expected)
        return Finding(f"{error:.2g} {case.unit}", error <= (case.float16_limit if half else case.float32_limit))


def agreement(subject: Subject) -> dict[str, Finding]:
    expected = subject.run(subject.model(device="cpu"), SHORT_CLIP)
    return {
        precision: subject.compared(
            subject.run(subject.model(precision=precision), SHORT_CLIP), expected, half=precision == "float16"
        )
        for precision in ("float32", "float16")
    }


def compiled(subject: Subject) -> dict[str, Finding]:
    plain, fast = (subject.run(subject.model(compile=each), WHOLE_CLIP) for each in (False, True))
    return {"compile": subject.compared(fast, plain, half=True)}


def short_of_memory(subject: Subject) -> dict[str, Finding]:
    """With 60% of the memory that it would take, a model must split its work or say what to lower, and then go on."""
    model = subject.model(flow_memory=1000)
    idle = torch.cuda.memory_allocated()
    expected = subject.run(model, WHOLE_CLIP)
    peak, total = torch.cuda.max_memory_allocated(), torch.cuda.get_device_properties(subject.device).total_memory
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction((idle + 0.6 * (peak - idle)) / total)
    try:
        outcome = "splits its work, " + subject.compared(subject.run(model, WHOLE_CLIP), expected, half=True).text
    except EpisodeError as error:
        if "out of memory" not in str(error):
            raise
        outcome = "says so"
    torch.cuda.set_per_process_memory_fraction(1.0)
    was_short = torch.cuda.memory_stats()["num_ooms"] > 0
    recovered = subject.compared(subject.run(model, WHOLE_CLIP), expected, half=True).passed
    return {"memory": Finding(f"{peak / 1e9:.1f} GB"), "short": Finding(outcome, was_short and recovered)}


def _speed(subject: Subject, **changes: Any) -> Finding:
    model, rgb, run = subject.model(**changes), made_up_frames(WHOLE_CLIP), CASES[subject.name].run
    run(model, rgb)
    with busy_percentages(subject.device) as busy:
        start, frames = time.perf_counter(), 0
        while (seconds := time.perf_counter() - start) < _TIMED_S:
            run(model, rgb)
            frames += len(rgb)
    fps = frames / seconds
    return Finding(f"{fps:.0f} ({np.mean(busy):.0f}% busy)", fps >= _LEAST_FPS.get(subject.name, 0), fps)


def speed(subject: Subject) -> dict[str, Finding]:
    return {"speed": _speed(subject), "compiled speed": _speed(subject, compile=True)}


Check = Callable[[Subject], dict[str, Finding]]


def attempt(check: Check, subject: Subject) -> dict[str, Finding]:
    try:
        return check(subject)
    except Exception:
        print(f"{subject.name}, {check.__name__}:", traceback.format_exc(), file=sys.stderr)
        return {}
