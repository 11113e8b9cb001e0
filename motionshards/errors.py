"""The public names of `motionshards.schema.errors`."""

from motionshards.schema.errors import (
    DatasetError,
    EpisodeError,
    EpisodeRejected,
    MotionShardsError,
    StoreError,
    UsageError,
)

__all__ = ["DatasetError", "EpisodeError", "EpisodeRejected", "MotionShardsError", "StoreError", "UsageError"]
