"""Checks every learned model on CUDA, and then whole builds: python -m benchmarks.gpu [MODEL[=WEIGHTS] ...]

A model that is given no weights gets random ones. WEIGHTS is a file, or a folder for the models of transformers.
The builds need trained weights for raft-small, and the package of a learned tracker.
The exit status is 1 if a check fails.

It needs no network. `pip download -d wheels '.[bootstapir,sam2,depth]'` gathers what a machine needs, except for the
tracker's own package.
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
from benchmarks.gpu.builds import whole_builds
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


def _builds(
    subjects: dict[str, Subject], weights: dict[str, str], findings: dict[str, dict[str, Finding]], folder: Path
) -> dict[str, Finding]:
    timed = [name for name in subjects if "speed" in findings[name]]
    trackers = [name for name in timed if CASES[name].role == "tracker"]
    if not (weights.get("raft-small") and "raft-small" in timed and trackers):
        return {"not run": Finding("it needs raft-small=WEIGHTS and a learned tracker", passed=False)}
    flow = "raft" if "raft" in timed else "raft-small"
    fps = 1 / sum(1 / findings[name]["speed"].fps for name in (flow, trackers[0]))
    return whole_builds(folder, subjects["raft-small"], subjects[flow], subjects[trackers[0]], fps)


def _cell(finding: Finding | None) -> str:
    return "**error**" if finding is None else finding.text if finding.passed else f"**{finding.text}: fails**"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL[=WEIGHTS]", help=f"Of {', '.join(CASES)}; all by default.")
    parser.add_argument("--all", action="store_true", help="Check the models that are not named too.")
    arguments = parser.parse_args()
    weights = dict(each.partition("=")[::2] for each in arguments.models)
    if arguments.all or not weights:
        weights = dict.fromkeys(CASES, "") | weights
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
        builds = _builds({subject.name: subject for subject in subjects}, weights, findings, Path(folder))

    print(f"{gpu.name}, torch {torch.__version__}, {time.monotonic() - started:.0f} s\n")
    print(f"| Model | Weights | {' | '.join(COLUMNS.values())} |\n" + "|---" * (len(COLUMNS) + 2) + "|")
    for name, given in weights.items():
        cells = [_cell(findings[name].get(column)) for column in COLUMNS] if name in findings else ["not installed"]
        print(f"| `{name}` | {'given' if given else 'random'} | {' | '.join(cells)} |")
    passed = all(len(each) == len(COLUMNS) and all(one.passed for one in each.values()) for each in findings.values())
    for name, finding in builds.items():
        print(f"\nWhole build, {name}: {_cell(finding)}")
    passed = passed and all(finding.passed for finding in builds.values())
    sys.exit(0 if passed else "A check failed")


if __name__ == "__main__":
    main()
