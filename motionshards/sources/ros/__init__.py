"""ROS 1 bags, ROS 2 bags and MCAP files. Each recording is an episode, and each colour topic a camera."""

import importlib.util

from motionshards.errors import UsageError
from motionshards.schema.episode import Episode, EpisodeRef
from motionshards.settings import Settings
from motionshards.sources.base import Source
from motionshards.sources.ros.layout import find, recognises


def _check_machine(settings: Settings) -> None:
    if not all(map(importlib.util.find_spec, ("rosbags", "mcap"))):
        raise UsageError("reading bags needs the ros extra: pip install 'motionshards[ros]'")


def _open(ref: EpisodeRef, settings: Settings) -> Episode:
    _check_machine(settings)
    from motionshards.sources.ros.opening import open_episode  # Telling a folder's layout must not need the extra.

    return open_episode(ref, settings)


SOURCE = Source(
    recognises=recognises,
    find=find,
    open=_open,
    joins_files=True,
    has_depth=True,
    has_intrinsics=True,
    check_machine=_check_machine,
)
