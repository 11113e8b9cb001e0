"""Notices when Lightning or Accelerate is driving a stream.

Neither tells a dataset that it is there, and under both a stream that did not know would silently give the wrong
samples. So the stream looks at who is calling it. Neither package is imported unless the program has done so.
"""

import inspect
import sys
from typing import Any

from motionshards.errors import UsageError

_TRAINERS = (("lightning.pytorch", "Trainer"), ("pytorch_lightning", "Trainer"))
_SHARERS = (("accelerate.data_loader", "DataLoaderDispatcher"), ("accelerate.data_loader", "IterableDatasetShard"))


def _caller(classes: tuple[tuple[str, str], ...]) -> Any:
    """The object of one of these classes in whose method we are, if any. A forked worker has its parent's callers."""
    kinds = tuple(getattr(sys.modules[module], name) for module, name in classes if module in sys.modules)
    frame = inspect.currentframe() if kinds else None
    while frame:
        if frame.f_code.co_varnames[:1] == ("self",) and isinstance(caller := frame.f_locals.get("self"), kinds):
            return caller
        frame = frame.f_back
    return None


def lightning_epoch() -> int | None:
    """The epoch of the Lightning `Trainer` that is training on the stream. It never calls a dataset's `set_epoch`."""
    trainer = _caller(_TRAINERS)
    if trainer is None or not trainer.training:
        return None
    # `current_epoch` lags on resuming, where the loader is started before the checkpoint's epoch is counted as over.
    epochs = trainer.fit_loop.epoch_progress.current
    return epochs.started if trainer.is_last_batch else epochs.processed


def refuse_second_sharing(world_size: int) -> None:
    """A prepared loader shares a stream out among the ranks, so the stream must not have done so already."""
    if world_size > 1 and _caller(_SHARERS) is not None:
        raise UsageError(
            f"this stream already gives each of {world_size} ranks its own share, and Accelerate's `prepare` would "
            "share that out again and lose the rest. Leave the DataLoader out of `accelerator.prepare`, and move each "
            "batch with `accelerate.utils.send_to_device`. If the loader must be prepared, make the stream with "
            "rank=0 and world_size=1, and count `epoch_samples` over all ranks"
        )
