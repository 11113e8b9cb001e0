"""When each of a rig's files was recorded, and so which depth image or right eye goes with which frame."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np

from motionshards.media.arrays import open_npy
from motionshards.media.frame_times import increasing_times
from motionshards.media.tables import is_number, read_table
from motionshards.media.video import Video
from motionshards.schema.arrays import Array
from motionshards.schema.errors import EpisodeError
from motionshards.sources.frames.description import FROM_NAMES, TIME_UNITS_S, CameraDescription
from motionshards.sources.frames.names import name_numbers, name_times
from motionshards.sources.frames.values import one_file
from motionshards.storage import uris

RIG_CLOCK = "the rig's"
_COUNTER = re.compile(r"frame|index|\bid\b")
_LONGEST_STEP_S = 2
"""Stamps further apart than this are more likely to be milliseconds than a time-lapse."""


@dataclasses.dataclass(frozen=True)
class Timing:
    """What is known of when a stream's items were recorded."""

    count: int
    time_s: Array | None = None
    clock: str | None = None
    """Whose times they are: RIG_CLOCK, or a video file's."""
    numbers: Array | None = None
    """The numbers in the files' names, where those are not known to be times."""

    @classmethod
    def of_video(cls, video: Video) -> "Timing":
        return cls(len(video), video.start_s + video.time_s, video.uri)

    @classmethod
    def of_files(cls, files: Sequence[str]) -> "Timing":
        if (time_s := name_times(files)) is not None:
            return cls(len(files), time_s, RIG_CLOCK)
        numbers = name_numbers(files)
        return cls(len(files), numbers=numbers if numbers is not None and (np.diff(numbers) > 0).all() else None)


def usual_step(values: Array) -> float:
    return float(np.median(np.diff(values))) if len(values) > 1 else np.inf


