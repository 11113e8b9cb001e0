"""Cameras found from the robot's own motion, on real DROID videos and on a rendered second robot."""

import dataclasses
import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks import rendered_robot
from benchmarks.scenes import shared_data
from benchmarks.table import Row
from motionshards.building.calibrating import calibrate
from motionshards.building.job import make_job
from motionshards.building.planning.inputs import resolve_inputs
from motionshards.building.planning.search import Finder
from motionshards.building.reading import reading_of
from motionshards.building.running.decoding import decode_episode
from motionshards.geometry.camera import rigid
from motionshards.labels import calibration
from motionshards.labels.footage import Footage
from motionshards.labels.running import apply_labeller, load
from motionshards.media.video import Video
from motionshards.robots.search import difference
from motionshards.schema.episode import Camera, Episode
from motionshards.settings import Settings
from motionshards.sources.opening import open_episode

EPISODES = ("1", "2", "3", "5")
HELD_OUT = ("3", "5")
"""No constant was chosen on these."""
FRANKA = Settings(robot="franka-robotiq")
_PIXEL_ASPECT = 192 / 180
"""The videos were stretched from 320x180."""


def calibrated(episode: Episode, camera: Camera, settings: Settings = FRANKA) -> tuple[Camera, float]:
    """The camera after the pass, and the CPU time of that."""
    footage, started = (
        Footage(episode, camera, [np.arange(len(camera.time_s))], camera.size, camera.size),
        time.process_time(),
    )
    findings = calibration.look(footage, None, settings)
    return calibration.amend(camera, findings), time.process_time() - started


def real(folder: Path, episode: str, name: str, **more) -> tuple[Episode, Camera]:
    video, steps = Video(str(folder / episode / f"{name}.mp4")), np.load(folder / episode / "steps.npz")
    state = {key: steps[key][::3] for key in steps if key.startswith("observation")}
    time_s = np.arange(len(state["observation.state.joint_position"])) / 5
    camera = Camera(name, video.size, time_s, video.read, pixel_aspect=_PIXEL_ASPECT, **more)
    return Episode((camera,), state=state), camera


def _text(error) -> str:
    return f"{1000 * error[0]:.0f} mm, {error[1]:.1f}°"


def _within(error, metres: float, degrees: float) -> bool:
    return bool(error[0] <= metres and error[1] <= degrees)


def exterior(folder: Path) -> Iterator[Row]:
    errors, covered, focal, seconds = {}, 0, {}, []
    for key, reference in json.loads((folder / "cameras.json").read_text()).items():
        intrinsics = np.array(reference["intrinsics"])
        camera, spent_s = calibrated(*real(folder, *key.split("/"), intrinsics=intrinsics))
        seconds.append(spent_s)
        if camera.cam_to_world is not None:
            errors[key] = difference(camera.cam_to_world[0], np.array(reference["cam_to_world"]))
            report = camera.meta["pose_check"]
            covered += _within(errors[key], 2 * report["uncertainty_m"], 2 * report["uncertainty_deg"])
        camera, _ = calibrated(*real(folder, *key.split("/")))
        if camera.intrinsics is not None:
            focal[key] = abs(camera.intrinsics[0, 0] / intrinsics[0, 0] - 1)
    median, worst = np.median(list(errors.values()), axis=0), np.max(list(errors.values()), axis=0)
    held_out = np.median([error for key, error in errors.items() if key[0] in HELD_OUT], axis=0)
    yield Row("Exterior cameras accepted", fast=f"{len(errors)} of 8", target="7", met=len(errors) >= 7)
    yield Row("Their median error", fast=_text(median), target="20 mm, 1.5°", met=_within(median, 0.02, 1.5))
    yield Row("The same, on the held-out episodes", fast=_text(held_out))
    yield Row("Their worst error", fast=_text(worst), target="60 mm, 4°", met=_within(worst, 0.06, 4))
    yield Row("Errors within twice the stated uncertainty", fast=f"{covered} of {len(errors)}")
    yield Row("Accepted without intrinsics", fast=f"{len(focal)} of 8", target="7", met=len(focal) >= 7)
    for name, error, limit in ("Median", np.median(list(focal.values())), 0.03), ("Worst", max(focal.values()), 0.1):
        yield Row(f"{name} error of the focal length", fast=f"{error:.1%}", target=f"{limit:.0%}", met=error <= limit)
    spent_s = float(np.median(seconds))
    yield Row("CPU time to solve a camera, median", fast=f"{spent_s:.1f} s", target="5 s", met=spent_s <= 5)


def wrist(folder: Path) -> Iterator[Row]:
    reports = [calibrated(*real(folder, episode, "wrist"))[0].meta["pose_check"] for episode in EPISODES]
    mounts = np.array([report["cam_to_link"] for report in reports if "cam_to_link" in report])
    mean = rigid(Rotation.from_matrix(mounts[:, :3, :3]).mean().as_matrix(), mounts[:, :3, 3].mean(axis=0))
    worst = np.max([difference(mount, mean) for mount in mounts], axis=0)
    yield Row(
        "Wrist cameras accepted, without intrinsics", fast=f"{len(mounts)} of 4", target="4", met=len(mounts) == 4
    )
    yield Row("Farthest mount from their mean", fast=_text(worst), target="20 mm, 3°", met=_within(worst, 0.02, 3))


