"""Carries a model's identity from the launcher to the workers, each of which loads its own copy."""

import dataclasses
import functools
import threading
from typing import Any

from motionshards.errors import MachineError, UsageError
from motionshards.models.devices import own_device
from motionshards.models.settings import ModelSettings
from motionshards.models.table import Role, load_model, model_name, weights_sha256


class OnGpu:
    """Stands for a model on a GPU. The worker's threads take turns, so that memory suffices for each."""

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


@dataclasses.dataclass(frozen=True)
class ModelChoice:
    role: Role
    settings: ModelSettings
    weights_sha256: str | None
    """As the launcher found them, and as dataset.json records them."""

    def load(self, team: str = "workers") -> Any:
        """This process's own copy. `team` names the processes among which a machine's GPUs are shared out."""
        settings = dataclasses.replace(self.settings, device=own_device(self.settings.device, team))
        if weights_sha256(self.role, settings) != self.weights_sha256:
            raise UsageError(
                f"this worker's weights for --{self.role} {model_name(self.role, settings)} differ from "
                f"those that dataset.json records; give one unchanging file with --{self.role}-weights"
            )
        model = load_model(self.role, settings)
        return model if settings.device == "cpu" else OnGpu(model)
