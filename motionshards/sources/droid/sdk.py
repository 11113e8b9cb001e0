"""Finds Stereolabs' ZED SDK, and readies its neural depth model for this machine's GPUs."""

import importlib
import os
import subprocess
import sys
from typing import Any

from motionshards.errors import UsageError
from motionshards.processes.isolation import python_command, python_environment, still_working
from motionshards.sources.base import Reading
from motionshards.sources.droid.gpu_slots import gpu_numbers, optimising

DEFAULT_MAX_DEPTH_M = 2.0
_INSTALL = "install CUDA and Stereolabs' ZED SDK, then run its get_python_api.py (the pyzed on PyPI is unrelated)"


def load_sdk(needed_by: str, fault: type[Exception]) -> Any:
    try:
        return importlib.import_module("pyzed.sl")
    except ImportError as error:
        raise fault(f"{needed_by} needs pyzed.sl, which cannot be imported ({error}): {_INSTALL}") from error


def is_error(status: Any) -> bool:
    """The SDK's negative codes are warnings, with which the call has done its work."""
    return bool(status.value > 0)


def depth_mode(sl: Any, reading: Reading, fault: type[Exception]) -> Any:
    """Raises `fault` for settings with which the SDK can give no depth."""
    if reading.max_depth_m is None and (reading.min_depth_m or 0) >= DEFAULT_MAX_DEPTH_M:
        raise fault(f"--min-depth is past zed's limit of {DEFAULT_MAX_DEPTH_M:g} m; give --max-depth")
    if not hasattr(sl.DEPTH_MODE, reading.settings.zed_mode):
        raise fault(f"--zed-mode {reading.settings.zed_mode}: the installed ZED SDK has no such mode")
    return getattr(sl.DEPTH_MODE, reading.settings.zed_mode)


def optimise_model(sl: Any, mode: str, gpu: int, fault: type[Exception]) -> None:
    """Has the SDK compile the mode's model for a GPU, unless it has before. No time limit runs meanwhile."""
    # Older releases of the SDK lack this call, and optimise the model when a camera opens.
    if not mode.startswith("NEURAL") or not hasattr(sl, "optimize_ai_model"):
        return
    model = getattr(sl.AI_MODELS, f"{mode}_DEPTH")
    still_working(waiting=True)
    with optimising(gpu):
        if not sl.check_ai_model_status(model, gpu)["optimized"]:
            print(
                f"The ZED SDK is optimising its {mode} model for GPU {gpu}. This takes minutes, once.", file=sys.stderr
            )
            if is_error(status := sl.optimize_ai_model(model, gpu)):
                raise fault(
                    f"the ZED SDK cannot optimise its {mode} model for GPU {gpu}: {status.name}. A machine without "
                    "internet access needs the model in /usr/local/zed/resources"
                )
    still_working()


def check_machine(reading: Reading) -> None:
    if reading.depth != "zed":
        return
    depth_mode(load_sdk("--depth zed", UsageError), reading, UsageError)
    # In a child, since a process that has touched a GPU holds some of its memory until it exits.
    command = [*python_command(__name__), reading.settings.zed_mode, *map(str, gpu_numbers(reading))]
    child = subprocess.run(command, env=os.environ | python_environment(), stdout=subprocess.PIPE, text=True)
    if child.returncode:
        said = child.stdout.strip().rpartition("\n")[2]
        raise UsageError(f"--depth zed: {said or f'the ZED SDK crashed (status {child.returncode})'}")


def main() -> None:
    """The child of `check_machine`. Its arguments are the depth mode and the GPUs' numbers."""
    mode, *gpus = sys.argv[1:]
    try:
        for gpu in gpus:
            optimise_model(load_sdk("it", UsageError), mode, int(gpu), UsageError)
    except UsageError as error:
        print(error)
        sys.exit(1)
