"""Finds and opens RLDS episodes."""

from motionshards.sources.base import Source
from motionshards.sources.rlds.catalogue import find, recognises
from motionshards.sources.rlds.opening import open_episode

SOURCE = Source(
    recognises=recognises,
    find=find,
    open=open_episode,
    facts=lambda ref: ref.details.number,
    owns_subfolders=True,
    has_depth=True,
)