def refused(folder: Path) -> Iterator[Row]:
    intrinsics = np.array(json.loads((folder / "cameras.json").read_text())["1/exterior_1"]["intrinsics"])
    cases: dict[str, list[tuple[Episode, Camera]]] = {"mismatched": [], "wrist": [], "still": []}
    for name, other in zip(EPISODES, (*EPISODES[1:], EPISODES[0]), strict=True):
        episode, camera = real(folder, name, "exterior_1", intrinsics=intrinsics)
        state = real(folder, other, "exterior_1")[0].state
        swapped = {key: np.resize(rows, (len(camera.time_s), *rows.shape[1:])) for key, rows in state.items()}
        cases["mismatched"].append((dataclasses.replace(episode, state=swapped), camera))
        cases["wrist"].append(real(folder, name, "wrist", mount="fixed"))
        cases["still"].append((dataclasses.replace(episode, span=slice(10)), camera))
    titles = "Accepted with another episode's joints", "Wrist videos accepted as fixed", "Accepted from the first 2 s"
    for title, group in zip(titles, cases.values(), strict=True):
        accepted = sum(calibrated(*case)[0].cam_to_world is not None for case in group)
        yield Row(title, fast=f"{accepted} of {len(group)}", target="0", met=not accepted)


def _first_episode(recordings: Path, source: str, settings: Settings):
    (searches,) = resolve_inputs([str(recordings)], "/-")
    return next(iter(Finder(settings).expand(source, searches)))


def _labelled(recordings: Path, source: str, settings: Settings):
    """The clips of the first episode, and the CPU time of decoding and labelling them in this process."""
    with tempfile.TemporaryDirectory() as output:
        job, started = make_job(output, source, settings), time.process_time()
        clips = list(decode_episode(job, _first_episode(recordings, source, settings)))
        for row in job.labellers:
            model = load(row, settings)
            clips = [apply_labeller(row, clip, model, settings) for clip in clips]
    return clips, time.process_time() - started


def recorded(raw: Path) -> Iterator[Row]:
    settings = Settings(cameras="left", droid_calibration=str(raw / "intrinsics.json"))
    episode = open_episode("droid", _first_episode(raw, "droid", settings), reading_of(settings))
    [camera] = episode.cameras
    kept = np.array_equal(calibrated(episode, camera, settings)[0].cam_to_world, camera.cam_to_world)
    yield Row("The recorded pose of `allen_wrench` is kept", fast="yes" if kept else "no", target="yes", met=kept)
    errors = []
    for axis in np.vstack([np.eye(3), -np.eye(3)]):
        wrong = rigid(Rotation.from_rotvec(5 * axis, degrees=True).as_matrix(), 0.05 * np.roll(axis, 1))
        found, _ = calibrated(episode, dataclasses.replace(camera, cam_to_world=camera.cam_to_world @ wrong), settings)
        is_lost = found.cam_to_world is None
        errors.append((np.inf, np.inf) if is_lost else difference(found.cam_to_world[0], camera.cam_to_world[0]))
    worst = np.max(errors, axis=0)
    yield Row(
        "From 5° and 50 mm wrong, worst of 6", fast=_text(worst), target="20 mm, 1.5°", met=_within(worst, 0.02, 1.5)
    )
    _labelled(raw, "droid", settings)
    clips, total_s = _labelled(raw, "droid", settings)
    check_s = clips[0].seconds["calibration"]
    share = check_s / (total_s - check_s)
    yield Row("What checking it adds to its labelling", fast=f"{share:.0%}", target="10%", met=share <= 0.1)


def second_robot(folder: Path) -> Iterator[Row]:
    truth = rendered_robot.looking((0.95, 0.65, 0.65), (0.25, 0, 0.3))
    for seed in (2, 1, 0):
        rendered = rendered_robot.render(truth, 48, seed)
        rendered_robot.write_episode(folder / "episodes" / str(seed), rendered)
    (folder / "xarm.toml").write_text(rendered_robot.ROBOT_FILE)
    settings, rig = Settings(robot=str(folder / "xarm.toml")), folder / "rig.json"
    options = {"source": "frames", "most_episodes": 3, "joint_offsets": False, "say": lambda line: None}
    calibrate([str(folder / "episodes")], str(rig), settings, **options)
    error = difference(np.array(json.loads(rig.read_text())["cameras"]["side"]["cam_to_world"]), truth)
    yield Row("Rendered xArm: the camera", fast=_text(error), target="10 mm, 1°", met=_within(error, 0.01, 1))

    [clip], _ = _labelled(folder / "episodes" / "0", "frames", dataclasses.replace(settings, calibration=str(rig)))
    true_points, on_robot = rendered_robot.true_tracks(rendered, clip.fields["queries"])
    errors_m = np.linalg.norm(clip.fields["tracks_3d"] - true_points, axis=-1)[:, on_robot]
    median_m, high_m = np.nanquantile(errors_m, (0.5, 0.9))
    yield Row("Its tracks that are placed in 3D", fast=f"{np.isfinite(errors_m).mean():.0%}")
    yield Row("Their median error", fast=f"{1000 * median_m:.0f} mm", target="15 mm", met=median_m <= 0.015)
    yield Row("Their error at the 90th percentile", fast=f"{1000 * high_m:.0f} mm")


def measure() -> Iterator[Row]:
    droid = shared_data() / "droid"
    yield from recorded(droid / "raw")
    yield from exterior(droid / "episodes")
    yield from wrist(droid / "episodes")
    yield from refused(droid / "episodes")
    with tempfile.TemporaryDirectory() as folder:
        yield from second_robot(Path(folder))
