"""Lets a source skip the files that no labeller would read."""

from motionshards.labels.inputs import EVERYTHING
from motionshards.labels.table import plan_labels
from motionshards.settings import Settings


def is_wanted(name: str, settings: Settings) -> bool:
    """Whether a field would be stored or read by a labeller, in a recording that has everything."""
    return name in plan_labels(settings, EVERYTHING).wanted


def wants_depth(settings: Settings) -> bool:
    return is_wanted("depth", settings)
