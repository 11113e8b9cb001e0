"""Which devices --device means on this machine."""

import contextlib
import functools
import itertools
import os
from collections.abc import Iterator

from motionshards.errors import UsageError
from motionshards.processes.isolation import ChildProcess
from motionshards.processes.locks import try_lock

BYTES_A_WORKER = 5e9
"""Of a GPU's memory: CUDA's own share, a copy of each model, and a batch of the default size."""
_ASKING_TIMEOUT_S = 300


def local_devices(device: str) -> list[str]:
    """`cpu`, or each `cuda:N` that `device` stands for. No GPU memory is taken."""
    if device == "cpu":
        return ["cpu"]
    try:
        import torch
    except ImportError as error:
        raise UsageError(f"--device {device} needs torch: pip install 'motionshards[torch]'") from error
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if not gpus:
        raise UsageError(
            f"--device {device}: torch {torch.__version__} finds no GPU on this machine. Check the NVIDIA "
            "driver and CUDA_VISIBLE_DEVICES, or use --device cpu or --preset cpu"
        )
    if device != "cuda" and device not in gpus:
        raise UsageError(f"--device {device}: this machine has only {', '.join(gpus)}")
    return gpus if device == "cuda" else [device]


@functools.cache
def own_device(device: str, team: str) -> str:
    """This process's one of the devices. The processes of a team take them in turn, and keep theirs until they end."""
    devices = local_devices(device)
    if len(devices) == 1:
        return devices[0]
    # Each decoder has a temporary folder of its own, so `tempfile` would give no shared place.
    start = os.path.join(os.environ.get("TMPDIR") or "/tmp", f"motionshards-{team}-{os.getuid()}")
    turn = next(turn for turn in itertools.count() if try_lock(f"{start}-{turn}.lock"))
    return devices[turn % len(devices)]


def workers_that_fit(device: str) -> int:
    """How many workers the GPUs have room for, if each gets as many as the fullest one can take."""
    # In a child, since a process that has touched a GPU holds some of its memory until it exits.
    with contextlib.closing(ChildProcess()) as child:
        free_bytes = list(child.stream(_free_bytes, device, timeout_s=_ASKING_TIMEOUT_S))
    return len(free_bytes) * max(1, int(min(free_bytes) // BYTES_A_WORKER))


def _free_bytes(device: str) -> Iterator[int]:
    import torch

    for each in local_devices(device):
        yield torch.cuda.mem_get_info(each)[0]
