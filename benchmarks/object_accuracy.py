"""The agent and the moved object in real manipulation, at default settings.

python -m benchmarks.object_accuracy FOLDER scores other clips that are laid out as data/manipulation is.
"""

import dataclasses
import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks import real_clips
from benchmarks.scenes import shared_data
from benchmarks.table import Row, markdown
from motionshards import label, open_dataset
from motionshards.geometry.masks import pixels_at
from motionshards.models.manipulation.regions import shrunk
from motionshards.schema.arrays import Array
from motionshards.schema.fields import AGENT, BACKGROUND, OBJECT

HELD_OUT = ("bridge_pot", "franka_corn", "hand_stapler")
"""No constant was chosen on these."""
_UNSURE = 255
_START_S = 0.6

Sample = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Scores:
    """Of one clip. The pairs are for the agent and the object."""

    f1: Array
    iou: Array
    tracks_on_object: float
    start_error_s: float


def built(recordings: Path, *flags: str) -> list[Sample]:
    from beam_pipeline.cli import main

    with tempfile.TemporaryDirectory() as folder:
        main(["build", str(recordings), "--output", folder, "--workers", "1", "--store", "rgb,tracks,masks", *flags])
        return list(open_dataset(folder))


def _sure(truth: Array) -> Array:
    """The true roles, without the pixels near an edge."""
    sure = np.full_like(truth, _UNSURE)
    for role, margin_px in (BACKGROUND, 3), (AGENT, 1), (OBJECT, 1):
        sure[shrunk(truth == role, margin_px)] = role
    return sure


def _counts(found: Array, truth: Array) -> Array:
    """(2,2): for the agent and the object, how many are right, and how many are wrong or missed."""
    found, truth = found[truth != _UNSURE], truth[truth != _UNSURE]
    pairs = [(found == role, truth == role) for role in (AGENT, OBJECT)]
    return np.array([((ours & true).sum(), (ours ^ true).sum()) for ours, true in pairs])


def scores(folder: Path, samples: list[Sample]) -> Scores:
    tracks, pixels, on_object = np.zeros((2, 2)), np.zeros((2, 2)), []
    for path in sorted((folder / "masks").iterdir()):
        truth = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        sample = next(each for each in samples if int(path.stem) in each["frame_index"])
        t = sample["frame_index"].tolist().index(int(path.stem))
        visible, scale = sample["tracks_visible"][t], np.divide(truth.shape[::-1], sample["meta"]["size"])
        xy = (sample["tracks"][t, visible] + 0.5) * scale - 0.5
        tracks += _counts(sample["tracks_role"][visible], pixels_at(_sure(truth)[None], np.zeros(len(xy)), xy))
        on_object.append((pixels_at(truth[None], np.zeros(len(xy)), xy) == OBJECT).sum())
        roles = np.array([BACKGROUND, *sample["meta"]["object_roles"]], np.uint8)[sample["masks"][t]]
        pixels += _counts(cv2.resize(roles, truth.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT), truth)
    time_s = {row: s for each in samples for row, s in zip(each["frame_index"], each["time"], strict=True)}
    moving_s = np.concatenate([each["time"][each["object_moving"].any(axis=1)] for each in samples])
    start_s = time_s[json.loads((folder / "truth.json").read_text())["starts_moving"]]
    f1 = 2 * tracks[:, 0] / np.maximum(2 * tracks[:, 0] + tracks[:, 1], 1)
    iou = pixels[:, 0] / np.maximum(pixels.sum(axis=1), 1)
    return Scores(100 * f1, 100 * iou, float(np.median(on_object)), moving_s.min(initial=np.inf) - start_s)


def scores_by_clip(root: Path) -> dict[str, Scores]:
    samples = built(root)
    folders = sorted(path.parent for path in root.glob("*/truth.json"))
    return {each.name: scores(each, [s for s in samples if s["meta"]["episode"] == each.name]) for each in folders}


def _figures(clips: list[Scores]) -> list[float]:
    starts = 100 * np.mean([abs(each.start_error_s) <= _START_S + 1e-6 for each in clips])
    means = np.mean([[*each.f1, *each.iou] for each in clips], axis=0)
    return [*means, float(np.median([each.tracks_on_object for each in clips])), starts]


def _manipulation(root: Path) -> Iterator[Row]:
    clips = scores_by_clip(root)
    targets = {
        "F1 of role 1": 88,
        "F1 of role 2": 82,
        "IoU of the agent's mask": 65,
        "IoU of the object's mask": 65,
        "Visible tracks on the object in a key frame": 35,
        f"Percent of clips whose object's start is found within {_START_S} s": 83,
    }
    for (measure, least), value in zip(targets.items(), _figures(list(clips.values())), strict=True):
        yield Row(measure, fast=f"{value:.0f}", target=f"at least {least}", met=bool(value >= least))
    if held_out := [clips[name] for name in HELD_OUT if name in clips]:
        for measure, value in zip(list(targets)[:4], _figures(held_out), strict=False):
            yield Row(f"{measure}, held-out clips alone", fast=f"{value:.0f}")


def _purple_grippers() -> Row:
    """The grippers are told by their hue, which nothing else in that episode has."""
    roles = []
    for video in sorted(shared_data().glob("so101/videos/*/*/episode_000001.mp4")):
        for sample in built(video):
            hsv = np.stack([cv2.cvtColor(frame, cv2.COLOR_RGB2HSV) for frame in sample["rgb"]])
            purple = np.stack([shrunk(cv2.inRange(frame, (120, 70, 30), (145, 255, 255)) > 0, 1) for frame in hsv])
            roles.append(sample["tracks_role"][pixels_at(purple, sample["queries"][:, 0], sample["queries"][:, 1:])])
    share = 100 * np.mean(np.concatenate(roles) == AGENT)
    measure = "Tracks on SO-101's purple grippers that are the agent's"
    return Row(measure, fast=f"{share:.0f}%", target="at least 85%", met=bool(share >= 85))


def _without_manipulation() -> Iterator[Row]:
    def meta(frames: Path, fps: float) -> dict[str, Any]:
        return label(real_clips.read_frames(sorted(frames.iterdir())), fps=fps, store="masks")["meta"]

    agents = [meta(folder / "video", 24)["agent_found"] for folder in sorted((shared_data() / "masks").iterdir())]
    yield Row("DAVIS clips that get an agent", fast=f"{sum(agents)} of 6", target="at most 1", met=sum(agents) <= 1)
    objects = []
    for path in sorted(shared_data().glob("walks/*/episode.json")):
        [camera] = json.loads(path.read_text())["cameras"].values()
        objects.append(bool(meta(path.parent / "rgb", camera.get("fps", 30))["moved_objects"]))
    yield Row("Still walks that get an object", fast=f"{sum(objects)} of 4", target="none", met=not any(objects))


def measure() -> list[Row]:
    cv2.setNumThreads(1)
    return [*_manipulation(shared_data() / "manipulation"), _purple_grippers(), *_without_manipulation()]


if __name__ == "__main__":
    print(markdown(_manipulation(Path(sys.argv[1]))))
