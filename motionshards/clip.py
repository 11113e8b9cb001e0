"""The public names of `motionshards.schema.clip`."""

from motionshards.schema.clip import Clip, Failure, Item, StagedSample

__all__ = ["Clip", "Failure", "Item", "StagedSample"]
