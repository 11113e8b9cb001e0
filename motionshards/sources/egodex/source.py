"""Finds and opens EgoDex's episodes."""

import re

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.camera import is_rigid
from motionshards.media.video import Video
from motionshards.schema.episode import Camera, Episode, EpisodeRef, Keypoints
from motionshards.sources.base import Folder, Reading, Source
from motionshards.sources.calibration import checked_intrinsics
from motionshards.sources.cameras import calibrated
from motionshards.sources.egodex import ALL_JOINTS, HAND_JOINTS
from motionshards.sources.hdf5 import Hdf5, open_hdf5
from motionshards.storage import Entry, uris

CAMERA = "ego"
MIN_CONFIDENCE = 0.1
MAX_TRIM_FRAMES = 10
MAX_TRIM_SHARE = 0.1
"""Lengths that differ by more than both of these are of two different recordings."""


def _pairs(folder: Folder) -> dict[str, dict[str, Entry]]:
    pairs: dict[str, dict[str, Entry]] = {}
    for name, file in folder.files.items():
        if uris.suffix(name) in (".hdf5", ".mp4"):
            pairs.setdefault(uris.stem(name), {})[uris.suffix(name)] = file
    return pairs


def _recognises(folder: Folder) -> bool:
    return any(".hdf5" in pair and (".mp4" in pair or stem.isdecimal()) for stem, pair in _pairs(folder).items())


def _find(folder: Folder, reading: Reading) -> list[EpisodeRef]:
    if not _recognises(folder):
        return []
    task, part = uris.name(folder.uri), uris.name(uris.parent(folder.uri))
    prefix = f"{part}/{task}" if re.fullmatch(r"part[1-5]|test|extra", part) else task
    return [
        EpisodeRef(
            uris.join(folder.uri, stem),
            tuple(pair[suffix] for suffix in sorted(pair)),
            id=f"{prefix}/{stem}",
            split="test" if part == "test" else "train",
        )
        for stem, pair in _pairs(folder).items()
    ]


def _language(file: Hdf5) -> str | None:
    is_reversible = file.text("llm_type") in ("reversible", None)
    second = is_reversible and file.text("which_llm_description") in ("2", "2.0")
    names = ("llm_description2",) if second else ("llm_description", "description")
    return next((text for text in map(file.text, names) if text and text != "None"), None)


def _keypoints(file: Hdf5, names: tuple[str, ...], rows: int) -> Keypoints:
    poses, trusted = np.full((rows, len(names), 4, 4), np.nan, np.float32), np.ones((rows, len(names)), bool)
    for slot, name in enumerate(names):
        if f"transforms/{name}" in file:
            poses[:, slot] = file.array(f"transforms/{name}", (rows, 4, 4))
        if f"confidences/{name}" in file:
            trusted[:, slot] = file.array(f"confidences/{name}", (rows,)) >= MIN_CONFIDENCE
    poses[~is_rigid(poses)] = np.nan
    return Keypoints(names, poses, trusted)


def _open(ref: EpisodeRef, reading: Reading) -> Episode:
    files = {uris.suffix(file.uri): file.uri for file in ref.files}
    if len(files) < 2:
        missing = ".mp4" if ".hdf5" in files else ".hdf5"
        what = "video" if missing == ".mp4" else "poses"
        advice = "" if missing == ".mp4" else "; if it is a plain video, build it with --source video"
        raise EpisodeError(f"{ref.files[0].uri} has no {what}: {uris.name(ref.location)}{missing} is missing{advice}")
    video = Video(files[".mp4"])
    with open_hdf5(files[".hdf5"]) as file:
        cam_to_world = file.array("transforms/camera", (None, 4, 4)).astype(float)
        rows = len(cam_to_world)
        frames, longer = sorted((rows, len(video)))
        if not rows or longer - frames > max(MAX_TRIM_FRAMES, MAX_TRIM_SHARE * longer):
            raise EpisodeError(
                f"{file.uri} has {rows} poses but {video.uri} has {len(video)} frames: they do not match"
            )
        intrinsics = checked_intrinsics(
            file.array("camera/intrinsic", (3, 3)), video.size, f"{file.uri}: camera/intrinsic"
        )
        keypoints = _keypoints(file, ALL_JOINTS if reading.settings.egodex_all_joints else HAND_JOINTS, rows)
        language, task = _language(file), file.text("task")
        ambiguous = file.text("llm_type") == "reversible" and file.text("which_llm_description") is None
    known = is_rigid(cam_to_world)
    if not known[:frames].any():
        raise EpisodeError(f"{file.uri}: transforms/camera holds no valid pose; its values are NaN or not rigid")
    cam_to_world[~known] = np.nan
    camera = Camera(
        CAMERA,
        video.size,
        video.time_s[:frames],
        video.read,
        intrinsics=intrinsics,
        cam_to_world=cam_to_world,
        keypoints=keypoints,
        why_no_depth="EgoDex has no depth",
        mount="head",
        seekable=video.seekable,
        meta=video.meta,
    )
    meta = {
        "task": task,
        "language_ambiguous": ambiguous,
        "trim": {"video_frames": len(video), "pose_rows": rows, "kept": frames},
    }
    return Episode((calibrated(camera, reading.calibration.of(CAMERA)),), language, meta=meta)


SOURCE = Source(
    recognises=_recognises,
    find=_find,
    open=_open,
    cameras=(CAMERA,),
    has_intrinsics=True,
    licence="CC BY-NC-ND (EgoDex, Apple)",
    commercial_use=False,
    redistribution=False,
)
