"""Exact, resumable PyTorch streams over datasets. docs/training.md is the manual."""

from motionshards.loaders.batching import collate
from motionshards.loaders.evaluation import EvalStream
from motionshards.loaders.training import TrainStream
from motionshards.loaders.windows.window import Window

__all__ = ["EvalStream", "TrainStream", "Window", "collate"]
