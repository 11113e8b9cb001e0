"""How busy a GPU is."""

import contextlib
import subprocess
import tempfile
from collections.abc import Iterator

import torch


@contextlib.contextmanager
def busy_percentages(gpu: str) -> Iterator[list[float]]:
    """After the block, holds what nvidia-smi saw of the GPU's load, ten times a second."""
    identity = f"GPU-{torch.cuda.get_device_properties(gpu).uuid}"
    query = ["--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=100"]
    samples: list[float] = []
    with tempfile.TemporaryFile("w+") as log:
        with subprocess.Popen(["nvidia-smi", f"--id={identity}", *query], stdout=log) as watcher:
            try:
                yield samples
            finally:
                watcher.terminate()
        log.seek(0)
        samples += [float(line) for line in log if line.strip().isdecimal()]
