"""Real recordings with true poses, labelled clip by clip as a build would, and the errors of their paths."""

import dataclasses
import functools
import json
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

import motionshards
from benchmarks.scenes import read_rgb, shared_data
from motionshards.building.running.camera_plan import clip_spans
from motionshards.geometry.worlds import chain_worlds
from motionshards.schema.arrays import Array

WALKS = ("desk", "hololens", "kitchen", "street")
CLIP_FRAMES = 48
_OF_FRAMES = ("depth", "right", "cam_to_world")


@dataclasses.dataclass(frozen=True)
class Walk:
    rgb: Array
    intrinsics: Array
    cam_to_world: Array
    fps: float
    geometry: dict[str, Any]
    """What `label` takes for the depth or the stereo pair."""

    def clips(self, **keywords: Any) -> list[dict[str, Any]]:
        """A sample for each clip. Keywords that have a row for each frame are cut with the frames."""
        samples = []
        for span in clip_spans(len(self.rgb), CLIP_FRAMES):
            cut = {name: value[span] for name, value in keywords.items() if name in _OF_FRAMES and np.ndim(value)}
            samples.append(motionshards.label(self.rgb[span], fps=self.fps, min_frames=2, **keywords | cut))
        return samples


@functools.cache
def walk(name: str) -> Walk:
    folder = shared_data() / "walks" / name
    camera = json.loads((folder / "episode.json").read_text())["cameras"]["main"]

    def images(key: str, read: Any = read_rgb) -> Array:
        return np.stack([read(file) for file in sorted(folder.glob(camera[key]))])

    if "depth" in camera:
        raw = images("depth", lambda file: cv2.imread(str(file), cv2.IMREAD_UNCHANGED))
        geometry = {"depth": np.where((raw > 0) & (raw < 65535), raw * np.float32(camera["depth_scale_m"]), np.nan)}
    else:
        geometry = {"right": images("right"), "baseline_m": camera["baseline_m"]}
    poses = np.load(folder / camera["cam_to_world"])
    return Walk(images("frames"), np.array(camera["intrinsics"]), poses, camera["fps"], geometry)


def joined(samples: list[dict[str, Any]], field: str) -> Array:
    """A field of consecutive clips, with each shared frame once."""
    return np.concatenate([samples[0][field], *(sample[field][1:] for sample in samples[1:])])


def chained_poses(samples: list[dict[str, Any]]) -> Array:
    """(T,4,4) in the first clip's world; NaN from a clip that cannot be joined."""
    poses = [sample["cam_to_world"] for sample in samples]
    chain = chain_worlds(poses, [sample["meta"].get("pose_landmarks") for sample in samples])
    moved = [world.poses(each) if world else each * np.nan for world, each in zip(chain, poses, strict=True)]
    return joined([{"poses": each} for each in moved], "poses")


@dataclasses.dataclass(frozen=True)
class PathError:
    position_mm: float
    """The root mean square after a rigid or a similarity fit."""
    rotation_deg: float
    """The root mean square of the error in each frame's rotation from the first."""
    posed: float

    def __str__(self) -> str:
        return f"{self.position_mm:,.0f} mm, {self.rotation_deg:.1f}°" + f", {self.posed:.0%} posed" * (self.posed < 1)


def path_error(found: Array, truth: Array, *, fit_scale: bool) -> PathError:
    posed = np.isfinite(found).all(axis=(1, 2))
    if posed.sum() < 3:
        return PathError(np.inf, np.inf, float(posed.mean()))
    ours, true = (poses[posed, :3, 3] - poses[posed, :3, 3].mean(axis=0) for poses in (found, truth))
    if ours.any():
        ours = Rotation.align_vectors(true, ours)[0].apply(ours)
        ours *= (ours * true).sum() / (ours * ours).sum() if fit_scale else 1
    turns = [Rotation.from_matrix(poses[posed, :3, :3]) for poses in (found, truth)]
    angles = ((turns[0][0].inv() * turns[0]).inv() * (turns[1][0].inv() * turns[1])).magnitude()
    position_m, rotation = np.sqrt(np.square(ours - true).sum(axis=1).mean()), np.sqrt(np.square(angles).mean())
    return PathError(1000 * float(position_m), float(np.degrees(rotation)), float(posed.mean()))
