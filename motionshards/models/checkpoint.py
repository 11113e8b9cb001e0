"""Reads a checkpoint without running code from it, and makes sure that it is the chosen model's."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from motionshards.errors import UsageError

Signature = tuple[str, tuple[int, ...]]
"""The name and shape of a tensor that tells a model from its relatives."""

_KNOWN: dict[Signature, str] = {
    ("feature_encoder.conv.weight", (256, 128, 1, 1)): "torchvision's raft_large (--flow raft)",
    ("feature_encoder.conv.weight", (128, 96, 1, 1)): "torchvision's raft_small (--flow raft-small)",
    ("fnet.conv2.weight", (256, 128, 1, 1)): "the original RAFT code, which names its tensors differently",
    ("fnet.conv2.weight", (128, 96, 1, 1)): "the original RAFT code, which names its tensors differently",
    ("time_emb", (1, 60, 1110)): "the offline CoTracker3 (scaled_offline.pth)",
    ("time_emb", (1, 16, 1110)): "the online CoTracker3 (scaled_online.pth)",
    ("extra_convs.blocks.4.conv.weight", (1024, 256, 3, 3)): "BootsTAPIR (bootstapir_checkpoint_v2.pt)",
    ("pos_emb", (1, 456, 96, 128)): "CoTracker2",
}


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    path: Path
    label: str
    """How an error names it."""
    signature: Signature

    def read(self) -> dict[str, Any]:
        """The tensors by name, on the CPU."""
        tensors = self._tensors()
        shapes = {(name, tuple(tensor.shape)) for name, tensor in tensors.items()}
        if self.signature not in shapes:
            found = next((model for mark, model in _KNOWN.items() if mark in shapes), "some other model")
            raise UsageError(f"{self.label} holds weights for {found}; give those of {_KNOWN[self.signature]}")
        for name, tensor in tensors.items():
            if not tensor.isfinite().all():
                raise UsageError(f"{self.label} is damaged: {name} holds values that are not finite")
        return tensors

    def load_into(self, network: Any) -> None:
        try:
            network.load_state_dict(self.read())
        except RuntimeError as error:
            reason = " ".join(str(error).split())[:400]
            raise UsageError(f"{self.label} does not fit {_KNOWN[self.signature]}: {reason}") from error

    def _tensors(self) -> dict[str, Any]:
        import safetensors.torch
        import torch

        with self.path.open("rb") as file:
            # Its header is a length and then JSON. A cached or renamed file's suffix says nothing.
            is_safetensors = file.read(9)[8:] == b"{"
        try:
            if is_safetensors:
                state: Any = safetensors.torch.load_file(self.path)
            else:
                with self.path.open("rb") as file:
                    state = torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # A damaged pickle raises nearly anything.
            raise UsageError(
                f"{self.label} is neither safetensors nor a torch file of plain tensors "
                f"({type(error).__name__}): fetch it again, or save only the model's state_dict()"
            ) from error
        for wrapper in ("model", "state_dict"):
            if isinstance(state, Mapping) and isinstance(state.get(wrapper), Mapping):
                state = state[wrapper]
        if not isinstance(state, Mapping) or not all(map(torch.is_tensor, state.values())):
            raise UsageError(f"{self.label} holds no state_dict(): expected tensors by name")
        return {str(name).removeprefix("module."): tensor for name, tensor in state.items()}
