"""Finds and opens nuScenes' episodes."""

from motionshards.errors import UsageError
from motionshards.schema.episode import Episode, EpisodeRef
from motionshards.sources.base import Reading, Source
from motionshards.sources.nuscenes.release import CAMERAS, all_files, find, recognises


def _open(ref: EpisodeRef, reading: Reading) -> Episode:
    # Every build asks every source about its folders, and SciPy takes a third of a second to import.
    from motionshards.sources.nuscenes.opening import open_scene

    return open_scene(ref, reading)


def _describe(reading: Reading) -> dict[str, str]:
    if reading.depth == "stereo":
        raise UsageError("--depth stereo: nuScenes has no stereo pairs; --depth auto uses its lidar")
    return {}


SOURCE = Source(
    recognises=recognises,
    find=find,
    open=_open,
    owns_subfolders=True,
    all_files=all_files,
    cameras=CAMERAS,
    has_depth=True,
    has_intrinsics=True,
    licence="CC BY-NC-SA 4.0 (nuScenes, Motional)",
    commercial_use=False,
    redistribution=True,
    describe=_describe,
)
