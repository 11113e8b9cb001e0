"""Puts one episode together from its metadata, trajectory, recordings and the published calibration."""

import re

from motionshards.errors import EpisodeError, EpisodeRejected
from motionshards.schema import limits
from motionshards.schema.episode import Episode, EpisodeRef
from motionshards.sources.base import Reading, Source
from motionshards.sources.droid import layout, recordings, sdk
from motionshards.sources.droid.alignment import common_rows, pair
from motionshards.sources.droid.metadata import CAMERAS, Metadata, read_metadata
from motionshards.sources.droid.published import Published, describe, load
from motionshards.sources.droid.rig import Rig
from motionshards.sources.droid.trajectory import Trajectory
from motionshards.sources.hdf5 import open_hdf5
from motionshards.storage import uris
from motionshards.storage.local_copies import local_path
from motionshards.storage.text import read_limited

_RELEASED_ID = re.compile(r"(AUTOLab|CLVR|GuptaLab|ILIAD|IPRL|IRIS|PennPAL|RAD|RAIL|REAL|RPL|TRI|WEIRD)\+\w+\+202[34]-")
"""The release's ids name one of its labs and a day of its collection. Other rigs write the same layout."""


def _only(ref: EpisodeRef, pattern: str, what: str) -> str:
    found = layout.named(ref, pattern)
    if len(found) != 1:
        several = f"more than one {what}: {', '.join(map(uris.name, found))}"
        raise EpisodeError(f"{ref.location} has {several if found else f'no {what}'}")
    return found[0]


def _check_success(metadata: Metadata) -> None:
    success = metadata.values.get("success")
    if success not in (True, False, None):
        raise EpisodeError(f"{metadata.uri}: success must be true or false, found {success!r}")
    if not success:
        raise EpisodeRejected("it is not marked successful (--droid-successful-only)")


def _chosen_serials(ref: EpisodeRef, metadata: Metadata, reading: Reading) -> dict[str, str]:
    if ref.details:
        raise EpisodeError(ref.details)
    recorded = [
        name
        for name, serial in metadata.serials.items()
        if recordings.mp4_files(ref, serial) or recordings.svo_files(ref, serial)
    ]
    names = reading.choose_cameras(list(metadata.serials), metadata.uri)
    if missing := [f"{name} ({metadata.serials[name]})" for name in names if name not in recorded]:
        raise EpisodeError(
            f"{ref.location} has no recording of camera {', '.join(missing)} in recordings/MP4 or recordings/SVO"
            + (f"; --cameras {','.join(recorded)} builds without" if recorded else "")
        )
    return {name: metadata.serials[name] for name in names}


def _language(metadata: Metadata, published: Published) -> tuple[list[str], str | None]:
    for table in published.language:
        if texts := table.of(metadata.uuid):
            return list(texts.values()), table.name
    task = metadata.values.get("current_task")
    return ([task.strip()], "current_task") if isinstance(task, str) and task.strip() else ([], None)


def _open(ref: EpisodeRef, reading: Reading) -> Episode:
    metadata = read_metadata(_only(ref, layout.METADATA, "metadata_<uuid>.json"))
    if reading.settings.droid_successful_only:
        _check_success(metadata)
    uri = _only(ref, layout.TRAJECTORY, layout.TRAJECTORY)
    serials, published = _chosen_serials(ref, metadata, reading), load(reading.settings.droid_calibration)
    # Outside the block, where a recording's OSError would be blamed on the trajectory.
    opened = {
        name: recordings.open_recording(ref, serial, published.factory.get(serial), reading)
        for name, serial in serials.items()
    }
    with open_hdf5(uri) as file:
        trajectory = Trajectory(file, next(iter(serials.values())))
        pairings = {
            name: pair(each.uri, each.frames, each.stamps_ms, trajectory.received_ms(serials[name]))
            for name, each in opened.items()
        }
        rows, rig = common_rows(pairings.values()), Rig(ref, metadata, trajectory, published, reading)
        cameras = tuple(rig.camera(name, recording, pairings[name], rows.stop) for name, recording in opened.items())
        action, state = trajectory.columns("action"), trajectory.columns("observation/robot_state")
        rows = trajectory.active_span(rows) if reading.settings.droid_trim_idle else rows
    instructions, language_source = _language(metadata, published)
    meta = {
        "source_metadata": metadata.values,
        "language_instructions": instructions,
        "language_source": language_source,
        "trim": {
            "rows": trajectory.rows,
            "video_frames": {name: recording.frames for name, recording in opened.items()},
            "kept": len(rows),
            "first": rows.start,
        },
    }
    attachments = {layout.TRAJECTORY: read_limited(local_path(uri), limits.MAX_TABLE_BYTES)}
    language, span = next(iter(instructions), None), slice(rows.start, rows.stop)
    return Episode(cameras, language, action, state, span, meta, attachments, robot="franka-robotiq")


SOURCE = Source(
    recognises=layout.recognises,
    find=layout.find,
    open=_open,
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
    describe=describe,
    check_machine=sdk.check_machine,
)