def in_seconds(stamps: Array, camera: CameraDescription, where: str) -> Array:
    """Increasing seconds. The unit is the stated one, or else the one that makes them Unix times or fits "fps"."""
    stamps = stamps.astype(float)
    if len(bad := np.flatnonzero(~np.isfinite(stamps) | (np.diff(stamps, prepend=-np.inf) < 0))):
        raise EpisodeError(f"{where} must increase, but time {bad[0]} is {stamps[bad[0]]:.17g}")
    if (np.diff(stamps) == 0).sum() > max(1, len(stamps) // 10):
        raise EpisodeError(f"{where} repeats many of its times; they may have been saved with too few digits")
    step = usual_step(stamps) if len(stamps) > 1 else 0
    units = [TIME_UNITS_S[camera.time_unit]] if camera.time_unit else []
    units += [unit for unit in TIME_UNITS_S.values() if 1e9 <= stamps[0] * unit < 4e9 and step * unit < 600]
    units += [unit for unit in TIME_UNITS_S.values() if camera.fps and 0.5 < step * unit * camera.fps < 2]
    if not units and step > _LONGEST_STEP_S:
        raise EpisodeError(f'{where} has steps of {step:g}, which are hardly seconds; state "time_unit", such as "ms"')
    return increasing_times(stamps * [*units, 1][0], 1 / (camera.fps or 30))[0]


def _times_in_file(uri: str) -> Array:
    if uris.suffix(uri) == ".npy":
        stamps = np.atleast_1d(np.squeeze(open_npy(uri).whole()))
        if stamps.ndim != 1:
            raise EpisodeError(f"{uri} has shape {stamps.shape}; it must hold one time for each frame")
        return stamps
    table = read_table(uri)
    if len(table.rows) == 1:
        return table.numbers()[0]
    numeric = [index for index, cell in enumerate(table.rows[0]) if is_number(cell)]
    named = [index for index, name in enumerate(table.heading) if "time" in name or "stamp" in name or name == "t"]
    columns = named or [index for index in numeric if not (table.heading and _COUNTER.search(table.heading[index]))]
    if len(columns) != 1:
        raise EpisodeError(f'{uri} has no one column that is the time; give just one the heading "timestamp"')
    return np.array(table.column(columns[0]), float)


def stated_timing(camera: CameraDescription, key: str, own: Timing, files: Sequence[str]) -> Timing:
    """`own`, unless the camera's `key`, such as "timestamps", gives the times of these `files`."""
    given, where = getattr(camera, key), f'{camera.where}: "{key}"'
    if given is None or (given == FROM_NAMES and own.clock == RIG_CLOCK):
        return own
    if given == FROM_NAMES:
        stamps = name_numbers(files, decimal=True)
        if stamps is None:
            raise EpisodeError(f'{where} is "{FROM_NAMES}", but the names do not differ in exactly one number')
    else:
        stamps = _times_in_file(one_file(camera.folder, given, where)) if isinstance(given, str) else np.array(given)
    if len(stamps) != own.count:
        raise EpisodeError(f"{where} has {len(stamps)} times for {own.count} frames")
    return Timing(own.count, in_seconds(stamps, camera, where), RIG_CLOCK)


def _nearest(own: Array, other: Array) -> Array:
    """For each of `own`, the nearest of `other` within half a step, or -1. None is used twice."""
    nearest = np.searchsorted((other[1:] + other[:-1]) / 2, own)
    is_mutual = np.searchsorted((own[1:] + own[:-1]) / 2, other[nearest]) == np.arange(len(own))
    return np.where(is_mutual & (np.abs(other[nearest] - own) <= usual_step(own) / 2), nearest, -1)


def overlap(one: Array, other: Array) -> bool:
    return bool(one[0] <= other[-1] and other[0] <= one[-1])


def _by_time(frames: Timing, other: Timing) -> Array | None:
    if frames.time_s is None or other.time_s is None:
        return None
    if frames.clock == other.clock and overlap(frames.time_s, other.time_s):
        return _nearest(frames.time_s, other.time_s)
    # Two clocks are set by their first frames, if they run alike. A video's may be just its nominal rate.
    own, theirs, step = frames.time_s - frames.time_s[0], other.time_s - other.time_s[0], usual_step(frames.time_s)
    run_alike = (frames.clock == RIG_CLOCK) == (other.clock == RIG_CLOCK) and abs(usual_step(theirs) - step) < step / 20
    if run_alike and (frames.count == other.count or abs(own[-1] - theirs[-1]) < step / 2):
        return _nearest(own, theirs)
    return None


def _by_number(own: Array | None, theirs: Array | None, where: str) -> Array | None:
    """Numbers say something only where they have gaps: two plain counters may each have skipped a frame unseen."""
    if own is None or theirs is None or not overlap(own, theirs):
        return None
    own_steps, their_steps = np.diff(own), np.diff(theirs)
    are_even = np.ptp(own_steps) == np.ptp(their_steps) == 0
    if np.array_equal(own_steps, their_steps) or (
        are_even and (len(own) == len(theirs) or own_steps[0] == their_steps[0] == 1)
    ):
        return None
    if usual_step(own) == usual_step(theirs) == 1 and own[0] != theirs[0] and own[-1] != theirs[-1]:
        raise EpisodeError(
            f"{where} is numbered from {theirs[0]:.0f} to {theirs[-1]:.0f} and the frames from {own[0]:.0f} to "
            f"{own[-1]:.0f}, with different gaps, so it is unclear which belong together"
        )
    return _nearest(own, theirs)


def pair(frames: Timing, other: Timing, camera: CameraDescription, key: str) -> Array:
    """For each frame, the index of its item in the stream `key`, or -1 if it has none."""
    paired = _by_time(frames, other)
    paired = _by_number(frames.numbers, other.numbers, f'{camera.where}: "{key}"') if paired is None else paired
    if paired is None and frames.count != other.count:
        raise EpisodeError(
            f'{camera.where} has {frames.count} frames but {other.count} in "{key}" ({getattr(camera, key)}), '
            "and no timestamps on one clock to pair them by"
        )
    if paired is not None and (paired >= 0).sum() * 2 < min(frames.count, other.count):
        raise EpisodeError(
            f'{camera.where}: only {(paired >= 0).sum()} of the {other.count} in "{key}" have timestamps or numbers '
            f"that match one of its {frames.count} frames"
        )
    return np.arange(frames.count) if paired is None else paired


def frame_positions(timing: Timing) -> Array:
    """0, 1, 2 and so on, but skipping one for each number that is missing from a run of numbered files."""
    if timing.numbers is not None:
        steps = np.diff(timing.numbers) / usual_step(timing.numbers)
        # A longer jump is more likely the carry in a name such as 120059, 120100.
        if (steps % 1 == 0).all() and steps.min() >= 1 and steps.max() <= 30:
            return np.append(0, np.cumsum(steps))
    return np.arange(timing.count)
