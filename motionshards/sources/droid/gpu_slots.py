"""Bounds how many ZED cameras are open on each GPU, across all the processes of a machine."""

import contextlib
import os
import time
from collections.abc import Iterator

from motionshards.processes.isolation import still_working
from motionshards.processes.locks import POLL_S, locked, try_lock, unlock
from motionshards.sources.base import Reading


def _lock_path(gpu: int, slot: int | str) -> str:
    # Builds that each see other GPUs all call their first one 0.
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    card = visible[gpu].strip().replace("/", "-") if gpu < len(visible) else ""
    # Each decoder has a temporary folder of its own, so `tempfile` would give no shared place.
    folder = os.environ.get("TMPDIR") or "/tmp"
    return os.path.join(folder, f"motionshards-zed-{os.getuid()}-gpu{card or gpu}-{slot}.lock")


def gpu_numbers(reading: Reading) -> list[int]:
    return [0 if device == "cpu" else int(device.split(":")[1]) for device in reading.devices()]


def optimising(gpu: int) -> contextlib.AbstractContextManager[None]:
    """Waits until no other process is optimising a model for this GPU."""
    return locked(_lock_path(gpu, "model"))


@contextlib.contextmanager
def gpu_slot(reading: Reading) -> Iterator[int]:
    """Waits for a GPU of --device with room, and gives its number. A process that dies frees its slot."""
    gpus = gpu_numbers(reading)
    while True:
        for slot in range(reading.settings.zed_cameras_per_gpu):
            for gpu in gpus:
                if try_lock(_lock_path(gpu, slot)):
                    try:
                        yield gpu
                    finally:
                        unlock(_lock_path(gpu, slot))
                    return
        still_working()
        time.sleep(POLL_S)
