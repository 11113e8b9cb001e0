"""What the numbers in a sequence of file names mean: times, frame numbers, or nothing."""

import re
from collections.abc import Sequence
from datetime import datetime

import numpy as np

from motionshards.schema.arrays import Array
from motionshards.storage import uris

_UNIX_TIME = re.compile(r"(?<![0-9])(1[0-9]{9})(?:[._-]([0-9]{1,9})|((?:[0-9]{3}){0,3}))(?![0-9])")
_DATE_TIME = re.compile(
    r"(?<![0-9])(20[0-9]{2})" + r"[-_:.T ]?([0-9]{2})" * 5 + r"[-_:.,]?((?:[0-9]{3}){1,3})(?![0-9])"
)
_DATE_ZERO = datetime(2000, 1, 1)
"""A name does not say its time zone, so these times are kept apart from Unix times."""
_DECIMAL = re.compile(r"[0-9]{1,19}(?:\.[0-9]+)?")
_WHOLE = re.compile(r"[0-9]{1,19}")
_STEPS_S = (0.0015, 600)
"""Names that would be closer or further apart than this are counters."""


def stem(uri: str) -> str:
    return uris.name(uri).rpartition(".")[0]


def _unevenness(time_s: Array) -> float:
    return float(np.diff(np.sort(time_s)).std())


def _unix_times(stems: Sequence[str]) -> Array | None:
    """A name may hold the session's time too; the one that varies is the frame's."""
    for matches in zip(*map(_UNIX_TIME.findall, stems), strict=False):
        seconds = np.array([float(match[0]) for match in matches])
        parts = [match[1] or match[2] or "0" for match in matches]
        readings, digits = [seconds + [float(f"0.{part}") for part in parts]], max(map(len, parts))
        if digits in (6, 9) and not any(part.startswith("0") and part != "0" for part in parts):
            readings.append(seconds + [int(part) / 10**digits for part in parts])  # Nanoseconds without their zeros.
        if len(set(matches)) > 1:
            return min(readings, key=_unevenness)
    return None


def _date_times(stems: Sequence[str]) -> Array | None:
    """Names such as 2024-05-01_12-00-00.050, but not those in which a counter follows the time."""
    for matches in zip(*map(_DATE_TIME.findall, stems), strict=False):
        try:
            dates = [datetime.fromisoformat("{}{}{}T{}{}{}".format(*match)) for match in matches]
        except ValueError:
            continue
        seconds = np.array([(date - _DATE_ZERO).total_seconds() for date in dates])
        fractions = np.array([float(f"0.{match[6]}") for match in matches])
        steps = np.diff(np.sort(seconds + fractions))
        if np.ptp(seconds) and np.ptp(fractions) and steps.mean() < 3 * np.median(steps):
            return seconds + fractions
    return None


def _decimal_times(stems: Sequence[str]) -> Array | None:
    """Names such as 0.05 and 0.1, but not 1.9 and 1.10, which count."""
    if not all(map(_DECIMAL.fullmatch, stems)) or not any(fractions := [stem.partition(".")[2] for stem in stems]):
        return None
    is_trimmed = not any(part.endswith("0") and part != "0" for part in fractions)
    return np.array(stems, float) if is_trimmed or len(set(map(len, fractions))) == 1 else None


def name_times(files: Sequence[str]) -> Array | None:
    """Seconds, if the names hold Unix times or dates with times, or are decimal numbers."""
    stems = [stem(uri) for uri in files]
    if len(files) < 2:
        return None
    for read in (_date_times, _unix_times, _decimal_times):
        if (time_s := read(stems)) is not None:
            steps = np.diff(np.sort(time_s))
            if steps.min() > 0 and _STEPS_S[0] < np.median(steps) < _STEPS_S[1]:
                return time_s
    return None


def _varying(files: Sequence[str], pattern: re.Pattern[str]) -> list[tuple[str, ...]]:
    """Each number that differs between the paths, as a column of its digits."""
    found = [pattern.findall(uri) for uri in files]
    columns = zip(*found, strict=True) if len(set(map(len, found))) == 1 else ()
    return list(dict.fromkeys(column for column in columns if len(set(column)) > 1))


def name_decimals(files: Sequence[str]) -> Array | None:
    """The one number that differs between the paths, if there is exactly one and it never repeats."""
    columns = np.array(_varying(files, _DECIMAL), float)
    return columns[0] if len(columns) == 1 and len(np.unique(columns)) == len(files) else None


def name_numbers(files: Sequence[str]) -> tuple[Array, ...]:
    """The whole numbers that increase from path to path, such as a counter and a clock, the coarsest first."""
    columns = np.array(_varying(files, _WHOLE), float)
    return tuple(sorted((column for column in columns if (np.diff(column) > 0).all()), key=np.ptp))


def joined_number(files: Sequence[str]) -> tuple[Array, ...]:
    """A number that is written in parts, such as 81_950, 82_000 or 12-59-59, 13-00-00, if it increases."""
    parts = [np.char.zfill(column, max(map(len, column))) for column in _varying(files, _WHOLE)]
    joined = np.array(["".join(digits) for digits in zip(*parts, strict=True)], float)
    return (joined,) if len(parts) > 1 and (np.diff(joined) > 0).all() else ()
