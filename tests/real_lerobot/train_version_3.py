"""Runs in the current lerobot's environment, as `read_version_2.py` does. Also saves one training step's losses."""

import sys

import numpy as np
import torch
from lerobot.datasets.factory import resolve_delta_timestamps
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from lerobot.policies.act.configuration_act import ACTConfig
from lerobot.policies.factory import make_policy, make_pre_post_processors

root, out, *rows = sys.argv[1:]
plain, found = LeRobotDataset("local/export", root), {}
config = ACTConfig(
    device="cpu",
    pretrained_backbone_weights=None,
    chunk_size=4,
    n_action_steps=4,
    dim_model=32,
    dim_feedforward=32,
    n_encoder_layers=1,
    use_vae=False,
    dropout=0,
)
camera = plain.meta.video_keys[0]
steps = resolve_delta_timestamps(config, plain.meta)
chunks = LeRobotDataset("local/export", root, delta_timestamps=steps | {camera: [-1 / plain.fps, 0]})
for row in map(int, rows):
    found |= {f"{row}/{key}": np.asarray(value) for key, value in plain[row].items()}
    found |= {f"{row}/chunk/{key}": np.asarray(chunks[row][key]) for key in ("action", "action_is_pad", camera)}

torch.manual_seed(0)
policy = make_policy(config, plain.meta)
prepare, _ = make_pre_post_processors(config, dataset_stats=plain.meta.stats)
training = LeRobotDataset("local/export", root, delta_timestamps=steps)
batch = prepare(torch.utils.data.default_collate([training[int(row)] for row in rows[:2]]))
optimiser = torch.optim.SGD(policy.parameters(), 1e-4)
before, _ = policy(batch)
before.backward()
torch.nn.utils.clip_grad_norm_(policy.parameters(), 0.1)  # A step this short can only lower the loss.
optimiser.step()
losses = [before.item(), policy(batch)[0].item()]
np.savez(
    out,
    **found,
    losses=losses,
    inputs=sorted(config.input_features),
    length=len(plain),
    action_max=plain.meta.stats["action"]["max"],
)
