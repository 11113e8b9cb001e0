"""Which folders are DROID episodes, and which of their files is what."""

import contextlib
import re

from motionshards import storage
from motionshards.errors import EpisodeError
from motionshards.schema.episode import EpisodeRef
from motionshards.sources.base import Folder, Reading
from motionshards.sources.droid.metadata import read_metadata
from motionshards.storage import uris

TRAJECTORY = "trajectory.h5"
METADATA = r"metadata_.+\.json"
_RELEASED_METADATA = r"metadata_.+\d{4}-\d\d-\d\d-\d\dh-\d\dm-\d\ds\.json"
_RELEASED_FOLDER = r"[A-Z][a-z]{2}_[A-Z][a-z]{2}_+\d+_\d\d.\d\d.\d\d_\d{4}"
_RECORDING = r".+(\.mp4|\.svo2?|_timestamps\.json)"


def recognises(folder: Folder) -> bool:
    """Any sure sign is enough, so that an episode with parts missing is reported and not passed over."""
    return (
        TRAJECTORY in folder.files
        or any(re.fullmatch(_RELEASED_METADATA, name) for name in folder.files)
        or ("recordings" in folder.folders and bool(re.fullmatch(_RELEASED_FOLDER, uris.name(folder.uri))))
    )


def find(folder: Folder, reading: Reading) -> list[EpisodeRef]:
    """`details` is the reason why the recordings could not be listed, if any."""
    metadata = [file for name, file in folder.files.items() if re.fullmatch(METADATA, name, re.I)]
    files, unlisted, uuid = [*metadata, *filter(None, [folder.files.get(TRAJECTORY)])], None, ""
    try:
        found = storage.glob(folder.uri, "recordings/*/*") if "recordings" in folder.folders else []
        files += [
            file
            for file in found
            if uris.name(uris.parent(file.uri)).upper() in ("MP4", "SVO") and re.fullmatch(_RECORDING, file.name, re.I)
        ]
    except OSError as error:
        unlisted = f"{folder.uri}/recordings cannot be listed: {error}"
    if len(metadata) == 1:
        uuid = uris.stem(metadata[0].name)[len("metadata_") :]
        with contextlib.suppress(EpisodeError, OSError):  # Opening the episode reports it.
            uuid = read_metadata(metadata[0].uri).uuid
    return [EpisodeRef(folder.uri, tuple(files), id=uuid, details=unlisted)]


def named(ref: EpisodeRef, pattern: str) -> list[str]:
    """The episode's files whose whole name matches, in any case."""
    return [file.uri for file in ref.files if re.fullmatch(pattern, file.name, re.I)]
