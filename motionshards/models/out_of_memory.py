"""Retries work in smaller pieces when memory runs out."""

import gc
import logging
import sys
from collections.abc import Callable
from typing import TypeVar

from motionshards.errors import EpisodeError

T = TypeVar("T")
# Torch's CPU allocator, cuBLAS and cuDNN report a shortage as a plain RuntimeError.
_SIGNS = ("out of memory", "can't allocate memory", "_alloc_failed", "_allocation_failed")


def with_halving(attempt: Callable[[int], T], size: int, unit: str, fix: str) -> tuple[T, int]:
    """The result of `attempt(size)`, with `size` halved until it fits, and the size that did."""
    while True:
        try:
            return attempt(size), size
        except (MemoryError, RuntimeError) as error:
            if isinstance(error, RuntimeError) and not any(sign in str(error).lower() for sign in _SIGNS):
                raise
        # Only here, past the handler, has the traceback let go of the attempt's tensors.
        _release_memory()
        if size == 1:
            raise EpisodeError(f"out of memory even with one {unit} at a time: {fix}")
        size = (size + 1) // 2
        logging.getLogger(__name__).warning("Out of memory; retrying, with the %s count cut to %d", unit, size)


def _release_memory() -> None:
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
