"""Carries a model's identity from the launcher to the workers."""

import dataclasses
from typing import Any

from motionshards.errors import UsageError
from motionshards.models.devices import own_device
from motionshards.models.on_gpu import OnGpu
from motionshards.models.settings import ModelSettings
from motionshards.models.table import Role, load_model, model_name, weights_sha256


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
