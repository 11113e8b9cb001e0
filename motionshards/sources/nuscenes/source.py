"""Finds and opens nuScenes' episodes."""

from motionshards.errors import EpisodeError, EpisodeRejected, UsageError
from motionshards.schema.episode import Episode, EpisodeRef
from motionshards.sources.base import Reading, Source
from motionshards.sources.cameras import calibrated
from motionshards.sources.nuscenes.boxes import Annotations
from motionshards.sources.nuscenes.cameras import SceneCamera
from motionshards.sources.nuscenes.release import CAMERAS, LIDAR, all_files, find, recognises, unpack
from motionshards.sources.nuscenes.scene import Scene, match_by_time
from motionshards.storage import uris


def _open(ref: EpisodeRef, reading: Reading) -> Episode:
    tables = unpack(ref.details)
    scene, (record,) = Scene(uris.parent(ref.location), tables, reading.settings.nuscenes_sweeps), tables["scene"]
    if not (available := [name for name in CAMERAS if name in scene.captures]):
        raise EpisodeError("sample_data.json has no image of this scene")
    streams = [scene.stream(name) for name in reading.choose_cameras(available, ref.location)]
    rows = match_by_time(streams)
    if rows.shape[1] < 2:
        raise EpisodeRejected("it has 1 frame; a clip needs 2")
    uses_lidar = LIDAR in scene.captures and reading.with_depth and ":" not in reading.depth
    lidar = scene.stream(LIDAR) if uses_lidar else None
    annotations = Annotations(tables["sample_annotation"], scene.samples) if record["annotated"] else None
    start_s = min(stream.time_s[own[0]] for stream, own in zip(streams, rows, strict=True))
    cameras = tuple(
        calibrated(
            SceneCamera(stream, own, lidar, annotations, reading).camera(start_s),
            reading.calibration.of(stream.channel),
        )
        for stream, own in zip(streams, rows, strict=True)
    )
    meta = {"scene_token": record["token"], "location": record["location"]}
    return Episode(cameras, record["description"] or None, meta=meta)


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
