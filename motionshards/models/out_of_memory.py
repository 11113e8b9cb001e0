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
        gc.collect()
        if torch := sys.modules.get("torch"):
            torch.cuda.empty_cache()
        if size == 1:
            raise EpisodeError(f"out of memory even with one {unit} at a time: {fix}")
        size = (size + 1) // 2
        logging.getLogger(__name__).warning("Out of memory; retrying, with the %s count cut to %d", unit, size)


def in_batches(work: Callable[[slice], T], join: Callable[[list[T]], T], frames: int, batch: int, fix: str) -> T:
    """Joins what `work` gives for each `batch` of the frames, or for fewer at a time if that many do not fit."""

    def attempt(size: int) -> T:
        return join([work(slice(start, start + size)) for start in range(0, frames, size)])

    return with_halving(attempt, batch, "frame", fix)[0]
