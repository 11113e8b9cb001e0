"""A user's own rig: a folder with episode.json."""

import contextlib

from motionshards.schema.episode import Episode, EpisodeRef
from motionshards.schema.errors import EpisodeError
from motionshards.settings import Settings
from motionshards.shards.keys import stable_hash
from motionshards.sources.base import Folder, Source, choose_cameras
from motionshards.sources.frames.camera import open_camera
from motionshards.sources.frames.description import DESCRIPTION, read_description
from motionshards.storage import Entry, uris


def _files(description: Entry) -> tuple[Entry, ...]:
    """Two of the files and one entry for all the rest, so that a reference does not grow with the episode."""
    files = []
    with contextlib.suppress(EpisodeError, OSError):  # Opening the episode reports it.
        for camera in read_description(description.uri).cameras.values():
            for key in ("frames", "right", "depth", "cam_to_world"):
                with contextlib.suppress(EpisodeError):
                    files += camera.files(key) if getattr(camera, key) else []
    if len(files) <= 2:
        return (description, *files)
    rest = files[1:-1]
    stamp = stable_hash([(file.name, file.size, file.stamp) for file in rest])
    return description, files[0], files[-1], Entry("*", sum(file.size for file in rest), stamp)


def _find(folder: Folder, settings: Settings) -> list[EpisodeRef]:
    return [EpisodeRef(folder.uri, _files(folder.files[DESCRIPTION]))] if DESCRIPTION in folder.files else []


def _open(ref: EpisodeRef, settings: Settings) -> Episode:
    uri = uris.join(ref.location, DESCRIPTION)
    description = read_description(uri)
    names = choose_cameras(list(description.cameras), settings, uri)
    return Episode(tuple(open_camera(name, description.cameras[name]) for name in names), description.language)


SOURCE = Source(
    recognises=lambda folder: DESCRIPTION in folder.files,
    find=_find,
    open=_open,
    has_depth=True,
    has_intrinsics=True,
)
