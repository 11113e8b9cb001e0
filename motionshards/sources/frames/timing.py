"""When each of a rig's files was recorded."""

import dataclasses
from collections.abc import Collection, Sequence

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.media.arrays import open_npy
from motionshards.media.frame_times import increasing_times
from motionshards.media.tables import Table, is_number, names_counter, names_time, read_table
from motionshards.media.video import VIDEO_SUFFIXES, Video
from motionshards.schema.arrays import Array
from motionshards.sources.frames.description import FROM_NAMES, TIME_UNITS_S, CameraDescription
from motionshards.sources.frames.names import joined_number, name_decimals, name_numbers, name_times, stem
from motionshards.sources.frames.values import one_file
from motionshards.sources.timeline import usual_step
from motionshards.storage import uris

RIG_CLOCK = "the rig's"
_LONGEST_STEP_S = 2
"""Stamps further apart than this are more likely to be milliseconds than a time-lapse."""


@dataclasses.dataclass(frozen=True)
class Timing:
    """What is known of when a stream's items were recorded."""

    count: int
    time_s: Array | None = None
    clock: str | None = None
    """Whose times they are: RIG_CLOCK, or a video file's."""
    numbers: tuple[Array, ...] = ()
    """Each number that increases through the files' names, the coarsest first."""
    joined: tuple[Array, ...] = ()
    """If none does, all of them read as one. Its steps jump at a carry, so they say nothing of time."""

    @classmethod
    def of_video(cls, video: Video) -> "Timing":
        return cls(len(video), video.start_s + video.time_s, video.uri)

    @classmethod
    def of_files(cls, files: Sequence[str]) -> "Timing":
        time_s, numbers = name_times(files), name_numbers(files)
        clock = None if time_s is None else RIG_CLOCK
        return cls(len(files), time_s, clock, numbers, () if numbers else joined_number(files))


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


def _times_in_table(table: Table) -> Array:
    if len(table.rows) == 1:
        return table.numbers()[0]
    numeric = [index for index, cell in enumerate(table.rows[0]) if is_number(cell)]
    named = [index for index, name in enumerate(table.heading) if names_time(name)]
    columns = named or [index for index in numeric if not (table.heading and names_counter(table.heading[index]))]
    if len(columns) != 1:
        raise EpisodeError(f'{table.uri} has no one column that is the time; give just one the heading "timestamp"')
    return np.array(table.column(columns[0]), float)


def _rows_of_files(table: Table, files: Sequence[str]) -> Array | None:
    """Each file's row, if a column of the table names the files."""
    stems = [stem(uri) for uri in files]
    if not len(set(stems)) == len(stems) == len(table.rows):
        return None
    for column in zip(*table.rows, strict=True):
        rows = {stem(cell.replace("\\", "/")): row for row, cell in enumerate(column) if not is_number(cell)}
        lost = [uri for uri, each in zip(files, stems, strict=True) if each not in rows]
        if not lost:
            return np.array([rows[each] for each in stems])
        if len(lost) < len(files):
            raise EpisodeError(f"{table.uri} names the files, but has no time for {lost[0]}")
    return None


def _times_in_file(uri: str, files: Sequence[str]) -> tuple[Array, Sequence[str]]:
    """The times, and the files in their order."""
    if uris.suffix(uri) == ".npy":
        stamps = np.atleast_1d(np.squeeze(open_npy(uri).whole()))
        if stamps.ndim != 1:
            raise EpisodeError(f"{uri} has shape {stamps.shape}; it must hold one time for each frame")
        return stamps, files
    table = read_table(uri)
    stamps, rows = _times_in_table(table), _rows_of_files(table, files)
    if rows is None:
        return stamps, files
    order = np.lexsort((rows, stamps[rows]))
    return stamps[rows[order]], [files[index] for index in order]


class Stream:
    """The files of one of a camera's keys, such as "depth", and the times that its description gives for them."""

    def __init__(self, camera: CameraDescription, key: str, image_suffixes: Collection[str]) -> None:
        times_key = "timestamps" if key == "frames" else f"{key}_timestamps"
        given, where = getattr(camera, times_key), f'{camera.where}: "{times_key}"'
        self._camera, self._where, self._is_named_by_time = camera, where, given == FROM_NAMES
        by_time = FROM_NAMES in (camera.timestamps, given)
        self.files = camera.files(key, (*image_suffixes, *VIDEO_SUFFIXES), named_by_time=by_time)
        self._stamps = np.array(given) if isinstance(given, list) else None
        if isinstance(given, str) and given != FROM_NAMES:
            self._stamps, self.files = _times_in_file(one_file(camera.folder, given, where), self.files)
        videos = sum(uris.suffix(uri) in VIDEO_SUFFIXES for uri in self.files)
        if videos and len(self.files) > 1:
            raise EpisodeError(
                f'{camera.where}: "{key}" must name images or one video, but {getattr(camera, key)} is '
                f"{len(self.files) - videos} images and {videos} videos"
            )
        self.is_video = videos > 0

    def timing(self, own: Timing) -> Timing:
        """What the files say of themselves, with the stated times in place of their own."""
        stamps, where = self._stamps, self._where
        if self._is_named_by_time and own.clock != RIG_CLOCK:
            stamps = name_decimals(self.files)
            if stamps is None:
                raise EpisodeError(f'{where} is "{FROM_NAMES}", but the names do not differ in exactly one number')
        if stamps is None:
            return own
        if len(stamps) != own.count:
            raise EpisodeError(f"{where} has {len(stamps)} times for {own.count} frames")
        return dataclasses.replace(own, time_s=in_seconds(stamps, self._camera, where), clock=RIG_CLOCK)


def frame_positions(timing: Timing) -> Array:
    """0, 1, 2 and so on, but skipping one for each number that is missing from a run of numbered files."""
    if timing.numbers:
        steps = np.diff(timing.numbers[0]) / usual_step(timing.numbers[0])
        # A longer jump is more likely the carry in a name such as 120059, 120100.
        if (steps % 1 == 0).all() and steps.min() >= 1 and steps.max() <= 30:
            return np.append(0, np.cumsum(steps))
    return np.arange(timing.count)
