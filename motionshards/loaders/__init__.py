"""Exact, resumable PyTorch streams over datasets. docs/training.md is the manual."""

from motionshards.loaders.augmenting import Augment
from motionshards.loaders.batching import collate
from motionshards.loaders.evaluation import EvalStream
from motionshards.loaders.normalizing import Normalizer
from motionshards.loaders.stream import Stream
from motionshards.loaders.training import TrainStream
from motionshards.loaders.windows.window import Window

__all__ = ["Augment", "EvalStream", "Normalizer", "Stream", "TrainStream", "Window", "collate"]
