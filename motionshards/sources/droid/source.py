"""Finds and opens DROID's episodes."""

import re

from motionshards.sources.base import Source
from motionshards.sources.droid import layout, opening, published, sdk
from motionshards.sources.droid.metadata import CAMERAS

_RELEASED_ID = re.compile(r"(AUTOLab|CLVR|GuptaLab|ILIAD|IPRL|IRIS|PennPAL|RAD|RAIL|REAL|RPL|TRI|WEIRD)\+\w+\+202[34]-")
"""The release's ids name one of its labs and a day of its collection. Other rigs write the same layout."""

SOURCE = Source(
    recognises=layout.recognises,
    find=layout.find,
    open=opening.open_episode,
    owns_subfolders=True,
    global_ids=True,
    cameras=CAMERAS,
    has_depth=True,
    has_intrinsics=True,
    has_robot=True,
    reads_svo=True,
    licence="CC BY 4.0 (DROID)",
    commercial_use=True,
    redistribution=True,
    is_licensed=lambda episode_id: bool(_RELEASED_ID.match(episode_id)),
    describe=published.describe,
    check_machine=sdk.check_machine,
)
