"""Checks every learned model on CUDA: python -m benchmarks.gpu [MODEL[=WEIGHTS] ...]

A model that is given no weights gets random ones. WEIGHTS is a file, or a folder for the models of transformers.
The exit status is 1 if a check fails.
"""

import argparse
import importlib.util
import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch

from benchmarks.gpu import checks
from benchmarks.gpu.cases import CASES
from benchmarks.gpu.checks import Check, Finding, Subject
from motionshards.errors import UsageError
from motionshards.models.devices import local_devices

COLUMNS = {
    "float32": "float32 against the CPU",
    "float16": "float16 against the CPU",
    "compile": "`--compile` against plain",
    "memory": "Memory",
    "short": "With 60% of that",
    "speed": "Frames a second",
    "compiled speed": "The same, compiled",
}
_BYTES_A_PROCESS = 8e9


def _run(tasks: list[tuple[Check, Subject]], at_once: int, findings: dict[str, dict[str, Finding]]) -> None:
    """Each check has a process of its own, so that one fault does not hide the others."""
    with ProcessPoolExecutor(at_once, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for (_, subject), found in zip(tasks, pool.map(checks.attempt, *zip(*tasks, strict=True)), strict=True):
            findings[subject.name] |= found


def _subject(name: str, weights: str, device: str, folder: str) -> Subject:
    torch.manual_seed(0)
    return Subject(name, weights or str(CASES[name].save_random(Path(tempfile.mkdtemp(dir=folder)))), device)


def _cell(finding: Finding | None) -> str:
    return "**error**" if finding is None else finding.text if finding.passed else f"**{finding.text}: fails**"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL[=WEIGHTS]", help=f"Of {', '.join(CASES)}; all by default.")
    weights = dict(each.partition("=")[::2] for each in parser.parse_args().models or CASES)
    if unknown := weights.keys() - CASES.keys():
        parser.error(f"there is no model {min(unknown)}")
    try:
        device = local_devices("cuda")[0]
    except UsageError as error:
        parser.error(str(error))
    started, gpu = time.monotonic(), torch.cuda.get_device_properties(device)
    installed = [name for name in weights if importlib.util.find_spec(CASES[name].package)]
    if not installed:
        parser.error("none of these models' packages is installed")
    findings: dict[str, dict[str, Finding]] = {name: {} for name in installed}
    with tempfile.TemporaryDirectory() as folder:
        subjects = [_subject(name, weights[name], device, folder) for name in installed]
        at_once = max(1, min(os.cpu_count() or 1, int(gpu.total_memory / _BYTES_A_PROCESS)))
        together = (checks.compiled, checks.agreement, checks.short_of_memory)
        _run([(check, subject) for check in together for subject in subjects], at_once, findings)
        _run([(checks.speed, subject) for subject in subjects], 1, findings)

    print(f"{gpu.name}, torch {torch.__version__}, {time.monotonic() - started:.0f} s\n")
    print(f"| Model | Weights | {' | '.join(COLUMNS.values())} |\n" + "|---" * (len(COLUMNS) + 2) + "|")
    for name, given in weights.items():
        cells = [_cell(findings[name].get(column)) for column in COLUMNS] if name in findings else ["not installed"]
        print(f"| `{name}` | {'given' if given else 'random'} | {' | '.join(cells)} |")
    passed = all(len(each) == len(COLUMNS) and all(one.passed for one in each.values()) for each in findings.values())
    sys.exit(0 if passed else "A check failed")


if __name__ == "__main__":
    main()
