"""Finds Stereolabs' ZED SDK, and readies its neural depth model for this machine's GPUs."""

import contextlib
import importlib
import sys
from collections.abc import Iterator
from typing import Any

from motionshards.errors import EpisodeError, UsageError
from motionshards.processes.isolation import ChildDied, ChildHung, ChildProcess, still_working
from motionshards.sources.base import Reading
from motionshards.sources.droid.gpu_slots import gpu_numbers, optimising

DEFAULT_MAX_DEPTH_M = 2.0
_TIMEOUT_S = 300
_INSTALL = "install CUDA and Stereolabs' ZED SDK, then run its get_python_api.py (the pyzed on PyPI is unrelated)"


def load_sdk(needed_by: str) -> Any:
    try:
        return importlib.import_module("pyzed.sl")
    except ImportError as error:
        raise EpisodeError(f"{needed_by} needs pyzed.sl, which cannot be imported ({error}): {_INSTALL}") from error


def is_error(status: Any) -> bool:
    """The SDK's negative codes are warnings, with which the call has done its work."""
    return bool(status.value > 0)


def depth_mode(sl: Any, reading: Reading) -> Any:
    """Raises EpisodeError for settings with which the SDK can give no depth."""
    if reading.max_depth_m is None and (reading.min_depth_m or 0) >= DEFAULT_MAX_DEPTH_M:
        raise EpisodeError(f"--min-depth is past zed's limit of {DEFAULT_MAX_DEPTH_M:g} m; give --max-depth")
    if not hasattr(sl.DEPTH_MODE, reading.settings.zed_mode):
        raise EpisodeError(f"--zed-mode {reading.settings.zed_mode}: the installed ZED SDK has no such mode")
    return getattr(sl.DEPTH_MODE, reading.settings.zed_mode)


def optimise_model(sl: Any, mode: str, gpu: int) -> None:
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
                raise EpisodeError(
                    f"the ZED SDK cannot optimise its {mode} model for GPU {gpu}: {status.name}. A machine without "
                    "internet access needs the model in /usr/local/zed/resources"
                )
    still_working()


def _optimise_all(mode: str, gpus: list[int]) -> Iterator[None]:
    for gpu in gpus:
        optimise_model(load_sdk("it"), mode, gpu)
        yield


def check_machine(reading: Reading) -> None:
    if reading.depth != "zed":
        return
    try:
        depth_mode(load_sdk("it"), reading)
        # In a child, since a process that has touched a GPU holds some of its memory until it exits.
        with contextlib.closing(ChildProcess()) as child:
            list(child.stream(_optimise_all, reading.settings.zed_mode, gpu_numbers(reading), timeout_s=_TIMEOUT_S))
    except EpisodeError as error:
        raise UsageError(f"--depth zed: {error}") from error
    except (ChildDied, ChildHung) as error:
        raise UsageError(f"--depth zed: the ZED SDK {error}") from error
