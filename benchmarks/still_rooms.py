"""How much of a real still scene the `pointzero` export takes for foreground, and how much of a mover it finds."""

import tempfile
from collections.abc import Iterator

import numpy as np

from benchmarks.commands import Command, run_watched
from benchmarks.scenes import shared_data
from benchmarks.table import Row
from motionshards import open_dataset
from motionshards.exports.options import ExportOptions
from motionshards.exports.pointzero import STEPS, foreground
from motionshards.geometry.camera import pixel_grid

_WALKS = {"desk": "tuned on", "kitchen": "tuned on", "hololens": "held out", "street": "held out; not a room"}
_MOVER_M_S = 0.3
_MOVER_RADIUS_PX = 35


def shares(dataset: str) -> Iterator[tuple[float, float, float]]:
    """For each window: the pixels past the speed alone, those in the foreground, and those found of a mover.

    The mover is a disc whose real, noisy scene flow has a motion in a random direction added to it.
    """
    rng, least_m_s = np.random.default_rng(0), ExportOptions().moving_speed
    for clip in open_dataset(dataset):
        size = clip["meta"]["size"]
        disc = np.linalg.norm(pixel_grid(size) - np.multiply(size, (0.5, 0.6)), axis=-1) < _MOVER_RADIUS_PX
        for t in range(0, len(clip["time"]) - STEPS + 1, STEPS - 1):
            step_s, scene_flow, direction = (
                clip["time"][t + 1] - clip["time"][t],
                clip["scene_flow"][t],
                rng.normal(size=3),
            )
            fast, marked = np.linalg.norm(scene_flow, axis=-1) > least_m_s * step_s, foreground(clip, t, least_m_s) > 0
            scene_flow[disc] += direction / np.linalg.norm(direction) * _MOVER_M_S * step_s
            found = foreground(clip, t, least_m_s)[disc & np.isfinite(scene_flow[..., 0])] > 0
            yield fast.mean(), marked.mean(), found.mean() if len(found) else np.nan


def measure() -> Iterator[Row]:
    for walk, use in _WALKS.items():
        with tempfile.TemporaryDirectory() as folder:
            arguments = "build", shared_data() / "walks" / walk, "--output", folder, "--clip-frames", 46, "--workers", 1
            run_watched(Command("beam_pipeline", arguments))
            windows = np.array(list(shares(folder)))
        fast, marked, found = np.nanmean(windows, axis=0)
        target = {} if walk == "street" else {"target": "≤ 10%", "met": bool(marked <= 0.1)}
        yield Row(f"`{walk}` ({use}): pixels marked as moving", f"{fast:.0%}", f"{marked:.1%}", **target)
        yield Row(f"`{walk}`: the same in the worst window", fast=f"{windows[:, 1].max():.1%}")
        yield Row(f"`{walk}`: pixels found of a mover at {_MOVER_M_S} m/s", fast=f"{found:.0%}")
