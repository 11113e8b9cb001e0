"""How a torch model runs: its device, precision and compilation."""

import contextlib
from collections.abc import Iterator

import numpy as np
import torch

from motionshards.errors import EpisodeError
from motionshards.models.devices import local_devices
from motionshards.models.settings import ModelSettings
from motionshards.schema.arrays import Array

_SHARE_OF_FREE_MEMORY = 0.25
"""Other workers use the same GPU."""


class Runtime:
    def __init__(self, settings: ModelSettings) -> None:
        self.device = torch.device(local_devices(settings.device)[0])
        self._half = settings.precision == "float16"
        self._compile = settings.compile

    def prepare(self, network: torch.nn.Module, *hot_parts: torch.nn.Module) -> None:
        """Readies `network` for inference. `hot_parts` of it are what --compile compiles."""
        network.eval().requires_grad_(False).to(self.device)
        if self._compile:
            for part in hot_parts:
                part.compile()

    @contextlib.contextmanager
    def inference(self) -> Iterator[None]:
        threads = torch.get_num_threads()
        # Sums depend on the number of threads, and a sample's bytes must not. Workers use the other cores.
        torch.set_num_threads(1)
        try:
            with torch.no_grad():
                yield
        finally:
            torch.set_num_threads(threads)

    def batch_bytes(self) -> float:
        """The memory for one batch. A CPU gains nothing from batches, and its rounding would depend on their size."""
        if self.device.type == "cpu":
            return 0
        cached = torch.cuda.memory_reserved(self.device) - torch.cuda.memory_allocated(self.device)
        return cached + _SHARE_OF_FREE_MEMORY * torch.cuda.mem_get_info(self.device)[0]

    def mixed_precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.float16, enabled=self._half)

    def upload(self, rgb: Array) -> torch.Tensor:
        """(T,H,W,3) uint8 to (T,3,H,W) float32 in 0–255. It travels as uint8, a quarter of the size."""
        return torch.tensor(np.ascontiguousarray(rgb), device=self.device).permute(0, 3, 1, 2).float()

    def download(self, result: torch.Tensor, out: Array | None = None) -> Array:
        """A float32 array, which is `out` if that is given."""
        if not result.isfinite().all():
            fix = "try --precision float32" if self._half else "check its weights"
            raise EpisodeError(f"the model gave values that are not finite: {fix}")
        if out is None:
            out = np.empty(result.shape, np.float32)
        torch.from_numpy(out).copy_(result.float().contiguous())
        return out
