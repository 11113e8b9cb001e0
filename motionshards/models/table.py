"""The table of models. A model's module is imported only when it is chosen."""

import contextlib
import dataclasses
import pkgutil
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from motionshards.errors import UsageError
from motionshards.models.checkpoint import Checkpoint, Signature
from motionshards.models.devices import local_devices
from motionshards.models.hub_depth_files import DEPTH_ANYTHING, depth_files
from motionshards.models.segmenter_settings import SAM2_REPOSITORIES
from motionshards.models.settings import ModelSettings, is_plug_in
from motionshards.models.weights import Download, HubFile, Pretrained, fetch_published, fetch_weights, sha256
from motionshards.processes.isolation import ChildDied, ChildHung, ChildProcess

Role = str
"""The setting that chooses a model: a key of MODELS."""
METHODS = {"flow": "flow", "tracker": "track", "depth": "depth", "segmenter": "segment"}
"""What a model of each role is called through."""
_LOAD_TIMEOUT_S = 1800


@dataclasses.dataclass(frozen=True)
class ModelEntry:
    target: str
    """`package.module:Class`."""
    licence: str
    commercial_use: bool | None
    needs_flow: bool = False
    """For a tracker: its class's own `needs_flow`, known here without importing it."""
    extra: str | None = None
    """The extra of this package that installs what the model imports."""
    published: Download | HubFile | Pretrained | None = None
    signature: Signature | None = None
    learned: bool = True
    """Whether it takes weights and a device, and so runs through RunInference."""
    has_gpu_version: bool = False
    """Whether it moves to a GPU, and to RunInference, when --device names one, although it is not learned."""


def _raft(file: str, encoder_shape: tuple[int, ...], trained_on: str) -> ModelEntry:
    return ModelEntry(
        "motionshards.models.raft:RaftFlow",
        f"BSD-3-Clause, and the terms of the weights' training sets: {trained_on}",
        None,
        extra="torch",
        published=Download(f"https://download.pytorch.org/models/{file}"),
        signature=("feature_encoder.conv.weight", encoder_shape),
    )


def sam2_files(name: str) -> Pretrained:
    return Pretrained(f"--segmenter {name}", SAM2_REPOSITORIES.get(name, name), "sam2")


def _pretrained(target: str, files: Pretrained, under_apache: Collection[str]) -> ModelEntry:
    """Only the weights that we list are known to be under the model's own licence."""
    licence, commercial_use = ("Apache-2.0", True) if files.location in under_apache else ("unknown", None)
    return ModelEntry(target, licence, commercial_use, extra=files.extra, published=files)


def _sam2(name: str) -> ModelEntry:
    return _pretrained("motionshards.models.sam2:Sam2", sam2_files(name), SAM2_REPOSITORIES.values())


def _hub_depth(name: str) -> ModelEntry:
    return _pretrained("motionshards.models.hub_depth:HubDepth", depth_files(name), [DEPTH_ANYTHING])


MODELS: dict[Role, dict[str, ModelEntry]] = {
    "flow": {
        "dis": ModelEntry("motionshards.models.dis:DisFlow", "Apache-2.0", True, learned=False),
        "raft": _raft(
            "raft_large_C_T_SKHT_V2-ff5fadd5.pth",
            (256, 128, 1, 1),
            "FlyingChairs, FlyingThings3D, Sintel, KITTI and HD1K",
        ),
        "raft-small": _raft("raft_small_C_T_V2-01064c6d.pth", (128, 96, 1, 1), "FlyingChairs and FlyingThings3D"),
    },
    "tracker": {
        "flow": ModelEntry(
            "motionshards.models.flow_tracker:FlowTracker", "Apache-2.0", True, needs_flow=True, learned=False
        ),
        "cotracker": ModelEntry(
            "motionshards.models.cotracker3:CoTracker",
            "CC-BY-NC-4.0",
            False,
            extra="cotracker",
            published=HubFile("facebook/cotracker3", "scaled_offline.pth"),
            signature=("time_emb", (1, 60, 1110)),
        ),
        "bootstapir": ModelEntry(
            "motionshards.models.bootstapir:BootsTapir",
            "Apache-2.0",
            True,
            extra="bootstapir",
            published=Download(
                "https://storage.googleapis.com/dm-tapnet/bootstap/bootstapir_checkpoint_v2.pt", size=218_886_140
            ),
            signature=("extra_convs.blocks.4.conv.weight", (1024, 256, 3, 3)),
        ),
    },
    "depth": {
        "stereo": ModelEntry(
            "motionshards.models.stereo:StereoDepth", "Apache-2.0", True, learned=False, has_gpu_version=True
        ),
        "depth-anything": _hub_depth("depth-anything"),
    },
    "segmenter": {name: _sam2(name) for name in SAM2_REPOSITORIES},
}


_BY_LOCATION = {"depth": _hub_depth, "segmenter": _sam2}
"""The roles whose model may also be named by a Hugging Face id or a folder."""


def find_entry(role: Role, name: str) -> ModelEntry | None:
    """The table's row for a name, or one for a plug-in or for weights that the table does not list."""
    if name in MODELS[role]:
        return MODELS[role][name]
    if is_plug_in(name):
        return ModelEntry(name, "unknown", None)
    return _BY_LOCATION[role](name) if role in _BY_LOCATION and "/" in name else None


