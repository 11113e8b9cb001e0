"""Each learned model: how to make random weights for it, and how to call it."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from motionshards.rendering.tabletop import painted_texture
from motionshards.schema.arrays import Array

SIZE = (398, 224)
QUERIES = 288


def made_up_frames(count: int) -> Array:
    """A panning background with a patch that crosses it."""
    background, patch = painted_texture(0, 640, (150, 125, 100)), painted_texture(1, 72, (60, 110, 190))
    frames = []
    for t in range(count):
        frame = cv2.getRectSubPix(background, SIZE, (220 + 1.5 * t, 200 + 0.5 * t))
        frame[60 + t : 132 + t, 80 + 4 * t : 152 + 4 * t] = patch
        frames.append(frame)
    return np.stack(frames)


@dataclasses.dataclass(frozen=True)
class Case:
    role: str
    package: str
    """Without it the model is reported as not installed."""
    save_random: Callable[[Path], Path]
    """Writes random weights below a folder, and returns their path."""
    run: Callable[[Any, Array], Array]
    unit: str
    float32_limit: float
    float16_limit: float
    """The most that a result may differ from the CPU's, as a median."""


def _saved(network: torch.nn.Module, folder: Path) -> Path:
    torch.save(network.state_dict(), folder / "weights.pth")
    return folder / "weights.pth"


def _raft(name: str) -> Case:
    def save(folder: Path) -> Path:
        from torchvision.models import optical_flow

        return _saved(getattr(optical_flow, name)(), folder)

    return Case("flow", "torchvision", save, lambda model, rgb: model.flow(rgb).forward, "px", 0.02, 0.1)


def _track(model: Any, rgb: Array) -> Array:
    queries = np.random.default_rng(0).integers(0, (len(rgb), *SIZE), (QUERIES, 3)).astype(np.float32)
    return model.track(rgb, queries, None).xy


def _save_cotracker(folder: Path) -> Path:
    from cotracker.models.build_cotracker import build_cotracker

    return _saved(build_cotracker(offline=True, window_len=60), folder)


def _save_bootstapir(folder: Path) -> Path:
    from tapnet.torch.tapir_model import TAPIR

    return _saved(TAPIR(pyramid_level=1), folder)


CASES = {
    "raft-small": _raft("raft_small"),
    "raft": _raft("raft_large"),
    "cotracker": Case("tracker", "cotracker", _save_cotracker, _track, "px", 0.02, 0.1),
    "bootstapir": Case("tracker", "tapnet", _save_bootstapir, _track, "px", 0.02, 0.1),
}
