"""Statistics to normalise a dataset's values with. docs/curating.md is the reference."""

from motionshards.statistics.dataset import dataset_statistics

__all__ = ["dataset_statistics"]
