"""Finds and opens a bag's episodes."""

import importlib.util

from motionshards.errors import UsageError
from motionshards.schema.episode import Episode, EpisodeRef
from motionshards.sources.base import Reading, Source
from motionshards.sources.ros.layout import find, recognises


def _check_machine(reading: Reading) -> None:
    if not all(map(importlib.util.find_spec, ("rosbags", "mcap"))):
        raise UsageError("reading bags needs the ros extra: pip install 'motionshards[ros]'")


def _open(ref: EpisodeRef, reading: Reading) -> Episode:
    _check_machine(reading)
    from motionshards.sources.ros.opening import open_episode  # Telling a folder's layout must not need the extra.

    return open_episode(ref, reading)


SOURCE = Source(
    recognises=recognises,
    find=find,
    open=_open,
    joins_files=True,
    has_depth=True,
    has_intrinsics=True,
    check_machine=_check_machine,
)
