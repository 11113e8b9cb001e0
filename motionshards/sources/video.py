"""Plain videos: each file is an episode with one camera."""

from motionshards.media.video import VIDEO_SUFFIXES, Video
from motionshards.schema.episode import Camera, Episode, EpisodeRef
from motionshards.settings import Settings
from motionshards.sources.base import Folder, Source
from motionshards.storage import uris

CAMERA = "camera"


def _find(folder: Folder, settings: Settings) -> list[EpisodeRef]:
    return [EpisodeRef(file.uri, (file,)) for file in folder.files.values() if uris.suffix(file.uri) in VIDEO_SUFFIXES]


def _open(ref: EpisodeRef, settings: Settings) -> Episode:
    video = Video(ref.location)
    return Episode((Camera(CAMERA, video.size, video.time_s, video.read, why_no_depth="a plain video has no depth"),))


SOURCE = Source(
    recognises=lambda folder: any(uris.suffix(name) in VIDEO_SUFFIXES for name in folder.files),
    find=_find,
    open=_open,
    cameras=(CAMERA,),
)
