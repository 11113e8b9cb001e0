"""The public names of `motionshards.building.committing.lease`."""

from motionshards.building.committing.lease import lease

__all__ = ["lease"]
