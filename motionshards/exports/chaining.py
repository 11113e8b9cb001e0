"""Reads one camera's clips in one world, though the poses of each may have been estimated apart."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from motionshards.exports.episodes import Sample
from motionshards.exports.output import Output
from motionshards.geometry.worlds import Similarity, chain_worlds

_POSES = ("cam_to_world", "keypoint_poses")


@dataclasses.dataclass
class Chain:
    samples: Sequence[Sample]
    """One camera's, in order. There may be gaps between them."""

    @functools.cached_property
    def _places(self) -> dict[int, tuple[int, Similarity]]:
        """By position, each estimated sample's world, numbered from 0, and what takes the sample into it."""
        runs: list[list[tuple[Sample, Any, Any]]] = []
        for sample in (sample for sample in self.samples if sample.has_own_world):
            if not runs or runs[-1][-1][0].frame_index[-1] != sample.frame_index[0]:
                runs.append([])
            clip = sample.read("cam_to_world")
            runs[-1].append((sample, clip["cam_to_world"][[0, -1]], clip["meta"].get("pose_landmarks")))
        places, world = {}, 0
        for run in runs:
            while run:
                samples, poses, landmarks = zip(*run, strict=True)
                joined = [each for each in chain_worlds(poses, landmarks) if each is not None]
                places.update({sample.position: (world, each) for sample, each in zip(samples, joined, strict=False)})
                run, world = run[len(joined) :], world + 1
        return places

    def read(self, sample: Sample, *fields: str) -> dict[str, Any]:
        """As `sample.read`, with `meta["world"]`: 0, and one more after each clip that cannot be joined to the next."""
        clip = sample.read(*fields)
        world, moved = self._places.get(sample.position, (0, None))
        clip["meta"]["world"] = world
        if moved is not None:
            clip |= {name: moved.poses(clip[name]) for name in _POSES if name in clip}
            clip |= {name: clip[name] * moved.scale for name in ("depth", "scene_flow") if name in clip}
            if "tracks_3d" in clip:
                clip["tracks_3d"] = moved.points(clip["tracks_3d"])
        return clip

    def read_in_first_world(self, sample: Sample, output: Output, *fields: str) -> dict[str, Any]:
        """For a layout with one world for each camera: poses that cannot be joined to the first clip's are NaN."""
        clip = self.read(sample, *fields)
        if clip["meta"]["world"]:
            clip["cam_to_world"] = np.full_like(clip["cam_to_world"], np.nan)
            output.left_out["samples' poses: they were estimated, and cannot be joined to the first clip's"] += 1
        return clip
