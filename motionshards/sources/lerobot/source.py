"""Finds and opens LeRobot's episodes."""

import dataclasses
from typing import Any

import numpy as np

from motionshards import storage
from motionshards.errors import EpisodeError
from motionshards.schema.episode import Camera, Episode, EpisodeRef
from motionshards.sources.base import Folder, Reading, Source
from motionshards.sources.cameras import calibrated, with_meta, with_warnings
from motionshards.sources.depth import NoDepth
from motionshards.sources.depth_names import INFRARED_WORDS, words
from motionshards.sources.lerobot.cameras import open_camera, open_depth
from motionshards.sources.lerobot.catalogue import STALE_INDEX, Listing, find, reads_depth
from motionshards.sources.lerobot.rows import Rows, read_episode_rows
from motionshards.storage import uris

_DISPUTED_TASKS = "the rows' task_index names another task than the table of episodes does; the rows' task is kept"


def _recognises(folder: Folder) -> bool:
    found = folder.folders.keys() & {"meta", "data", "videos"}
    return len(found) == 3 or ("meta" in found and storage.exists(uris.join(folder.uri, "meta", "info.json")))


def _check_present(listing: Listing) -> None:
    if not listing.missing:
        return
    lost = {name for name, video in listing.videos.items() if video.file.uri in listing.missing}
    cameras, depth_of = listing.features.cameras, listing.features.depth_of
    present = [name for name in cameras if name in listing.videos and not {name, depth_of.get(name)} & lost]
    flag = "--depth none" if not lost & {*cameras} else f"--cameras {','.join(present)}" if present else None
    advice = f"; to build without them, pass {flag}" if flag and listing.rows.uri not in listing.missing else ""
    if any(uris.name(uri).startswith("file") for uri in listing.missing):
        advice = f"; {STALE_INDEX}{advice}"
    raise EpisodeError(f"these files are missing: {', '.join(listing.missing)}{advice}")


def _calibrated(camera: Camera, listing: Listing, rows: Rows, reading: Reading) -> Camera:
    depth, name = None, listing.features.depth_of.get(camera.name)
    if name and reads_depth(reading):
        try:
            depth = open_depth(listing.features.pictures[name], listing, rows.timestamp_s)
            camera = with_meta(camera, depth_feature=name)
        except NoDepth as why:
            camera = dataclasses.replace(camera, why_no_depth=f"{name} {why}")
    return calibrated(camera, reading.calibration.of(camera.name), depth=depth)


def _cameras(names: list[str], listing: Listing, rows: Rows, reading: Reading) -> list[Camera]:
    cameras, warnings = [], []
    texts: dict[str, Any] = {"tasks": rows.tasks}
    if any(rows.subtasks):
        texts["subtasks"] = rows.subtasks
    for name in names:
        camera, is_deep_grey = open_camera(name, listing, rows)
        if is_deep_grey and not (reading.cameras or words(name) & INFRARED_WORDS):
            warnings.append(f"{name} is grey with over 8 bits, as depth is; to build it as a camera, pass --cameras")
            continue
        camera = _calibrated(camera, listing, rows, reading)
        cameras.append(dataclasses.replace(camera, frame_meta=texts))
    if warnings and not cameras:
        raise EpisodeError(warnings[0])
    if listing.task_texts and not {*map(str.strip, listing.task_texts)} & {*map(str.strip, rows.tasks)}:
        warnings.append(_DISPUTED_TASKS)
    return [with_warnings(each, *warnings) for each in cameras]


def _open(ref: EpisodeRef, reading: Reading) -> Episode:
    if isinstance(ref.details, str):
        raise EpisodeError(ref.details)
    listing: Listing = ref.details
    names = reading.choose_cameras(listing.features.cameras, ref.location)
    _check_present(listing)
    rows = read_episode_rows(listing)
    # Datasets converted from DROID give an episode without instructions the task " |  | ".
    worded = [task for task in dict.fromkeys(rows.tasks) if any(map(str.isalnum, task))]
    value_names = {name: each for name, each in listing.features.value_names.items() if name in rows.values}
    cameras = tuple(_cameras(names, listing, rows, reading))
    is_timed = all(np.isfinite(camera.time_s[0]) for camera in cameras)
    return Episode(
        cameras,
        "; ".join(worded) or None,
        action={name: column for name, column in rows.values.items() if name.startswith("action")},
        state={name: column for name, column in rows.values.items() if not name.startswith("action")},
        meta={"episode_index": listing.index, "robot_type": listing.robot_type, "stated_fps": listing.fps}
        | ({"value_names": value_names} if value_names else {}),
        absent={} if is_timed else {"time": "the rows' timestamps do not fit the dataset's fps or its video"},
    )


def _facts(ref: EpisodeRef) -> tuple[object, ...]:
    if isinstance(ref.details, str):
        return ()
    listing: Listing = ref.details
    spans_s = {name: (video.from_s, video.to_s) for name, video in listing.videos.items()}
    value_names = listing.features.value_names
    return listing.index, listing.length, listing.fps, listing.robot_type, listing.task_texts, spans_s, value_names


SOURCE = Source(recognises=_recognises, find=find, open=_open, facts=_facts, owns_subfolders=True, has_depth=True)
