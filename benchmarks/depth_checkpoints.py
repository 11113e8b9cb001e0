"""Depth Anything with random weights, written as `transformers` publishes it, for runs without a network."""

from pathlib import Path

import torch
from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation, Dinov2Config, DPTImageProcessor


def write_depth_anything(folder: Path, *, tiny: bool = False, metric: bool = False) -> Path:
    """A folder for --depth. It has the size of V2 Small, or with `tiny` takes a few milliseconds a frame."""
    side, sizes = 518, {}
    if tiny:
        backbone = Dinov2Config(
            hidden_size=16,
            num_hidden_layers=4,
            num_attention_heads=2,
            out_indices=[1, 2, 3, 4],
            reshape_hidden_states=False,
        )
        side, sizes = 56, {"backbone_config": backbone, "reassemble_hidden_size": 16, "neck_hidden_sizes": [8] * 4}
    torch.manual_seed(0)
    config = DepthAnythingConfig(depth_estimation_type="metric" if metric else "relative", max_depth=5, **sizes)
    network = DepthAnythingForDepthEstimation(config)
    # The usual small weights would give an output of nearly zero, which no comparison could tell from a fault.
    for layer in (*network.neck.modules(), *network.head.modules()):
        if isinstance(layer, torch.nn.Conv2d | torch.nn.ConvTranspose2d):
            layer.reset_parameters()
    # The output must be positive, but a large constant in it would leave float16 no digits for the part that varies.
    torch.nn.init.constant_(network.head.conv3.bias, 1 if tiny else 0)
    if not tiny:
        network.head.conv3.weight.data.abs_()
    network.save_pretrained(folder)
    processor = DPTImageProcessor(size={"height": side, "width": side}, keep_aspect_ratio=True, ensure_multiple_of=14)
    processor.save_pretrained(folder)
    return folder
