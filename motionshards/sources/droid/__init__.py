"""DROID's raw release: a folder for each episode, with metadata, `trajectory.h5` and ZED recordings."""

from motionshards.sources.base import Source
from motionshards.sources.droid import layout, opening, published, sdk
from motionshards.sources.droid.metadata import CAMERAS

SOURCE = Source(
    recognises=layout.recognises,
    find=layout.find,
    open=opening.open_episode,
    owns_subfolders=True,
    global_ids=True,
    cameras=CAMERAS,
    has_depth=True,
    has_intrinsics=True,
    reads_svo=True,
    licence="CC BY 4.0 (DROID)",
    commercial_use=True,
    redistribution=True,
    describe=published.describe,
    check_machine=sdk.check_machine,
)
