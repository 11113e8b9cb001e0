"""The public names of `motionshards.building.planning.resuming`."""

from motionshards.building.planning.resuming import begin

__all__ = ["begin"]
