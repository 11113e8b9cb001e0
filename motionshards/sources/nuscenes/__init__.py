"""Motional's nuScenes: each scene of a release is an episode with six cameras."""

from motionshards.errors import UsageError
from motionshards.schema.episode import Episode, EpisodeRef
from motionshards.settings import Settings
from motionshards.sources.base import Source
from motionshards.sources.nuscenes.release import CAMERAS, find, recognises


def _open(ref: EpisodeRef, settings: Settings) -> Episode:
    # Every build asks every source about its folders, and SciPy takes a third of a second to import.
    from motionshards.sources.nuscenes.opening import open_scene

    return open_scene(ref, settings)


def _describe(settings: Settings) -> dict[str, str]:
    if settings.depth == "stereo":
        raise UsageError("--depth stereo: nuScenes has no stereo pairs; --depth auto uses its lidar")
    return {}


SOURCE = Source(
    recognises=recognises,
    find=find,
    open=_open,
    owns_subfolders=True,
    cameras=CAMERAS,
    has_depth=True,
    has_intrinsics=True,
    licence="CC BY-NC-SA 4.0 (nuScenes, Motional)",
    commercial_use=False,
    redistribution=True,
    describe=_describe,
)
