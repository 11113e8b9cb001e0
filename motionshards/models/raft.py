"""Optical flow from torchvision's RAFT."""

import copy
import functools

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchvision.models.optical_flow import raft

from motionshards.models.interfaces import Flow
from motionshards.models.out_of_memory import with_halving
from motionshards.models.runtime import Runtime
from motionshards.models.settings import ModelSettings
from motionshards.models.table import checkpoint_for
from motionshards.schema.arrays import Array

_STRIDE = 8
_MIN_SIDE = 128
_UPDATES = 12


def padded_side(side: int) -> int:
    return max(_MIN_SIDE, side + -side % _STRIDE)


def pairs_within(budget_bytes: float, height: int, width: int) -> int:
    """How many frame pairs make a batch."""
    pixels = padded_side(height) * padded_side(width)
    # The float32 correlation of all cells with all cells is made for both directions, and twice while it is scaled.
    correlation_bytes = 2 * 2 * 4 * (pixels // _STRIDE**2) ** 2
    encoder_bytes = 400 * pixels
    return max(1, int(budget_bytes // (correlation_bytes + encoder_bytes)))


class RaftFlow:
    """Gives what torchvision's model gives for each pair and direction, but encodes a frame once, not six
    times, and upsamples only the last update."""

    def __init__(self, settings: ModelSettings) -> None:
        self._runtime = Runtime(settings)
        self._network = network = raft.raft_small() if settings.flow == "raft-small" else raft.raft_large()
        checkpoint_for("flow", settings).load_into(network)
        self._runtime.prepare(network, network.feature_encoder, network.context_encoder, network.update_block)
        self._flow_memory_gb = None if settings.device == "cpu" else settings.flow_memory
        steps = torch.arange(-network.corr_block.radius, network.corr_block.radius + 1.0)
        self._around = torch.cartesian_prod(steps, steps).to(self._runtime.device)

    def flow(self, rgb: Array) -> Flow:
        budget_bytes = self._flow_memory_gb * 1e9 if self._flow_memory_gb else self._runtime.batch_bytes()
        pairs = min(len(rgb) - 1, pairs_within(budget_bytes, *rgb.shape[1:3]))
        attempt = functools.partial(self.flow_in_batches, rgb)
        return with_halving(attempt, max(pairs, 1), "frame pair", "lower --size or --label-size")[0]

    def flow_in_batches(self, rgb: Array, pairs: int) -> Flow:
        frames, height, width = rgb.shape[:3]
        forward, backward = (np.empty((frames - 1, height, width, 2), np.float32) for _ in range(2))
        with self._runtime.inference():
            features, context = self._encode(rgb[:1])
            for start in range(0, frames - 1, pairs):
                new_features, new_context = self._encode(rgb[start + 1 : start + 1 + pairs])
                features = torch.cat([features[-1:], new_features])
                context = torch.cat([context[-1:], new_context])
                # Both directions make one batch, which halves the number of the GPU's small steps.
                flow = self._refine(
                    torch.cat([features[:-1], features[1:]]),
                    torch.cat([context[:-1], context[1:]]),
                    torch.cat([features[1:], features[:-1]]),
                )
                for result, half in zip((forward, backward), flow[..., :height, :width].chunk(2), strict=True):
                    self._runtime.download(half.permute(0, 2, 3, 1), result[start : start + pairs])
        return Flow(forward, backward)

    def _encode(self, rgb: Array) -> tuple[Tensor, Tensor]:
        """The frames' matching features and their context, each (T,C,H/8,W/8)."""
        height, width = rgb.shape[1:3]
        padding = (0, padded_side(width) - width, 0, padded_side(height) - height)
        images = functional.pad(self._runtime.upload(rgb) / 127.5 - 1, padding, mode="replicate")
        with self._runtime.mixed_precision():
            return self._network.feature_encoder(images), self._network.context_encoder(images)

    def _refine(self, features: Tensor, context: Tensor, target_features: Tensor) -> Tensor:
        """(N,2,H,W) flow at the padded size. Correlation and coordinates stay out of half precision."""
        network = self._network
        # The block keeps its pyramid as state, which threads must not share nor the model hold on to.
        correlation = copy.copy(network.corr_block)
        correlation.build_pyramid(features.float().contiguous(), target_features.float().contiguous())
        split = network.update_block.hidden_state_size
        hidden, context = context[:, :split].tanh(), context[:, split:].relu()
        cells = raft.make_coords_grid(len(features), *features.shape[2:], device=features.device)
        flow = torch.zeros_like(cells)
        for _ in range(_UPDATES):
            matches = self._look_up(correlation.corr_pyramid, cells + flow)
            with self._runtime.mixed_precision():
                hidden, step = network.update_block(hidden, context, matches, flow)
            flow = flow + step.float()
        if network.mask_predictor is None:
            return raft.upsample_flow(flow)
        with self._runtime.mixed_precision():
            mask = network.mask_predictor(hidden)
        return raft.upsample_flow(flow, mask.float().contiguous())

    def _look_up(self, pyramid: list[Tensor], places: Tensor) -> Tensor:
        """(N,C,H,W): the correlation around each of `places`, (N,2,H,W), on every level.

        torchvision's own look-up sends its offsets to the GPU each time, and so waits for all the work before it.
        """
        centres, levels = places.permute(0, 2, 3, 1).reshape(-1, 1, 1, 2), []
        for level, volume in enumerate(pyramid):
            x, y = (centres / 2**level + self._around).unbind(-1)
            grid = torch.stack([2 * x / (volume.shape[3] - 1) - 1, 2 * y / (volume.shape[2] - 1) - 1], dim=-1)
            levels.append(functional.grid_sample(volume, grid, align_corners=True).flatten(1))
        return torch.cat(levels, dim=1).view(len(places), *places.shape[2:], -1).permute(0, 3, 1, 2).contiguous()
