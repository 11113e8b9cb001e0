"""Runs in the environment of a lerobot of format v2.1: `read_version_2.py EXPORT OUT.npz ROW...`. Saves those rows."""

import sys

import numpy as np
from lerobot.datasets.lerobot_dataset import LeRobotDataset

root, out, *rows = sys.argv[1:]
plain, found = LeRobotDataset("local/export", root), {}
camera = plain.meta.video_keys[0]
steps = {"action": [t / plain.fps for t in range(4)], camera: [-1 / plain.fps, 0]}  # Actions as openpi asks for them.
chunks = LeRobotDataset("local/export", root, delta_timestamps=steps)
for row in map(int, rows):
    found |= {f"{row}/{key}": np.asarray(value) for key, value in plain[row].items()}
    found |= {f"{row}/chunk/{key}": np.asarray(chunks[row][key]) for key in ("action", "action_is_pad", camera)}
np.savez(out, **found, length=len(plain), action_max=plain.meta.stats["action"]["max"])
