"""`motionshards calibrate`: from the episodes of one rig to the file that --calibration takes."""

import collections
import dataclasses
import json
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np

from motionshards import storage
from motionshards.building.planning.inputs import resolve_inputs
from motionshards.building.planning.search import Finder
from motionshards.building.reading import reading_of
from motionshards.errors import EpisodeError, EpisodeRejected, UsageError
from motionshards.geometry.camera import resize_intrinsics
from motionshards.labels.footage import Footage
from motionshards.labels.robot_view import RobotView
from motionshards.robots.assessing import Fit
from motionshards.robots.fitting import Evidence, Rig
from motionshards.robots.loading import BUILT_IN, load_robot
from motionshards.robots.model import Robot
from motionshards.robots.picture import sheet_of, with_skeleton
from motionshards.robots.pooling import Watched, pool
from motionshards.robots.solving import Offsets
from motionshards.robots.watching import STUDY, working_size
from motionshards.schema.arrays import Array
from motionshards.schema.episode import EpisodeRef
from motionshards.settings import Settings
from motionshards.sources.frames.description import POSE_KEYS
from motionshards.sources.opening import open_episode
from motionshards.storage import local_copies, uris
from motionshards.storage.text import read_json
from motionshards.wording import counted

_FRAMES_SHOWN = 4
_SOLVED_KEYS = (*POSE_KEYS, "link", "cam_to_link", "time_offset_s", "joint_offsets")


@dataclasses.dataclass(frozen=True)
class _Seen:
    """One camera of one episode, once it has been watched."""

    view: RobotView
    evidence: Evidence
    frames: Array
    pictures: list[Array]
    """Of those frames, to draw on."""


def _episodes(inputs: Sequence[str], settings: Settings, source: str | None, most: int) -> tuple[str, list[EpisodeRef]]:
    """At most `most`, spread evenly, so that a camera that was moved along the way shows."""
    finder = Finder(settings)
    searches = [search for each in resolve_inputs(inputs, "/-") for search in each]
    source = source or finder.detect(searches)
    found = {each.location: each for each in finder.expand(source, searches) if isinstance(each, EpisodeRef)}
    refs = [found[location] for location in sorted(found, key=uris.natural_order)]
    if len({ref.id for ref in refs}) < len(refs):
        refs = [dataclasses.replace(ref, id=ref.location) for ref in refs]
    if not refs:
        raise UsageError(f"{inputs[0]} holds no {source} episodes")
    return source, [refs[index] for index in np.linspace(0, len(refs) - 1, min(most, len(refs))).round().astype(int)]


def _watch(source: str, ref: EpisodeRef, settings: Settings) -> dict[str, _Seen]:
    local_copies.keep_only(file.uri for file in ref.files)
    episode, seen = open_episode(source, ref, reading_of(settings)), {}
    name = settings.robot or episode.robot
    if name is None:
        raise UsageError(f"the {source} source does not say which robot it shows; give --robot")
    for camera in episode.cameras:
        frames, size = np.arange(len(camera.time_s))[episode.span], working_size(camera.size)
        view = RobotView(Footage(episode, camera, [frames], size, size), load_robot(name))
        shown = np.unique(frames[np.linspace(0, len(frames) - 1, _FRAMES_SHOWN + 2)[1:-1].astype(int)])
        pictures = [frame.rgb for frame in view.footage.read(shown, size)]
        seen[camera.name] = _Seen(view, view.watch(STUDY), shown, pictures)
    return seen


def _watched(name: str, episodes: dict[str, _Seen]) -> Watched:
    (first_id, first), *others = episodes.items()
    starts = first.view.starts()
    for id, each in others:
        lenses = (each.view.stated.intrinsics, first.view.stated.intrinsics)
        if each.view.footage.camera.size != first.view.footage.camera.size or not np.allclose(*lenses, rtol=0.01):
            raise UsageError(
                f"camera {name} has another size or lens in {id} than in {first_id}; give one rig at a time"
            )
    return Watched({id: each.evidence for id, each in episodes.items()}, starts, first.view.unknowns)


