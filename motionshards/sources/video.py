"""Plain videos: each file is an episode with one camera."""

from motionshards.errors import EpisodeError
from motionshards.media.video import VIDEO_SUFFIXES, Video
from motionshards.schema.episode import Camera, Episode, EpisodeRef
from motionshards.settings import Settings
from motionshards.sources.base import Folder, Source
from motionshards.sources.frames.calibration import stored_as
from motionshards.storage import uris

CAMERA = "camera"


def _find(folder: Folder, settings: Settings) -> list[EpisodeRef]:
    return [EpisodeRef(file.uri, (file,)) for file in folder.files.values() if uris.suffix(file.uri) in VIDEO_SUFFIXES]


def _open(ref: EpisodeRef, settings: Settings) -> Episode:
    video = Video(ref.location)
    meta = {**video.meta, **stored_as(video.orientation, video.size, video.square_size)}
    if (bits := meta.pop("bits_assumed", 16)) < 16:
        raise EpisodeError(
            f"{video.uri} has no colour, only 16-bit grey with {bits} bits in use, which may be depth; describe it "
            'in an episode.json, as "depth" or as "frames" with its "bits"'
        )
    why_no_depth = "a plain video has no depth"
    if others := meta.get("other_video_tracks"):
        meta["warnings"] = [f"only the main video track is read, not {', '.join(others)}"]
        if any("grey" in track for track in others):
            why_no_depth = (
                "a video's depth track may not be registered to its colour; if it is, name it in an episode.json"
            )
    camera = Camera(
        CAMERA,
        video.square_size,
        video.time_s,
        video.read,
        why_no_depth=why_no_depth,
        meta=meta,
        seekable=video.seekable,
    )
    return Episode((camera,))


SOURCE = Source(
    recognises=lambda folder: any(uris.suffix(name) in VIDEO_SUFFIXES for name in folder.files),
    find=_find,
    open=_open,
    cameras=(CAMERA,),
)
