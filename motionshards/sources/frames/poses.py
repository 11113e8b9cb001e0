"""Gives each of a rig camera's frames its pose."""

import glob
from collections.abc import Callable

import numpy as np

from motionshards.geometry.trajectories import interpolate_poses
from motionshards.schema.arrays import Array
from motionshards.schema.errors import EpisodeError
from motionshards.sources.frames.description import CameraDescription
from motionshards.sources.frames.pose_files import WrittenPoses
from motionshards.sources.frames.timing import RIG_CLOCK, Timing, in_seconds, overlap, pair, usual_step

LONGEST_GAP_STEPS = 5
"""No pose is interpolated across a gap of more than this many of the trajectory's usual steps."""


def _by_stamps(camera: CameraDescription, stamps: Array, frames: Timing) -> Callable[[Array, Array], Array] | None:
    is_counter = (stamps % 1 == 0).all() and usual_step(stamps) == 1
    if is_counter or frames.time_s is None or frames.clock != RIG_CLOCK:
        return None
    time_s, frames_s = in_seconds(stamps, camera, f'{camera.where}: the time of "{camera.pose_key}"'), frames.time_s
    if not overlap(time_s, frames_s):
        return None
    return lambda poses, rows: interpolate_poses(time_s, poses, frames_s[rows], LONGEST_GAP_STEPS * usual_step(time_s))


def placing(camera: CameraDescription, written: WrittenPoses, frames: Timing) -> Callable[[Array, Array], Array]:
    """A function from the written poses, converted, and some frames' numbers to those frames' poses."""
    count, key = len(written.values), str(camera.pose_key)
    if count == 1 and not (written.files and glob.has_magic(getattr(camera, key))):
        return lambda poses, rows: poses.repeat(len(rows), axis=0)
    if written.stamps is not None and (by_stamps := _by_stamps(camera, written.stamps, frames)):
        return by_stamps
    if len(written.files) == count > 1:
        paired = pair(frames, Timing.of_files(written.files), camera, key)
    elif count == frames.count:
        paired = np.arange(count)
    else:
        hint = '; to pair them by time, the frames need "timestamps" on the same clock' * (written.stamps is not None)
        raise EpisodeError(
            f"{camera.where} has {frames.count} frames but {count} poses in {getattr(camera, key)}{hint}"
        )
    return lambda poses, rows: np.where(paired[rows, None, None] >= 0, poses[paired[rows]], np.nan)