def _entry(view: RobotView, rig: Rig) -> dict[str, Any]:
    """A camera's keys in the file."""
    camera = view.footage.camera
    entry: dict[str, Any] = {"mount": "fixed", "cam_to_world": rig.cam_to_carrier.round(6).tolist()}
    if rig.hand:
        entry = {"mount": "wrist", "link": rig.hand.name, "cam_to_link": rig.cam_to_carrier.round(6).tolist()}
    if camera.intrinsics is None:
        entry["intrinsics"] = resize_intrinsics(rig.intrinsics, view.size, camera.size).round(2).tolist()
    if "stored_as" in camera.meta:
        entry["calibrated_on"] = "upright"
    entry["time_offset_s"] = round(rig.time_offset_s, 4)
    if np.any(rig.joint_offsets):
        entry["joint_offsets"] = view.robot.by_joint(rig.joint_offsets)
    return entry


def _drawn(robot: Robot, episodes: Sequence[_Seen], rig: Rig) -> list[Array]:
    """A few frames, each from another episode if there are enough."""
    pictures = []
    for place, index in enumerate(np.linspace(0, len(episodes) - 1, _FRAMES_SHOWN).round().astype(int)):
        seen = episodes[index]
        place = min(place, len(seen.frames) - 1)
        poses = robot.link_poses(seen.view.positions(rig)[seen.frames[[place]]])
        link_to_cam = np.linalg.inv(rig.cam_to_world(poses)[0]) @ poses[0]
        pictures.append(with_skeleton(seen.pictures[place], robot, link_to_cam, rig.intrinsics))
    return pictures


def _line(fit: Fit, episodes: int) -> str:
    return (
        f"{f'on {fit.rig.hand.name}' if fit.rig.hand else 'fixed'}, to about {1000 * fit.uncertainty_m:.0f} mm and "
        f"{fit.uncertainty_deg:.1f}°, from {fit.inliers:,} pieces of tracks in {counted(episodes, 'episode')}"
    )


def _carried_over(settings: Settings) -> dict[str, dict[str, Any]]:
    """What --calibration states of the lenses and recordings, since a build takes only one such file."""
    if settings.calibration is None:
        return {}
    entries = read_json(uris.absolute(settings.calibration))["cameras"]
    for name, entry in entries.items():
        if entry.get("calibrated_on") == "stored":
            raise UsageError(f'calibrate needs camera "{name}" to be "calibrated_on" the "upright" picture')
    return {name: {key: entry[key] for key in entry if key not in _SOLVED_KEYS} for name, entry in entries.items()}


def calibrate(
    inputs: Sequence[str],
    output: str,
    settings: Settings,
    *,
    source: str | None,
    most_episodes: int,
    joint_offsets: bool,
    say: Callable[[str], None],
) -> tuple[int, int]:
    """Writes the file and a picture beside it, unless no camera is found. Returns the cameras found, and all."""
    output = uris.absolute(output)
    if uris.suffix(output) != ".json":
        raise UsageError(f"--output {output} must end in .json")
    if settings.robot:
        load_robot(settings.robot)
    source, refs = _episodes(inputs, settings, source, most_episodes)
    entries = _carried_over(settings)
    cameras: dict[str, dict[str, _Seen]] = collections.defaultdict(dict)
    for ref in refs:
        try:
            for name, seen in _watch(source, ref, settings).items():
                cameras[name][ref.id] = seen
        except (EpisodeError, EpisodeRejected) as error:
            say(f"episode {ref.id} is left out: {error}")
    if not cameras:
        raise EpisodeError("no episode could be used")

    first = {name: next(iter(episodes.values())).view for name, episodes in cameras.items()}
    robot = next(iter(first.values())).robot
    offsets: Offsets = "never" if robot.name in BUILT_IN else "if_wrong"
    watched = {name: _watched(name, episodes) for name, episodes in cameras.items()}
    rows = {}
    for name, found in pool(watched, len(robot.joints), "always" if joint_offsets else offsets).items():
        if fit := found.accepted:
            say(f"camera {name}: {_line(fit, len(cameras[name]))}")
            entries[name] = entries.get(name, {}) | _entry(first[name], fit.rig)
            rows[name] = _drawn(robot, list(cameras[name].values()), fit.rig)
        else:
            say(f"camera {name}: not calibrated: {found.doubt}")
    if rows:
        picture = uris.stem(output) + ".png"
        storage.write_bytes(picture, cv2.imencode(".png", sheet_of(rows)[..., ::-1])[1].tobytes())
        storage.write_bytes(output, json.dumps({"cameras": entries}, indent=1, ensure_ascii=False).encode() + b"\n")
        say(f"wrote {output}; check in {picture} that the outline lies on the robot")
    return len(rows), len(cameras)
