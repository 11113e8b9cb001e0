"""A worker's own copy of a model on a GPU."""

import functools
import threading
from typing import Any

from motionshards.errors import MachineError


class OnGpu:
    """Has the model's methods and attributes. The worker's threads take turns, so that memory suffices for each."""

    def __init__(self, model: Any) -> None:
        self._model, self._turn = model, threading.Lock()

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._model, name)
        if callable(value):
            return functools.partial(self._call, value)
        return value

    def _call(self, method: Any, *arguments: Any, **keywords: Any) -> Any:
        with self._turn:
            try:
                return method(*arguments, **keywords)
            except RuntimeError as error:
                if "CUDA error" not in str(error):
                    raise
                # Every later call in this process would fail too, and no episode is to blame.
                raise MachineError(f"the GPU failed ({str(error).splitlines()[0]}); run the build again") from error
