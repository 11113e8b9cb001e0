"""Gives each of a rig camera's frames its pose."""

import dataclasses
import glob
from collections.abc import Callable

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.trajectories import interpolate_poses
from motionshards.schema.arrays import Array
from motionshards.sources.frames.description import CameraDescription
from motionshards.sources.frames.pairing import pair
from motionshards.sources.frames.pose_files import WrittenPoses
from motionshards.sources.frames.timing import RIG_CLOCK, Timing, in_seconds
from motionshards.sources.timeline import overlap, usual_step

LONGEST_GAP_STEPS = 5
"""No pose is interpolated across a gap of more than this many of the trajectory's usual steps."""


Placing = Callable[[Array, Array], Array]
"""From the written poses, converted, and some frames' numbers to those frames' poses."""


def _paired(paired: Array) -> Placing:
    return lambda poses, rows: np.where(paired[rows, None, None] >= 0, poses[paired[rows]], np.nan)


def _by_number(camera: CameraDescription, stamps: Array, frames: Timing) -> Placing | None:
    """For rows that start with their frame's number. They may be in any order, and some frames may have none."""
    order, own = np.argsort(stamps), frames.numbers[:1] or (np.arange(frames.count),)
    steps = np.diff(stamps[order])
    if not (len(steps) and (stamps % 1 == 0).all() and steps.min() > 0):
        return None
    if np.median(steps) > 1 and (frames.clock == RIG_CLOCK or not np.isin(stamps, own).all()):
        return None
    if steps.max() == 1 and len(stamps) == frames.count:  # These may count the rows, whatever the files' numbers.
        return _paired(order)
    numbered = dataclasses.replace(frames, numbers=own)
    paired = pair(numbered, Timing(len(stamps), numbers=(stamps[order],)), camera, str(camera.pose_key))
    return _paired(np.where(paired >= 0, order[paired], -1))


def _by_time(camera: CameraDescription, stamps: Array, frames: Timing) -> Placing | None:
    where, order = f'{camera.where}: the time of "{camera.pose_key}"', np.argsort(stamps, kind="stable")
    if frames.time_s is not None and frames.clock == RIG_CLOCK:
        time_s, frames_s = in_seconds(stamps[order], camera, where), frames.time_s
        if overlap(time_s, frames_s):
            longest_s = LONGEST_GAP_STEPS * usual_step(time_s)
            return lambda poses, rows: interpolate_poses(time_s, poses[order], frames_s[rows], longest_s)
    if len(back := np.flatnonzero(np.diff(stamps) < 0)):
        raise EpisodeError(f"{where} goes back at pose {back[0] + 1}, so it is unclear which frame each pose is of")
    return None


def placing(camera: CameraDescription, written: WrittenPoses, frames: Timing) -> Placing:
    count, key = len(written.values), str(camera.pose_key)
    if count == 1 and not (written.files and glob.has_magic(getattr(camera, key))):
        return lambda poses, rows: poses.repeat(len(rows), axis=0)
    if written.stamps is not None and (
        stamped := _by_number(camera, written.stamps, frames) or _by_time(camera, written.stamps, frames)
    ):
        return stamped
    if len(written.files) == count > 1:
        return _paired(pair(frames, Timing.of_files(written.files), camera, key))
    if count != frames.count:
        hint = (
            "" if written.stamps is None else '; to pair them by time, the frames need "timestamps" on the same clock'
        )
        raise EpisodeError(
            f"{camera.where} has {frames.count} frames but {count} poses in {getattr(camera, key)}{hint}"
        )
    return _paired(np.arange(count))
