"""A model on a GPU that several processes call. One of them hosts it, and the others hold a proxy."""

import fcntl
import functools
import os
import tempfile
import threading
from collections.abc import Sequence
from typing import IO, Any

from motionshards.errors import MachineError
from motionshards.models.choice import ModelChoice


class HostedModel:
    """One copy of a model, on the first of `devices` that no other copy with the same `token` is on."""

    def __init__(self, choice: ModelChoice, devices: Sequence[str], token: str) -> None:
        device, self._claim = _claim(devices, token)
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


def _claim(devices: Sequence[str], token: str) -> tuple[str, IO[str] | None]:
    """A free device, and the locked file that keeps it taken for as long as it is open."""
    for device in devices if len(devices) > 1 else ():
        claim = open(os.path.join(tempfile.gettempdir(), f"motionshards-{token}-{device}"), "w")  # noqa: SIM115
        try:
            fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return device, claim
        except BlockingIOError:
            claim.close()
    return devices[0], None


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
