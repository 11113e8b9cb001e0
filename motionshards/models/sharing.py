"""A model on a GPU that several processes call. One of them hosts it, and the others hold a proxy."""

import functools
import os
import tempfile
import threading
import weakref
from collections.abc import Sequence
from typing import Any

from motionshards.errors import MachineError
from motionshards.models.choice import ModelChoice
from motionshards.processes.locks import try_lock, unlock


class HostedModel:
    """One copy of a model, on the first of `devices` that no other copy with the same `token` is on."""

    def __init__(self, choice: ModelChoice, devices: Sequence[str], token: str) -> None:
        device = devices[0]
        for candidate in devices:
            claim = os.path.join(tempfile.gettempdir(), f"motionshards-{token}-{candidate}")
            if len(devices) > 1 and try_lock(claim):
                weakref.finalize(self, unlock, claim)
                device = candidate
                break
        self._model, self._turn = choice.load(device), threading.Lock()

    def describe(self, name: str) -> tuple[str, Any]:
        """Whether an attribute is a `method`, a `value` or `missing`, and the value."""
        if not hasattr(self._model, name):
            return "missing", None
        value = getattr(self._model, name)
        return ("method", None) if callable(value) else ("value", value)

    def call(self, name: str, *arguments: Any, **keywords: Any) -> Any:
        with self._turn:
            try:
                return getattr(self._model, name)(*arguments, **keywords)
            except RuntimeError as error:
                if "CUDA error" not in str(error):
                    raise
                # Every later call in this process would fail too, and no episode is to blame.
                raise MachineError(f"the GPU failed ({str(error).splitlines()[0]}); run the build again") from error


class StandIn:
    """Has the methods and attributes of the model behind a HostedModel, or behind a proxy of one."""

    def __init__(self, hosted: Any) -> None:
        self._hosted = hosted

    def __getattr__(self, name: str) -> Any:
        kind, value = self._ask("describe", name)
        if kind == "missing":
            raise AttributeError(name)
        return functools.partial(self._ask, "call", name) if kind == "method" else value

    def _ask(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        try:
            return getattr(self._hosted, method)(*arguments, **keywords)
        except (EOFError, ConnectionError) as error:
            raise MachineError("the process that holds the GPU's model has died; run the build again") from error
