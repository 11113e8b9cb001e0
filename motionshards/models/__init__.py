"""The table of models. A model's module is imported only when it is chosen."""

import dataclasses
import pkgutil
from typing import Any, Literal

from motionshards.errors import UsageError
from motionshards.settings import Settings

Role = Literal["flow", "tracker", "depth"]


@dataclasses.dataclass(frozen=True)
class ModelEntry:
    target: str
    """`package.module:Class`."""
    licence: str
    commercial_use: bool | None
    needs_flow: bool = False
    """For a tracker: its class's own `needs_flow`, known here without importing it."""


MODELS: dict[Role, dict[str, ModelEntry]] = {
    "flow": {"dis": ModelEntry("motionshards.models.dis:DisFlow", "Apache-2.0", True)},
    "tracker": {
        "flow": ModelEntry(
            "motionshards.models.flow_tracker:FlowTracker", "Apache-2.0", True, needs_flow=True
        )
    },
    "depth": {"stereo": ModelEntry("motionshards.models.stereo:StereoDepth", "Apache-2.0", True)},
}


def model_name(role: Role, settings: Settings) -> str:
    """The model that the settings choose. Depth that a source records itself needs none."""
    name: str = getattr(settings, role)
    return "stereo" if role == "depth" and ":" not in name else name


def _model_class(role: Role, name: str) -> Any:
    try:
        return pkgutil.resolve_name(MODELS[role][name].target if name in MODELS[role] else name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"--{role} {name} cannot be imported: {error}") from error


def tracker_needs_flow(settings: Settings) -> bool:
    entry = MODELS["tracker"].get(settings.tracker) or _model_class("tracker", settings.tracker)
    return bool(getattr(entry, "needs_flow", False))


def load_model(role: Role, settings: Settings) -> Any:
    """Builds the chosen model, or raises UsageError with the fix."""
    return _model_class(role, model_name(role, settings))(settings)


def describe_model(role: Role, settings: Settings) -> dict[str, Any]:
    """The model's record in dataset.json. A resumed build must give the same one.

    This runs on the launcher, which may have no GPU.
    """
    name = model_name(role, settings)
    entry = MODELS[role].get(name, ModelEntry(name, "unknown", None))
    return {"name": name, "licence": entry.licence, "commercial_use": entry.commercial_use}


def check_model(role: Role, settings: Settings) -> None:
    """Raises UsageError unless the model can be loaded on this machine."""
    load_model(role, settings)
