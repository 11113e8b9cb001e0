"""Each learned model: how to make random weights for it, and how to call it."""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from motionshards.models.interfaces import Views
from motionshards.rendering.tabletop import painted_texture
from motionshards.schema.arrays import Array
from motionshards.schema.objects import Prompt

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


def _median_difference(result: Array, expected: Array) -> float:
    """Not the mean, since random weights make a few places chaotic."""
    return float(np.median(np.abs(result - expected)))


def _share_of_spread(result: Array, expected: Array) -> float:
    return _median_difference(result, expected) / float(expected.std())


def _outside_overlap(result: Array, expected: Array) -> float:
    """One less the IoU of the object's masks. Two empty masks show nothing, and so fail."""
    return 1 - (result & expected).sum() / max(1, (result | expected).sum())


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
    """The most that a result may differ from the CPU's."""
    difference: Callable[[Array, Array], float] = _median_difference
    in_folder: bool = False
    """Whether the weights are a folder, which is given in place of the model's name."""
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """Those whose default depends on the device, fixed so that both do the same work."""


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


def _save_depth(folder: Path) -> Path:
    from benchmarks.depth_checkpoints import write_depth_anything

    return write_depth_anything(folder)


def _save_sam2(folder: Path) -> Path:
    from motionshards.models.sam2 import random_network

    network = random_network()
    # An untrained network is as likely as not to say that the object is hidden, and then it gives no mask.
    torch.nn.init.constant_(network.mask_decoder.pred_obj_score_head.proj_out.bias, 10)
    network.save_pretrained(folder)
    return folder


def _segment(model: Any, rgb: Array) -> Array:
    return model.segment(rgb, [Prompt(1, 0, np.empty((0, 2)), np.array([80.0, 60, 152, 132]))], None).ids == 1


CASES = {
    "raft-small": _raft("raft_small"),
    "raft": _raft("raft_large"),
    "cotracker": Case("tracker", "cotracker", _save_cotracker, _track, "px", 0.02, 0.1),
    "bootstapir": Case("tracker", "tapnet", _save_bootstapir, _track, "px", 0.02, 0.1),
    "depth-anything": Case(
        *("depth", "transformers", _save_depth, lambda model, rgb: model.depth(Views(rgb, None))),
        *("of the spread", 0.01, 0.05, _share_of_spread),
        in_folder=True,
    ),
    "sam2-tiny": Case(
        *("segmenter", "transformers", _save_sam2, _segment, "of the masks", 0.02, 0.1, _outside_overlap),
        in_folder=True,
        settings={"segment_size": 1024},
    ),
}