def model_name(role: Role, settings: ModelSettings) -> str:
    """The model that the settings choose. `--depth auto` and its like fall to the role's first model."""
    name: str = getattr(settings, role)
    return name if find_entry(role, name) else next(iter(MODELS[role]))


def _entry(role: Role, settings: ModelSettings) -> ModelEntry:
    entry = find_entry(role, model_name(role, settings))
    assert entry
    return entry


def is_learned(role: Role, settings: ModelSettings) -> bool:
    """Whether the chosen model takes weights and a device. Plug-ins do."""
    return _entry(role, settings).learned


def takes_device(role: Role, settings: ModelSettings) -> bool:
    """Whether the chosen model runs where --device says."""
    return is_learned(role, settings) or (_entry(role, settings).has_gpu_version and settings.device != "cpu")


def refuse_unused_weights(role: Role, settings: ModelSettings) -> None:
    if not is_learned(role, settings):
        choices = " or ".join((*(name for name, each in MODELS[role].items() if each.learned), "package.module:Class"))
        raise UsageError(
            f"--{role} {getattr(settings, role)} takes no weights: drop --{role}-weights, or add --{role} {choices}"
        )


def plug_in_class(role: Role, settings: ModelSettings) -> Any:
    """The user's own class, or None if the model is one of the table's."""
    return _model_class(role, settings) if is_plug_in(model_name(role, settings)) else None


def _model_class(role: Role, settings: ModelSettings) -> Any:
    entry, chosen = _entry(role, settings), f"--{role} {model_name(role, settings)}"
    try:
        found = pkgutil.resolve_name(entry.target)
    except (ImportError, AttributeError, ValueError) as error:
        fix = f"pip install 'motionshards[{entry.extra}]'" if entry.extra else "install it or set PYTHONPATH"
        raise UsageError(f"{chosen} cannot be imported ({error}): {fix}") from error
    if not callable(getattr(found, METHODS[role], None)):
        raise UsageError(f"{chosen} must be a class with a {METHODS[role]}() method; see docs/models.md")
    return found


def _weights_file(role: Role, settings: ModelSettings) -> Path | None:
    if uri := getattr(settings, f"{role}_weights", None):
        return fetch_weights(uri, f"--{role}-weights")
    published = _entry(role, settings).published
    return fetch_published(published, f"--{role}-weights") if published else None


def checkpoint_for(role: Role, settings: ModelSettings) -> Checkpoint:
    """The weights, on this machine, of a model whose entry has a signature."""
    path, signature = _weights_file(role, settings), _entry(role, settings).signature
    assert path
    assert signature
    uri = getattr(settings, f"{role}_weights")
    return Checkpoint(path, f"--{role}-weights {uri}" if uri else str(path), signature)


def tracker_needs_flow(settings: ModelSettings) -> bool:
    """A plug-in is given flow unless its class declines it."""
    return bool(getattr(plug_in_class("tracker", settings) or _entry("tracker", settings), "needs_flow", True))


def load_model(role: Role, settings: ModelSettings) -> Any:
    """Builds the chosen model, or raises UsageError with the fix."""
    return _model_class(role, settings)(settings)


def weights_sha256(role: Role, settings: ModelSettings) -> str | None:
    """Of the chosen model's weights as this machine has them; None for a model without any."""
    path = _weights_file(role, settings)
    return sha256(path) if path else None


def describe_model(role: Role, settings: ModelSettings) -> dict[str, Any]:
    """The model's record in dataset.json. A resumed build must give the same one.

    This runs on the launcher, which may have no GPU. It fetches the weights and checks whose they are.
    """
    entry = _entry(role, settings)
    record = {
        "name": model_name(role, settings),
        "licence": entry.licence,
        "commercial_use": entry.commercial_use,
    }
    if getattr(settings, f"{role}_weights", None) and entry.commercial_use is not False:
        record |= {"licence": "that of your own weights", "commercial_use": None}
    if digest := weights_sha256(role, settings):
        record["weights_sha256"] = digest
    if entry.signature and getattr(settings, f"{role}_weights", None):
        with contextlib.suppress(ImportError):  # A launcher without torch leaves this to `check_model`.
            checkpoint_for(role, settings).read()
    return record


def check_model(role: Role, settings: ModelSettings) -> None:
    """Raises UsageError unless the model can be loaded on this machine."""
    if not is_learned(role, settings):  # These come with the package, and take most of a second to import.
        local_devices(settings.device)
        return
    _model_class(role, settings)
    local_devices(settings.device)
    if settings.device == "cpu":
        _try_loading(role, settings)
        return
    # In a child, since a process that has touched a GPU holds some of its memory until it exits.
    with contextlib.closing(ChildProcess()) as child:
        try:
            list(child.stream(_try_loading, role, settings, timeout_s=_LOAD_TIMEOUT_S))
        except (ChildDied, ChildHung) as error:
            raise UsageError(f"--{role} {model_name(role, settings)} cannot be loaded: its process {error}") from error


def _try_loading(role: Role, settings: ModelSettings) -> Iterator[None]:
    try:
        load_model(role, settings)
    except UsageError:
        raise
    except Exception as error:  # A plug-in may raise anything.
        raise UsageError(f"--{role} {model_name(role, settings)} cannot be loaded: {error!r}") from error
    return iter(())
