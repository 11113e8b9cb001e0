"""Lets a source skip the files that no labeller would read."""

from motionshards.labels.inputs import EVERYTHING
from motionshards.labels.table import plan_labels
from motionshards.settings import Settings


def wants_depth(settings: Settings) -> bool:
    """Whether depth would be stored or read by a labeller, in a recording that has everything."""
    return "depth" in plan_labels(settings, EVERYTHING).wanted
