"""Finds and opens plain videos as episodes."""

import dataclasses

from motionshards.errors import EpisodeError
from motionshards.media.video import VIDEO_SUFFIXES, Video
from motionshards.schema.episode import Episode, EpisodeRef
from motionshards.sources.base import Folder, Reading, Source
from motionshards.sources.cameras import calibrated, camera_of
from motionshards.storage import uris

CAMERA = "camera"


def _find(folder: Folder, reading: Reading) -> list[EpisodeRef]:
    return [EpisodeRef(file.uri, (file,)) for file in folder.files.values() if uris.suffix(file.uri) in VIDEO_SUFFIXES]


def _open(ref: EpisodeRef, reading: Reading) -> Episode:
    video = Video(ref.location)
    camera = camera_of(CAMERA, video, video.time_s)
    meta = dict(camera.meta)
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
    camera = dataclasses.replace(camera, why_no_depth=why_no_depth, meta=meta)
    return Episode((calibrated(camera, reading.calibration.of(CAMERA)),))


SOURCE = Source(
    recognises=lambda folder: any(uris.suffix(name) in VIDEO_SUFFIXES for name in folder.files),
    find=_find,
    open=_open,
    cameras=(CAMERA,),
)
